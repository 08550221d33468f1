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
    """By image id."""

    maps: dict[int, File]
    photos: dict[int, File]


def find_coco(root: Path) -> CocoFiles:
    """Every zip is searched too, since people often unpack `val` and leave `train` packed."""
    found = CocoFiles({}, {})
    for place in root, *(archive.path for archive in find_files(root, "*.zip", "")):
        for file in find_files(place, _NAME, ""):
            if not _OTHER_MAPS.fullmatch(file.place.parent.name):
                is_map = file.place.suffix == ".png" and not _PHOTOS.fullmatch(
                    file.place.parent.name
                )
                kind = found.maps if is_map else found.photos
                first = kind.setdefault(int(file.place.stem), file)
                if is_map and first != file and first.checksum() != file.checksum():
                    raise InputError(
                        f"{first} and {file} are different maps of one image. Move away the folder "
                        "that does not hold COCO-Stuff's labels."
                    )
    return found
