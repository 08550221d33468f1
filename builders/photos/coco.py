"""Find COCO-Stuff's label maps and COCO's photos, unpacked or zipped."""

import re
from pathlib import Path
from typing import NamedTuple

from builders.files import File, find_files
from shards.support.errors import InputError

_NAME = "[0-9]" * 12 + ".[pj][np]g"
_OTHER_MAPS = re.compile(r"(.*[\W_])?(pixelmaps|panoptic|inst|instances?|edges?)([\W_].*)?", re.I)
"""COCO and SPADE have more folders of PNGs under the same names, whose values are not labels."""
_PHOTOS = re.compile(r"(.*[\W_])?(img|images?|photos?)", re.I)


class CocoFiles(NamedTuple):
    """Both kinds of file are keyed by image id."""

    maps: dict[int, File]
    photos: dict[int, File]


def find_coco(root: Path) -> CocoFiles:
    """Find maps and photos, in every zip too, as people often unpack `val` and not `train`."""
    found = CocoFiles({}, {})
    for place in root, *(archive.path for archive in find_files(root, "*.zip", "")):
        for file in find_files(place, _NAME, ""):
            if _OTHER_MAPS.fullmatch(folder := file.place.parent.name):
                continue
            is_map = file.place.suffix == ".png" and not _PHOTOS.fullmatch(folder)
            first = (found.maps if is_map else found.photos).setdefault(int(file.place.stem), file)
            if is_map and first != file and first.checksum() != file.checksum():
                raise InputError(
                    f"{first} and {file} are different maps of one image. Move away the folder "
                    "that does not hold COCO-Stuff's labels."
                )
    return found
