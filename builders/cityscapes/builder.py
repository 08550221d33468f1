"""Find the frames, survey them, and give each split its own pool of cut-outs."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from builders.base import Map, Plan, Rejection, unit_random
from builders.cityscapes.files import (
    dataset_root,
    find_beside,
    find_instance_maps,
    required_photos,
)
from builders.cityscapes.photo_triples import PhotoTriples
from builders.cityscapes.places import CutoutPool
from builders.cityscapes.recipe import PhotoRecipe, Recipe
from builders.cityscapes.sampler import EditSampler
from builders.cityscapes.splits import assign_splits, is_official_test
from builders.cityscapes.survey import PackedScene, survey
from builders.files import checksums
from builders.scene.frames import FrameFiles
from builders.scene.library import Library
from shards.labels import cityscapes
from shards.manifest import SPLITS, About, SplitName
from shards.sample import Sample
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.support.settings import fingerprint

PHOTOS_PER_SHARD = 250
Photos = dict[str, tuple[FrameFiles, Library]]
"""Each frame has its files, and the library of its own split, so that no pasted object leaks."""
DUMMY_LABELS = "the official test split has only dummy labels"


class Cityscapes:
    def __init__(self, root: PathLike | None, recipe: Recipe) -> None:
        self.root, self.recipe = dataset_root(root), recipe
        found = find_instance_maps(self.root)
        self._maps = {name: f for name, f in found.items() if not is_official_test(name, f)}
        self._official_test = len(found) - len(self._maps)
        self._splits = assign_splits(self._maps)
        # The benchmark must not depend on which other packages a user happens to hold.
        self._cameras = {
            name: file
            for name, file in find_beside(self.root, "camera", ".json").items()
            if self._splits.get(name) in ("train", "val")
        }

        maps, cameras = checksums(self._maps.values()), checksums(self._cameras.values())
        frames = [list(self._splits.items()), maps, list(self._cameras), cameras]
        self._photos = (
            required_photos(self.root, self._maps) if isinstance(recipe, PhotoRecipe) else {}
        )
        frames += [list(self._photos), checksums(self._photos.values())] if self._photos else []
        self.about = About(
            source="cityscapes",
            credit="Edits of the Cityscapes Dataset (Cordts et al., 2016), or of scenes in its "
            "layout.",
            licence="Cityscapes' terms apply to maps made from it: non-commercial use only, and "
            "no redistribution (https://www.cityscapes-dataset.com/license/).",
            label_space=None if self._photos else cityscapes(),
            size=self.recipe.size,
            recipe=self.recipe.model_dump(mode="json"),
            inputs=fingerprint(frames),
            benchmark=self.recipe.benchmark if "test" in self._splits.values() else None,
            mirrorable=True,
        )

    def plan(self, map: Map) -> Plan[PackedScene]:
        names = self._photos or self._maps
        sources = [(name, self._maps[name], self._cameras.get(name)) for name in names]
        surveyed = list(filter(None, map(partial(survey, self.recipe), sources, "Reading")))
        if not surveyed:
            raise InputError(f"{self.root} has nothing to edit: {DUMMY_LABELS}. Use train and val.")
        units, banks, notes = {}, {}, []
        if dummies := self._official_test + len(sources) - len(surveyed):
            notes.append(f"left out {dummies:,} frames: {DUMMY_LABELS}. Its val is our test.")
        if partial_views := sum(not frame.whole for frame, _ in surveyed):
            self.about = self.about.model_copy(update={"benchmark": None})
            notes.append(
                f"{partial_views:,} frames are stretched, or lack Cityscapes' border and so may be "
                "crops, in which sizes and distances are wrong. This is not the benchmark."
            )
        if "train" not in self._splits.values():
            notes.append(
                "no frame is in train, so --edits-per-frame and --seed have no effect. The "
                "recipe's held_out_edits_per_frame sets the number of edits in val and test."
            )
        if bare := len(self._maps) - len(names):
            notes.append(f"left out {bare:,} frames that have no photo.")
        if self._cameras:
            notes.append(f"{len(self._cameras):,} frames take their horizon from camera files.")
        for split in SPLITS:
            if own := [pair for pair in surveyed if self._splits[pair[0].name] == split]:
                units[split] = [frame for frame, _ in own]
                banks[split] = CutoutPool((c for _, cutouts in own for c in cutouts), self.recipe)
                notes += _bank_notes(split, banks[split])
        quotas = {split: _quota(self.recipe, split) for split in units}
        if not self._photos:
            return Plan(units, partial(_make, self.recipe, banks, {}), quotas, notes)
        photos: Photos = {}
        for scenes in units.values():
            files = [self._files(scene.name) for scene in scenes]
            library = Library(files, map.workers)
            photos |= {frame.name: (frame, library) for frame in files}
        return Plan(
            units, partial(_make, self.recipe, banks, photos), quotas, notes, PHOTOS_PER_SHARD
        )

    def _files(self, name: str) -> FrameFiles:
        return FrameFiles(name, self._maps[name], self._photos[name], self._cameras.get(name))


def _quota(recipe: Recipe, split: SplitName) -> int:
    return recipe.edits_per_frame if split == "train" else recipe.held_out_edits_per_frame


def _bank_notes(split: SplitName, bank: CutoutPool) -> Iterator[str]:
    if not bank:
        yield f"{split} has no object fit to paste, so it only edits its frames' own."
    elif bank.flawed:
        yield (
            f"{split} has few whole objects ({bank.whole}), so it also pastes the best of its "
            f"partly hidden or small ones ({bank.flawed}). More frames give better edits."
        )


def _make(
    recipe: Recipe,
    banks: Mapping[SplitName, CutoutPool],
    photos: Photos,
    split: SplitName,
    frame: PackedScene,
) -> Iterable[Sample | Rejection]:
    seed, finish = recipe.seed if split == "train" else 0, None
    if isinstance(recipe, PhotoRecipe):
        try:
            finish = PhotoTriples(*photos[frame.name], recipe, seed)
        except InputError as error:
            return [Rejection("unusable photo", str(error))]
    random = unit_random(seed, frame.name)
    sampler = EditSampler(frame.name, frame.scene(), banks[split], recipe, random, finish)
    return sampler.samples(_quota(recipe, split), split)
