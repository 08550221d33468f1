"""The CSS dataset (Vo et al., 2019), from its folder or zip."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from builders.base import Map, Plan, Rejection
from builders.npy import load_npy
from builders.splits import with_val
from shards.archives import read_member
from shards.errors import InputError
from shards.images import as_rgb, open_image, resize
from shards.manifest import About, SplitName
from shards.masks import NO_BOX, Tolerance, bounding_box, difference_mask
from shards.sample import Meta, Sample
from shards.settings import Settings, Size, fingerprint
from shards.words import check_instruction

INDEX = "css_toy_dataset*.npy"
WHERE = (
    "The CSS download is linked from https://github.com/google/tirg; or try `timdata build shapes`."
)


class Recipe(Settings):
    size: Size = (180, 120)
    mask: Literal["tolerant", "plain"] = "tolerant"
    tolerance: Tolerance = Tolerance()


class Pair(NamedTuple):
    source: str
    target: str
    instruction: str
    meta: Meta


class Css:
    def __init__(self, root: Path, recipe: Recipe) -> None:
        self.recipe = recipe
        self.root, index = _locate(root)
        self.index, self.images = index, index[: index.rfind("/") + 1] + "images"
        self.about = About(
            source="css",
            credit="CSS (Vo et al., 2019), made with the CLEVR toolkit (Johnson et al., 2017)",
            licence="The terms of the CSS download",
            size=recipe.size,
            recipe=recipe.model_dump(mode="json") | {"aligned": False},
            inputs=hashlib.sha256(self._read(index)).hexdigest()[:16],
        )

    def plan(self, map: Map) -> Plan[Pair]:
        origin = self.root / self.index
        data = load_npy(self._read(self.index), origin)
        try:
            train, test = (list(_pairs(split, data[split])) for split in ("train", "test"))
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"{origin} is not in CSS's format ({error!r}). {WHERE}") from None
        needed = {f"{name}.png" for pair in train + test for name in (pair.source, pair.target)}
        if missing := needed - self._image_names():
            raise InputError(
                f"{self.root / self.images} lacks {len(missing):,} of {len(needed):,} images, such "
                f"as {min(missing)}. Download or unpack it again."
            )
        return Plan(with_val({"train": train, "test": test}, lambda p: p.meta.scene), self.make)

    def make(self, split: SplitName, pair: Pair) -> list[Sample | Rejection]:
        try:
            check_instruction(pair.instruction, f"the text for {pair.target}")
            source, target = self._image(pair.source), self._image(pair.target)
        except InputError as error:
            return [Rejection("unreadable pair", str(error))]
        tolerance = self.recipe.tolerance if self.recipe.mask == "tolerant" else None
        mask = difference_mask(source, target, tolerance)
        box, op = bounding_box(mask), pair.meta.op
        boxes = {
            "source_box": NO_BOX if op == "add" else box,
            "target_box": NO_BOX if op == "remove" else box,
        }
        return [Sample(source, pair.instruction, target, mask, pair.meta.model_copy(update=boxes))]

    def _image_names(self) -> set[str]:
        if self.root.is_dir():
            return {file.name for file in (self.root / self.images).glob("*.png")}
        return {name.removeprefix(f"{self.images}/") for name in _zip(self.root).namelist()}

    def _image(self, name: str) -> np.ndarray:
        member = f"{self.images}/{name}.png"
        return resize(as_rgb(open_image(self._read(member), self.root / member)), self.recipe.size)

    def _read(self, member: str) -> bytes:
        if self.root.is_dir():
            return (self.root / member).read_bytes()
        return read_member(_zip(self.root), member, self.root / member)


def _pairs(split: str, data: dict[str, Any]) -> Iterator[Pair]:
    def scene(image: int) -> str:
        if "labels" in data:
            return f"{split}_{data['labels'][image]}"
        return fingerprint(sorted(map(_described, data["objects_img"][image])))

    for record in data["mods"]:
        for source, target in zip(record["from"], record["to"], strict=True):
            names = [f"css_{split}_{image:06}" for image in (source, target)]
            meta = Meta(
                scene=scene(source),
                op=record["type"],
                object=record.get("target_shape") or "",
                origin="native",
                extra={"target_scene": scene(target), "images": names},
            )
            yield Pair(names[0], names[1], str(record["to_str"]), meta)


def _described(solid: dict[str, Any]) -> str:
    row, column = solid["pos"][:2]
    return f"{solid['size']} {solid['color']} {solid['shape']} {row:.3f} {column:.3f}"


def _locate(root: Path) -> tuple[Path, str]:
    """The folder or zip, and the path of the index within it."""
    if root.suffix == ".npy" and root.is_file():
        return root.parent, root.name
    if root.is_file():
        names = [name for name in _zip(root).namelist() if Path(name).match(INDEX)]
    else:
        found = [file for depth in ("", "*/", "*/*/") for file in sorted(root.glob(depth + INDEX))]
        names = [file.relative_to(root).as_posix() for file in found]
    if not names:
        raise InputError(f"no {INDEX} in {root}. {WHERE}")
    return root, names[0]


def _zip(path: Path) -> zipfile.ZipFile:
    """Forked workers may not share a handle, since they would share its position."""
    try:
        return _open_zip(path, path.stat().st_mtime_ns, os.getpid())
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a whole zip file. Download it again.") from None


@lru_cache(1)
def _open_zip(path: Path, modified: int, process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)
