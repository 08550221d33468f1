"""A user's own triples: a table of paths, a Hugging Face dataset, or the TIM-GAN layout."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any, Literal, NamedTuple

from builders.base import Map, Plan, Rejection, with_val
from builders.files import existing
from builders.folder.exported import Exported
from builders.folder.layouts import read_rows, unwrapped
from builders.folder.pictures import fitted, glance, read_mask, read_pixels
from builders.folder.rows import (
    PICTURES,
    SPLIT_NAMES,
    USUAL_NAMES,
    Columns,
    Picture,
    PictureFile,
    Row,
)
from shards.errors import InputError
from shards.images import size_of
from shards.labels import cityscapes
from shards.manifest import SPLITS, About, SplitName
from shards.masks import Tolerance, difference_mask, scaled_box
from shards.sample import Meta, Sample
from shards.settings import Settings, Size, fingerprint
from shards.words import check_instruction


class Recipe(Settings):
    size: Size | None = None
    """Without one, each triple keeps the size of its source."""
    columns: Columns = Columns()
    encoding: str = "utf-8"
    labels: Literal["cityscapes"] | None = None
    """The images are maps of these label ids."""
    aligned: bool = True
    """Whether all that the edit leaves alone stays put. If not, masks are tolerant ones."""
    tolerance: Tolerance = Tolerance()


class Triple(NamedTuple):
    place: str
    pictures: list[Picture]
    """Source, target and perhaps mask."""
    instruction: str
    meta: Meta
    group: str
    """Triples of one scene, or else of one source image, stay in one split."""


class Folder:
    def __init__(self, root: Path | str, recipe: Recipe) -> None:
        root = existing(root, "Name a table, or the folder that holds it.")
        self.exported = exported = Exported.around(unwrapped(root))
        if exported and not exported.finished:
            raise InputError(f"the export in {root} is unfinished. Run `timdata export` again.")
        self.recipe = recipe = recipe.updated(
            {"aligned": False} if exported and not exported.aligned else {}
        )
        self.space = cityscapes() if recipe.labels else exported.label_space if exported else None
        self._units: dict[SplitName, list[Triple | Rejection]] = {split: [] for split in SPLITS}
        self._sizes: set[tuple[int, int] | None] = set()
        self._digests: list[str] = []
        for row in read_rows(root, recipe.columns, recipe.encoding):
            split, unit = ("train", row) if isinstance(row, Rejection) else self._surveyed(row)
            self._units[split].append(unit)
        if not any(self._units.values()):
            raise InputError(f"{root} lists no triples. Add a row for each, under the header.")
        self.about = About(
            source="folder",
            credit=exported.credit if exported else "The user's own triples",
            licence=exported.licence if exported else "Not stated",
            label_space=self.space,
            size=recipe.size or (self._sizes.pop() if len(self._sizes) == 1 else None),
            recipe=recipe.model_dump(mode="json"),
            inputs=fingerprint(self._digests),
            mirrorable=bool(exported and exported.mirrorable),
        )

    def plan(self, map: Map) -> Plan[Triple | Rejection]:
        units, self._units = self._units, {}  # `make` takes this object to every worker
        if self.exported:
            return Plan(units, self.make)
        rejections = [unit for unit in units["train"] if isinstance(unit, Rejection)]
        triples = {s: [u for u in units[s] if isinstance(u, Triple)] for s in SPLITS}
        dealt = with_val(triples, lambda triple: triple.group)
        notes = list(_leaks(dealt))
        return Plan({**dealt, "train": [*dealt["train"], *rejections]}, self.make, notes=notes)

    def make(self, split: SplitName, triple: Triple | Rejection) -> list[Sample | Rejection]:
        if isinstance(triple, Rejection):
            return [triple]
        try:
            images = [read_pixels(picture, self.space) for picture in triple.pictures[:2]]
            images += [read_mask(picture) for picture in triple.pictures[2:]]
            source, target, *given = fitted(images, self.recipe.size)
        except InputError as error:
            return [Rejection("unusable image", f"{triple.place}: {error}")]
        tolerance = None if self.recipe.aligned else self.recipe.tolerance
        mask = given[0] if given else difference_mask(source, target, tolerance)
        meta = _scaled(triple.meta, size_of(images[0]), size_of(source))
        return [Sample(source, triple.instruction, target, mask, meta)]

    def _surveyed(self, row: Row) -> tuple[SplitName, Triple | Rejection]:
        """Check what can be checked without decoding. Rejections go to `train`."""
        cells = row.cells
        if missing := [role for role in USUAL_NAMES if role not in cells]:
            return "train", Rejection(f"no {missing[0]}", row.place)
        if not (split := SPLIT_NAMES.get(str(cells.get("split", "train")).strip().lower())):
            fault = f"{row.place}: {cells['split']!r} is not train, val or test"
            return "train", Rejection("unknown split", fault)
        pictures = [cells[role] for role in PICTURES if role in cells]
        try:
            glances = [glance(picture) for picture in pictures]
        except InputError as error:
            return "train", Rejection("missing image", f"{row.place}: {error}")
        try:
            if not isinstance(instruction := cells["instruction"], str):
                raise InputError("the instruction is not text")
            check_instruction(instruction, "the instruction")
            instruction.encode()
            meta = self._meta(row, glances[0].digest)
        except (InputError, ValueError) as error:
            return "train", Rejection("bad text", f"{row.place}: {error}")
        self._sizes.add(glances[0].size)
        self._digests.append(fingerprint([split, instruction, meta.encode().decode(), glances]))
        group = meta.scene if "scene" in cells else glances[0].digest
        return split, Triple(row.place, pictures, instruction, meta, group)

    def _meta(self, row: Row, source_digest: str) -> Meta:
        if self.exported:
            return Meta.model_validate(
                {k: v for k, v in row.cells.items() if k in Meta.model_fields}
            )
        source = row.cells["source"]
        name = source.name if isinstance(source, PictureFile) else source_digest
        words = {
            role: str(row.cells[role])
            for role in ("scene", "op", "object", "origin")
            if role in row.cells
        }
        return Meta.model_validate({"scene": name} | words)


def _leaks(splits: Mapping[SplitName, list[Triple]]) -> Iterator[str]:
    """The user's own splits are kept as they are, so a scene in two of them can only be named."""
    for one, other in combinations(SPLITS, 2):
        groups = {triple.group for triple in splits[one]}
        if shared := [triple for triple in splits[other] if triple.group in groups]:
            yield (
                f"{len(shared):,} of {other}'s rows have a scene or source image that {one} has "
                f"too, which flatters scores. The first: {shared[0].place}."
            )


def _scaled(meta: Meta, old: tuple[int, int], new: tuple[int, int]) -> Meta:
    """`meta`, with its boxes moved from the old image's pixels to the new one's."""
    changes: dict[str, Any] = {
        name: scaled_box(getattr(meta, name), old, new) for name in ("source_box", "target_box")
    }
    if pieces := meta.cues(f"a sample of {meta.scene}").drawn:
        drawn = [{"object": p.object, "box": scaled_box(p.box, old, new)} for p in pieces]
        changes["extra"] = meta.extra | {"drawn": drawn}
    return meta.model_copy(update=changes)
