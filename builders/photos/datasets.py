"""Find the label maps and photos of Cityscapes or COCO-Stuff, and give each scene its split."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from builders.cityscapes.files import find, required_photos
from builders.cityscapes.splits import assign_splits, is_official_test
from builders.files import File
from builders.holdout import says_held_out, with_val
from builders.photos.coco import find_coco
from shards.labels import LabelSpace, cityscapes, coco_stuff
from shards.manifest import SPLITS, SplitName
from shards.support.errors import InputError


@dataclass(frozen=True)
class Dataset:
    space: LabelSpace
    size: tuple[int, int]
    credit: str
    licence: str


@dataclass(frozen=True)
class PairFiles:
    name: str
    labels: File
    photo: File | None

    @cached_property
    def checksums(self) -> list[str]:
        return [file.checksum() for file in (self.labels, self.photo) if file]


Found = tuple[Dataset, Mapping[SplitName, list[PairFiles]]]


def find_dataset(root: Path) -> Found:
    if found := _cityscapes(root) or _coco(root):
        return found
    raise InputError(
        f"{root} holds neither Cityscapes (gtFine and leftImg8bit) nor COCO-Stuff "
        "(stuffthingmaps and COCO's images). For generated scenes: timdata sample-data DIR"
    )


def _cityscapes(root: Path) -> Found | None:
    """Pair Cityscapes' files, split as the edits are so no model sees the other's test scenes."""
    maps = find(root, "gtFine", "_instanceIds.png") | find(root, "gtFine", "_labelIds.png")
    maps = {name: file for name, file in sorted(maps.items()) if not is_official_test(name, file)}
    if not maps:
        return None
    photos = required_photos(root, maps)
    scenes: dict[SplitName, list[PairFiles]] = {split: [] for split in SPLITS}
    for name, split in assign_splits(maps).items():
        scenes[split].append(PairFiles(name, maps[name], photos.get(name)))
    credit = "The Cityscapes Dataset (Cordts et al., 2016), or scenes in its layout."
    licence = "Cityscapes' terms: non-commercial use only, and no redistribution."
    return Dataset(cityscapes(), (512, 256), credit, licence), scenes


def _coco(root: Path) -> Found | None:
    """Pair COCO-Stuff's files. Official `val` is our `test`."""
    maps, photos = find_coco(root)
    if not maps:
        return None
    if not maps.keys() & photos.keys():
        raise InputError(f"{root} has label maps but not their photos. Add COCO's train2017.zip.")
    scenes: dict[SplitName, list[PairFiles]] = {"train": [], "test": []}
    for image, labels in sorted(maps.items()):
        photo = photos.get(image)
        held_out = any(says_held_out(file.place.parent.name) for file in (labels, photo) if file)
        scenes["test" if held_out else "train"].append(PairFiles(labels.place.stem, labels, photo))
    credit = "COCO-Stuff (Caesar et al., 2018), on the images of COCO (Lin et al., 2014)."
    licence = "Annotations: CC BY 4.0. Each photo keeps the licence that it has on Flickr."
    dataset = Dataset(coco_stuff(), (256, 256), credit, licence)
    return dataset, with_val(scenes, lambda scene: [scene.name, *scene.checksums[1:]])
