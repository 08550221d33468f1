"""The masks and photos of COCO-Stuff, by image id, from label PNGs or from JSON."""

import re
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from builders.base import Map
from builders.files import checksums, find_files
from builders.narratives.annotations import Annotations, rasterise
from builders.narratives.streams import plain_name
from builders.photos.coco import find_coco
from shards.images.pixels import resize
from shards.labels import coco_stuff
from shards.support.errors import InputError
from shards.support.files import checksum
from shards.support.settings import Size
from shards.tasks.narratives import FIRST_STUFF

_JSON = re.compile(r"(stuff|instances)_\w+\.json")


class Images:
    def __init__(self, root: Path, size: Size) -> None:
        if not root.is_dir():
            raise InputError(f"--coco {root} is not a folder")
        self._size = size
        self._files = find_coco(root)
        unpacked = [file.path for file in find_files(root, "*.json*", "") if not file.member]
        found = {plain_name(path): path for path in sorted(unpacked, reverse=True)}
        self._json = [
            (path, found[things])
            for name, path in sorted(found.items())
            if _JSON.fullmatch(name)
            and (things := name.replace("stuff_", "instances_")) in found.keys() - {name}
        ]
        self._annotated: dict[int, list[Annotations]] = {}
        if not self._json and not self._files.maps:
            raise InputError(
                f"{root} has no masks. It needs COCO-Stuff's stuffthingmaps (PNGs, zipped or not), "
                "or both stuff_*.json and instances_*.json, unpacked."
            )
        if self._json and not find_spec("pycocotools"):
            raise InputError("COCO's JSON needs pycocotools: pip install pycocotools")

    def checksums(self) -> object:
        images = [sorted(zip(kind, checksums(kind.values()), strict=True)) for kind in self._files]
        return images, [checksum(path) for pair in self._json for path in pair]

    def index(self, map: Map) -> set[int]:
        """Read the JSON files through once, and return the images that have masks."""
        files = list(map(Annotations, [path for pair in self._json for path in pair], "Indexing"))
        for pair in (files[n : n + 2] for n in range(0, len(files), 2)):
            self._annotated |= dict.fromkeys(pair[0].sizes.keys() & pair[1].sizes.keys(), pair)
        return self._annotated.keys() | self._files.maps.keys()

    def has_photo(self, image: int) -> bool:
        return image in self._files.photos

    def photo(self, image: int) -> np.ndarray:
        return resize(self._files.photos[image].pixels(), self._size)

    def masks(self, image: int) -> tuple[np.ndarray, np.ndarray]:
        """Return label ids and instance numbers. JSON is preferred, as it tells things apart."""
        if image in self._annotated:
            return rasterise(self._annotated[image], image, self._size)
        layout = resize(self._files.maps[image].pixels(coco_stuff()), self._size)
        return layout, _connected_things(layout)


def _connected_things(layout: np.ndarray) -> np.ndarray:
    instances, used = np.zeros_like(layout), 0
    for label in np.flatnonzero(np.bincount(layout.ravel())[:FIRST_STUFF]):
        count, parts = cv2.connectedComponents((mask := layout == label).view(np.uint8))
        instances[mask] = (parts[mask] + used).clip(max=255)
        used += count - 1
    return instances
