"""A user's own triples: a table of paths, a Hugging Face dataset, or the TIM-GAN layout."""

from functools import partial
from typing import Literal, NamedTuple

from builders.base import Map, Plan, Rejection
from builders.files import existing
from builders.folder.exported import Exported
from builders.folder.layouts import read_rows, unwrapped
from builders.folder.rows import Columns
from builders.folder.triples import Triple
from builders.holdout import VAL_SHARE, shared_pictures, with_val
from shards.images.mask_files import misses_change
from shards.images.pixels import pixel_digest, size_of
from shards.labels import LabelSpace, cityscapes
from shards.manifest import SPLITS, About, SplitName
from shards.masks import Tolerance, difference_mask
from shards.sample import Sample
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.support.settings import Settings, Size, fingerprint


class Recipe(Settings):
    size: Size | None = None
    """Without a size, each triple keeps that of its source."""
    columns: Columns = Columns()
    encoding: str = "utf-8"
    labels: Literal["cityscapes"] | None = None
    """The images are maps of these classes, in any form that `timmodel edit` reads."""
    aligned: bool = True
    """If set, all that the edit leaves alone stays put. If not, masks are tolerant ones."""
    tolerance: Tolerance = Tolerance()

    @property
    def mask_tolerance(self) -> Tolerance | None:
        return None if self.aligned else self.tolerance


class Surveyed(NamedTuple):
    """This holds what the first decoding of a triple showed."""

    triple: Triple
    size: tuple[int, int]
    pictures: list[bytes]
    """These are the digests of the source and the target, and then of any scaled copies."""
    mask_misses: bool

    @property
    def scenes(self) -> list[str]:
        return [self.triple.meta.scene] if self.triple.has_scene else []

    @property
    def links(self) -> list[str]:
        return self.scenes + [digest.hex() for digest in self.pictures]


class UserTriples:
    def __init__(self, root: PathLike, recipe: Recipe) -> None:
        root = existing(root, "Name a table, or the folder that holds it.")
        self._exported = exported = Exported.around(unwrapped(root))
        if exported and not exported.finished:
            raise InputError(f"the export in {root} is unfinished. Run `timdata export` again.")
        if exported and exported.format == "cityscapes":
            raise InputError(f"{root} holds frames, not triples. Use `timdata build cityscapes`.")
        unaligned = exported and not exported.aligned
        self._recipe = recipe = recipe.updated({"aligned": False} if unaligned else {})
        self._rows = [
            row if isinstance(row, Rejection) else Triple.of(row, bool(exported))
            for row in read_rows(root, recipe.columns, recipe.encoding)
        ]
        if not self._rows:
            raise InputError(f"{root} lists no triples. Add a row for each, under the header.")
        inputs = [
            fingerprint([row.split, row.instruction, row.meta.model_dump(), row.checksums])
            for row in self._rows
            if isinstance(row, Triple)
        ]
        exported_space = exported.label_space if exported else None
        self.about = About(
            source="folder",
            credit=exported.credit if exported else "The user's own triples",
            licence=exported.licence if exported else "Not stated",
            label_space=cityscapes() if recipe.labels else exported_space,
            size=recipe.size,
            recipe=recipe.model_dump(mode="json"),
            inputs=fingerprint(inputs),
            mirrorable=bool(exported and exported.mirrorable),
        )

    def plan(self, map: Map) -> Plan[Triple | Rejection]:
        """Decode every row once beforehand, since its pixels decide which split it may join."""
        space, recipe = self.about.label_space, self._recipe
        found = list(map(partial(_survey, space, recipe), self._rows, "Reading"))
        usable = [row for row in found if isinstance(row, Surveyed)]
        if len(sizes := {row.size for row in usable}) == 1:
            self.about = self.about.model_copy(update={"size": sizes.pop()})
        rows = {split: [row for row in usable if row.triple.split == split] for split in SPLITS}
        rows = rows if self._exported else with_val(rows, lambda row: row.links)
        notes = list(shared_pictures(rows, lambda row: row.pictures[:2], _place))
        if not (rows["val"] or self._exported) and len(rows["train"]) * VAL_SHARE >= 1:
            notes.append("there is no val split, as the rows are all linked by scenes or pictures.")
        notes += shared_pictures(rows, lambda row: filter(None, row.scenes), _place, "scene")
        notes += _missed_masks(usable)
        units: dict[SplitName, list[Triple | Rejection]] = {
            split: [row.triple for row in own] for split, own in rows.items()
        }
        units["train"] += [row for row in found if isinstance(row, Rejection)]
        return Plan(units, partial(_make, space, recipe), notes=notes)


def _survey(
    space: LabelSpace | None, recipe: Recipe, triple: Triple | Rejection
) -> Surveyed | Rejection:
    if isinstance(triple, Rejection):
        return triple
    try:
        (source, target, *mask), _, unscaled = triple.decoded(space, recipe.size)
    except InputError as error:
        return Rejection("unusable image", f"{triple.place}: {error}")
    misses = bool(mask) and misses_change(mask[0], source, target, recipe.mask_tolerance)
    scaled = [new for new, old in zip((source, target), unscaled, strict=True) if new is not old]
    digests = [pixel_digest(pixels) for pixels in (*unscaled, *scaled)]
    return Surveyed(triple, size_of(source), digests, misses)


def _make(
    space: LabelSpace | None, recipe: Recipe, split: SplitName, triple: Triple | Rejection
) -> list[Sample | Rejection]:
    if isinstance(triple, Rejection):
        return [triple]
    (source, target, *given), meta, _ = triple.decoded(space, recipe.size)
    mask = given[0] if given else difference_mask(source, target, recipe.mask_tolerance)
    return [Sample(source, triple.instruction, target, mask, meta)]


def _place(row: Surveyed) -> str:
    return row.triple.place


def _missed_masks(rows: list[Surveyed]) -> list[str]:
    if not (missed := [row.triple.place for row in rows if row.mask_misses]):
        return []
    return [
        f"{len(missed):,} of the masks miss most of the pixels that change. A mask should be light "
        f"where the edit is; pairs that shift need --unaligned. The first: {missed[0]}."
    ]
