"""Check a row of a user's table, and decode it into a sample."""

import json
import re
from typing import Any, NamedTuple, Self

import numpy as np

from builders.base import Rejection
from builders.folder.rows import PICTURES, USUAL_NAMES, Picture, PictureFile, Row
from shards.images.files import holds_street_ids, read_image
from shards.images.mask_files import read_mask
from shards.images.pixels import at_one_size, size_of
from shards.instructions import check_instruction
from shards.labels import LabelSpace
from shards.manifest import SplitName
from shards.masks import scaled_box
from shards.sample import Meta
from shards.splits import split_named
from shards.support.errors import InputError, valid_text
from shards.support.files import checksum
from shards.support.settings import MAX_SIDE

WORDS = ("scene", "op", "object", "origin")
BOXES = ("source_box", "target_box")


class Decoded(NamedTuple):
    images: list[np.ndarray]
    """The source, the target and any mask are at one size, to which the boxes are scaled too."""
    meta: Meta
    unscaled: list[np.ndarray]


class Triple(NamedTuple):
    """A triple is a row that has passed every check that needs no decoding."""

    place: str
    split: SplitName
    pictures: list[Picture]
    """These are the source, the target and perhaps a mask."""
    checksums: list[str]
    instruction: str
    meta: Meta
    has_scene: bool

    @classmethod
    def of(cls, row: Row, exported: bool) -> Self | Rejection:
        cells = row.cells
        if missing := [role for role in USUAL_NAMES if role not in cells]:
            return Rejection(f"no {missing[0]}", row.place)
        if not (split := split_named(str(cells["split"]))):
            fault = f"{row.place}: {cells['split']!r} is not train, val or test"
            return Rejection("unknown split", fault)
        pictures = [cells[role] for role in PICTURES if role in cells]
        try:
            checksums = [checksum(picture.read()) for picture in pictures]
        except InputError as error:
            return Rejection("missing image", f"{row.place}: {error}")
        source = pictures[0].name if isinstance(pictures[0], PictureFile) else checksums[0]
        try:
            if not isinstance(instruction := cells["instruction"], str):
                raise InputError("the instruction is not text")
            check_instruction(instruction, "the instruction")
            meta = _meta(cells if exported else {"scene": source} | cells)
        except InputError as error:
            return Rejection("bad text", f"{row.place}: {error}")
        return cls(row.place, split, pictures, checksums, instruction, meta, "scene" in cells)

    def decoded(self, space: LabelSpace | None, size: tuple[int, int] | None) -> Decoded:
        files = [read_image(picture.read(), space, picture) for picture in self.pictures[:2]]
        if not space and all(holds_street_ids(file.original) for file in files):
            raise InputError(f"{self.pictures[0]} is a map of ids. Pass --labels cityscapes.")
        width, height = native = size_of(files[0].pixels)
        if not size and width * height > MAX_SIDE**2:
            source = self.pictures[0]
            raise InputError(f"{source} is {width}x{height}, too large for a shard. Pass --size.")
        images = at_one_size([file.pixels for file in files], size)
        for picture in self.pictures[2:]:
            mask = read_mask(picture.read(), picture, *images[:2])
            images += at_one_size([files[0].pixels, mask], size)[1:]
        meta = _scaled(self.meta, native, size_of(images[0]))
        return Decoded(images, meta, [file.pixels for file in files])


def _meta(cells: dict[str, Any]) -> Meta:
    values: dict[str, Any] = {key: valid_text(str(cells[key])) for key in WORDS if key in cells}
    values |= {key: _box(key, cells[key]) for key in BOXES if key in cells}
    extra = cells.get("extra", {})
    # Through JSON, so that what Parquet can hold and a shard cannot, such as a date, becomes text.
    text = extra if isinstance(extra, str) else json.dumps(extra, default=str)
    meta = Meta.checked(values | {"extra": text}, "the row")
    meta.cues("the row")
    return meta


def _box(column: str, cell: object) -> list[int]:
    """Read `x0 y0 x1 y1` from a list, or from text with or without brackets and commas."""
    try:
        numbers = cell if isinstance(cell, list) else re.findall(r"[^\s,;()[\]]+", str(cell))
        x0, y0, x1, y1 = map(float, numbers)
        if x0 <= x1 and y0 <= y1 and not 0 < max(x1, y1) < 1:
            return [round(x0), round(y0), round(x1), round(y1)]
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(f"its {column} is {cell!r}, not x0 y0 x1 y1 in the source's pixels")


def _scaled(meta: Meta, old: tuple[int, int], new: tuple[int, int]) -> Meta:
    changes: dict[str, Any] = {name: scaled_box(getattr(meta, name), old, new) for name in BOXES}
    if objects := meta.cues(f"a sample of {meta.scene}").drawn:
        drawn = [{"object": x.object, "box": scaled_box(x.box, old, new)} for x in objects]
        changes["extra"] = meta.extra | {"drawn": drawn}
    return meta.model_copy(update=changes)
