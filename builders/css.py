"""The CSS dataset (Vo et al., 2019), from its folder or zip."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from builders.base import Map, Plan, Rejection
from builders.files import checksums, existing, find_files
from builders.holdout import shared_pictures, with_val
from builders.npy import load_npy
from shards.images.pixels import resize
from shards.instructions import check_instruction
from shards.manifest import About, SplitName
from shards.masks import NO_BOX, Tolerance, difference_mask, main_patch_box
from shards.sample import Meta, Sample
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.support.settings import Settings, Size, fingerprint

INDEX = "css_toy_dataset*.npy"
WHERE = (
    "The CSS download is linked from https://github.com/google/tirg; or try `timdata build shapes`."
)


class Recipe(Settings):
    size: Size = (180, 120)
    mask: Literal["tolerant", "plain"] = "tolerant"
    tolerance: Tolerance = Tolerance()


class CssPair(NamedTuple):
    source: str
    target: str
    instruction: str
    meta: Meta


class Css:
    def __init__(self, root: PathLike, recipe: Recipe) -> None:
        if not (found := find_files(existing(root, WHERE), INDEX, "[Cc][Ss][Ss]*.zip")):
            raise InputError(f"no {INDEX} in {root}. {WHERE}")
        self.recipe, self.index = recipe, found[0]
        self.images = self.index.beside("images/*.png")
        self._checksums = dict(zip(self.images, checksums(self.images.values()), strict=True))
        self.about = About(
            source="css",
            credit="CSS (Vo et al., 2019), made with the CLEVR toolkit (Johnson et al., 2017)",
            licence="The terms of the CSS download",
            size=recipe.size,
            recipe=recipe.model_dump(mode="json") | {"aligned": False},
            inputs=fingerprint([self.index.checksum(), self._checksums]),
        )

    def plan(self, map: Map) -> Plan[CssPair]:
        data = load_npy(self.index.read(), self.index)
        try:
            train, test = (list(_pairs(split, data[split])) for split in ("train", "test"))
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"{self.index} is not in CSS's format ({error!r}). {WHERE}") from None
        needed = {f"{name}.png" for pair in train + test for name in (pair.source, pair.target)}
        if missing := needed - self.images.keys():
            raise InputError(
                f"the folder `images` beside {self.index} lacks {len(missing):,} of "
                f"{len(needed):,} images, such as {min(missing)}. Download or unpack it again."
            )

        def pictures(pair: CssPair) -> list[str]:
            return [self._checksums[f"{name}.png"] for name in (pair.source, pair.target)]

        pairs = with_val({"train": train, "test": test}, lambda p: [p.meta.scene, *pictures(p)])
        notes = list(shared_pictures(pairs, pictures, lambda pair: pair.source))
        return Plan(pairs, self.make, notes=notes)

    def make(self, split: SplitName, pair: CssPair) -> list[Sample | Rejection]:
        try:
            check_instruction(pair.instruction, f"the text for {pair.target}")
            files = (self.images[f"{name}.png"] for name in (pair.source, pair.target))
            source, target = (resize(file.pixels(), self.recipe.size) for file in files)
        except InputError as error:
            return [Rejection("unreadable pair", str(error))]
        tolerance = self.recipe.tolerance if self.recipe.mask == "tolerant" else None
        mask = difference_mask(source, target, tolerance)
        box, op = main_patch_box(mask, source, target), pair.meta.op
        boxes = {
            "source_box": NO_BOX if op == "add" else box,
            "target_box": NO_BOX if op == "remove" else box,
        }
        return [Sample(source, pair.instruction, target, mask, pair.meta.model_copy(update=boxes))]


def _pairs(split: str, data: dict[str, Any]) -> Iterator[CssPair]:
    def scene(image: int) -> str:
        if "labels" in data:
            return f"{split}_{data['labels'][image]}"
        return fingerprint(sorted(map(_described, data["objects_img"][image])))

    for record in data["mods"]:
        for source, target in zip(record["from"], record["to"], strict=True):
            names = [f"css_{split}_{image:06}" for image in (source, target)]
            op = record["type"]
            meta = Meta(
                scene=scene(source),
                op=op,
                object=record.get("target_shape") or "",
                origin="native",
                extra={"target_scene": scene(target), "idempotent": op != "add", "images": names},
            )
            yield CssPair(names[0], names[1], str(record["to_str"]), meta)


def _described(solid: dict[str, Any]) -> str:
    row, column = solid["pos"][:2]
    return f"{solid['size']} {solid['color']} {solid['shape']} {row:.3f} {column:.3f}"
