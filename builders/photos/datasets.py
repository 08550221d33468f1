"""Find the label maps and photos of Cityscapes or COCO-Stuff, and give each scene its split."""

import glob
import re
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from builders.base import with_val
from builders.cityscapes.files import find, find_beside
from builders.cityscapes.splits import assign_splits, is_official_test
from builders.files import File
from shards.coco import coco_stuff, from_official
from shards.errors import InputError
from shards.labels import LabelSpace, cityscapes, class_ids
from shards.manifest import SPLITS, SplitName

_COCO_FILE = re.compile(r"(?:^|/)(\d{12})\.(png|jpg)$")
_COCO_VAL = re.compile(r"val(?:2017)?/[^/]+$")


@dataclass(frozen=True)
class Dataset:
    space: LabelSpace
    ids: Callable[[np.ndarray], np.ndarray]
    """From the values in a map's file."""
    size: tuple[int, int]
    credit: str
    licence: str


@dataclass(frozen=True, slots=True)
class Scene:
    name: str
    labels: File
    photo: File | None


Found = tuple[Dataset, Mapping[SplitName, list[Scene]]]


def find_dataset(root: Path) -> Found:
    if found := _cityscapes(root) or _coco(root):
        return found
    raise InputError(
        f"{root} holds neither Cityscapes (gtFine and leftImg8bit) nor COCO-Stuff "
        "(stuffthingmaps and COCO's images). For generated scenes: timdata sample-data DIR"
    )


def _cityscapes(root: Path) -> Found | None:
    """The splits are those of the edits, so that neither model has seen the other's test scenes."""
    maps = find(root, "gtFine", "_instanceIds.png") | find(root, "gtFine", "_labelIds.png")
    maps = {name: file for name, file in sorted(maps.items()) if not is_official_test(name, file)}
    if not maps:
        return None
    photos = find_beside(root, "leftImg8bit", ".png") or find_beside(root, "leftImg8bit", ".jpg")
    if not photos.keys() & maps.keys():
        raise InputError(
            f"{root} has label maps but not their photos. Put leftImg8bit_trainvaltest.zip, from "
            "https://www.cityscapes-dataset.com, beside gtFine."
        )
    scenes: dict[SplitName, list[Scene]] = {split: [] for split in SPLITS}
    for name, split in assign_splits(maps).items():
        scenes[split].append(Scene(name, maps[name], photos.get(name)))
    credit = "The Cityscapes Dataset (Cordts et al., 2016), or scenes in its layout."
    licence = "Cityscapes' terms: non-commercial use only, and no redistribution."
    return Dataset(cityscapes(), class_ids, (512, 256), credit, licence), scenes


def _coco(root: Path) -> Found | None:
    """Official `val` is our `test`."""
    files: dict[str, dict[str, File]] = {"png": {}, "jpg": {}}
    for file in _files_in(root):
        if match := _COCO_FILE.search(_place(file)):
            files[match[2]].setdefault(match[1], file)
    if not files["png"]:
        return None
    if not files["png"].keys() & files["jpg"].keys():
        raise InputError(f"{root} has label maps but not their photos. Add COCO's train2017.zip.")
    scenes: dict[SplitName, list[Scene]] = {"train": [], "test": []}
    for name, labels in sorted(files["png"].items()):
        photo = files["jpg"].get(name)
        is_val = any(file and _COCO_VAL.search(_place(file)) for file in (labels, photo))
        scenes["test" if is_val else "train"].append(Scene(name, labels, photo))
    credit = "COCO-Stuff (Caesar et al., 2018), on the images of COCO (Lin et al., 2014)."
    licence = "Annotations: CC BY 4.0. Each photo keeps the licence that it has on Flickr."
    dataset = Dataset(coco_stuff(), from_official, (256, 256), credit, licence)
    return dataset, with_val(scenes, lambda scene: scene.name)


def _files_in(root: Path) -> list[File]:
    """Unpacked files, then the members of zips."""
    names = glob.glob("**/*.*", root_dir=root, recursive=True)  # noqa: PTH207 (it follows links)
    paths = [root / name for name in sorted(names) if name.endswith((".png", ".jpg", ".zip"))]
    files = [File(path, "", path.stat().st_size) for path in paths]
    for path in (path for path in paths or [root] if path.suffix == ".zip"):
        if not zipfile.is_zipfile(path):
            raise InputError(f"{path} is not a whole zip file. Download it again.")
        with zipfile.ZipFile(path) as archive:
            files += [File(path, info.filename, info.file_size) for info in archive.infolist()]
    return files


def _place(file: File) -> str:
    return file.member or file.path.absolute().as_posix()
