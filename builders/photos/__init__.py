"""Pairs of label map and photo, from which a renderer learns."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from builders.base import Map, Plan, Rejection
from builders.cityscapes.files import dataset_root
from builders.folder.pictures import fitted
from builders.photos.datasets import Dataset, Scene, find_dataset
from shards.errors import InputError
from shards.images import as_rgb, open_image
from shards.manifest import About, SplitName
from shards.pairs import Pair
from shards.sample import Meta
from shards.settings import Settings, Size, fingerprint


class Recipe(Settings):
    size: Size | None = None
    """By default SPADE's: 512x256 for Cityscapes, and 256x256 for COCO-Stuff."""


class Photos:
    def __init__(self, root: Path | str | None, recipe: Recipe) -> None:
        self._dataset, self._scenes = find_dataset(dataset_root(root))
        self._size = recipe.size or self._dataset.size

    @property
    def about(self) -> About:
        files = [
            (split, scene.name, scene.labels.size, scene.photo and scene.photo.size)
            for split, scenes in self._scenes.items()
            for scene in scenes
        ]
        return About(
            source="photos",
            task="photos",
            credit=self._dataset.credit,
            licence=self._dataset.licence,
            label_space=self._dataset.space,
            size=self._size,
            recipe=Recipe(size=self._size).model_dump(mode="json"),
            inputs=fingerprint(files),
            mirrorable=True,
        )

    def plan(self, map: Map) -> Plan[Scene]:
        return Plan(self._scenes, partial(_make, self._dataset, self._size))


def _make(
    dataset: Dataset, size: tuple[int, int], split: SplitName, scene: Scene
) -> Iterator[Pair | Rejection]:
    if not scene.photo:
        yield Rejection("no photo", str(scene.labels))
        return
    try:
        image = open_image(scene.labels.read(), scene.labels)
        if len(image.getbands()) > 1:
            raise InputError(f"{scene.labels} is {image.mode}, not a map of label ids")
        dataset.space.check(labels := dataset.ids(np.asarray(image)), scene.labels)
        photo = as_rgb(open_image(scene.photo.read(), scene.photo))
        labels, photo = fitted([labels.astype(np.uint8, copy=False), photo], size)
    except InputError as error:
        yield Rejection("unusable files", f"{scene.name}: {error}")
    else:
        yield Pair(labels, photo, Meta(scene=scene.name))
