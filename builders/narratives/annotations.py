"""Masks from COCO's `instances_*.json` and `stuff_*.json`, neither of which is loaded whole."""

import json
import warnings
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from builders.narratives.streams import elements, opened
from shards.images.pixels import resize
from shards.labels import UNLABELLED
from shards.support.errors import InputError
from shards.support.settings import Size
from shards.tasks.narratives import FIRST_STUFF


class Annotations:
    """This indexes where each image's annotations lie in one file."""

    def __init__(self, path: Path) -> None:
        self.path, spans = path, array("q")
        try:
            images = elements(path, "images")
            self.sizes = {image["id"]: (image["width"], image["height"]) for image, *_ in images}
            for annotation, offset, size in elements(path, "annotations"):
                spans.extend((annotation["image_id"], offset, size))
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is not in COCO's format: {error!r}") from None
        table = np.reshape(spans, (-1, 3))
        self._spans = np.asfortranarray(table[table[:, 0].argsort(kind="stable")])

    def of(self, image: int) -> list[dict[str, Any]]:
        first, last = self._spans[:, 0].searchsorted([image, image + 1])
        found = []
        with opened(self.path) as file:
            for _, offset, size in self._spans[first:last].tolist():
                file.seek(offset)
                found.append(json.loads(file.read(size)))
        return found


def rasterise(files: list[Annotations], image: int, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Draw label ids and instance numbers. Things lie over stuff, and small ones over large."""
    layout, instances = np.full(size[::-1], UNLABELLED, np.uint8), np.zeros(size[::-1], np.uint8)
    try:
        masks = [
            (label, _mask(annotation["segmentation"], file.sizes[image], size))
            for file in files
            for annotation in file.of(image)
            if 0 <= (label := annotation["category_id"] - 1) < UNLABELLED
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"image {image} has a wrong annotation: {error!r}") from None
    masks.sort(key=lambda pair: (pair[0] < FIRST_STUFF, -np.count_nonzero(pair[1])))
    things = 0
    for label, mask in masks:
        np.copyto(layout, label, where=mask)
        if label < FIRST_STUFF:
            things = min(255, things + 1)
            np.copyto(instances, things, where=mask)
    return layout, instances


def _mask(segmentation: Any, native: Size, size: Size) -> np.ndarray:
    from pycocotools import mask as coco

    if isinstance(segmentation, list):
        scale = np.divide(size, native)
        corners = [np.reshape(outline, (-1, 2)) * scale for outline in segmentation]
        polygons = [outline.ravel().tolist() for outline in corners if len(outline) > 2]
        if not polygons:
            return np.zeros(size[::-1], bool)
        segmentation = coco.merge(coco.frPyObjects(polygons, size[1], size[0]))
    elif isinstance(segmentation["counts"], list):
        segmentation = coco.frPyObjects(segmentation, *segmentation["size"])
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of NumPy 2
        columns = coco.decode(segmentation).T  # as it lies in memory
    return np.ascontiguousarray(resize(columns, size[::-1]).T).view(bool)
