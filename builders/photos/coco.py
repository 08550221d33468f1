"""Find COCO-Stuff's label maps and COCO's photos, unpacked or zipped."""

import re
from pathlib import Path
from typing import NamedTuple

from builders.files import File, find_files

_NAME = "[0-9]" * 12 + ".[pj][np]g"
_OTHER_MAPS = re.compile(r".*_pixelmaps|panoptic_\w+")
"""COCO has more folders of PNGs under the same names, whose values are not these labels."""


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
                kind = found.maps if file.place.suffix == ".png" else found.photos
                kind.setdefault(int(file.place.stem), file)
    return found
