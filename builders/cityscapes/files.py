"""Find the files of a Cityscapes package, by frame."""

import os
from collections import ChainMap
from collections.abc import Container
from pathlib import Path

from builders.files import File, existing, find_files
from shards.sample import IMAGE_SUFFIXES
from shards.support.errors import InputError
from shards.support.files import PathLike

ROOT_VARIABLE = "CITYSCAPES_DATASET"
WHERE_TO_GET = (
    "Get gtFine_trainvaltest.zip from https://www.cityscapes-dataset.com (it needs an account), "
    "or try generated scenes: timdata sample-data DIR"
)
WHERE_PHOTOS_GO = (
    "Put leftImg8bit_trainvaltest.zip, from https://www.cityscapes-dataset.com, beside gtFine."
)


def dataset_root(root: PathLike | None) -> Path:
    if root:
        return existing(root, WHERE_TO_GET)
    if named := os.environ.get(ROOT_VARIABLE):
        return existing(named, f"It is the value of ${ROOT_VARIABLE}. {WHERE_TO_GET}")
    raise InputError(f"no Cityscapes data: give ROOT or set ${ROOT_VARIABLE}. {WHERE_TO_GET}")


def find(root: Path, package: str, ending: str) -> dict[str, File]:
    """Return the files `{frame}_{package}{ending}` in order. Of two copies, the first wins."""
    suffix = f"_{package}{ending}"
    files = find_files(root, f"*{suffix}", f"{package}*.zip")
    named = {file.place.name: file for file in reversed(files)}
    return {name.removesuffix(suffix): file for name, file in sorted(named.items())}


def find_instance_maps(root: Path) -> dict[str, File]:
    if not (maps := find(root, "gtFine", "_instanceIds.png")):
        raise InputError(f"{root} holds no *_gtFine_instanceIds.png. {WHERE_TO_GET}")
    return maps


def find_beside(root: Path, package: str, ending: str) -> dict[str, File]:
    """Find another package's files, in `root` and in every sibling of gtFine's folder or zip."""
    places, whole = [] if root.suffix == ".png" else [root], root.absolute()
    for own in dict.fromkeys([whole, *whole.parents[:3], root.resolve()]):
        if own.name.startswith("gtFine") or own.suffix == ".zip":
            siblings = sorted(own.parent.glob(f"{package}*"))
            places += [path for path in siblings if path.is_dir() or path.suffix == ".zip"]
    return dict(sorted(ChainMap(*(find(place, package, ending) for place in places)).items()))


def find_photos(root: Path) -> dict[str, File]:
    return dict(ChainMap(*(find_beside(root, "leftImg8bit", end) for end in IMAGE_SUFFIXES)))


def required_photos(root: Path, frames: Container[str]) -> dict[str, File]:
    """Return the photos of these frames, of which there must be some."""
    if not (photos := {name: file for name, file in find_photos(root).items() if name in frames}):
        raise InputError(f"{root} has label maps but not their photos. {WHERE_PHOTOS_GO}")
    return photos
