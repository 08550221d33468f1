"""Pairs of label map and photo, from which a renderer learns."""

from collections.abc import Iterator
from functools import partial

from builders.base import Map, Plan, Rejection
from builders.cityscapes.files import dataset_root
from builders.photos.datasets import Dataset, PairFiles, find_dataset
from shards.images.pixels import at_one_size
from shards.manifest import About, SplitName
from shards.sample import Meta
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.support.settings import Settings, Size, fingerprint
from shards.tasks.photos import Pair


class Recipe(Settings):
    size: Size | None = None
    """The default is SPADE's: 512x256 for Cityscapes, and 256x256 for COCO-Stuff."""


class Photos:
    def __init__(self, root: PathLike | None, recipe: Recipe) -> None:
        self._dataset, self._scenes = find_dataset(dataset_root(root))
        self._size = recipe.size or self._dataset.size

    @property
    def about(self) -> About:
        files = [
            (split, scene.name, scene.checksums)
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

    def plan(self, map: Map) -> Plan[PairFiles]:
        return Plan(self._scenes, partial(_make, self._dataset, self._size))


def _make(
    dataset: Dataset, size: tuple[int, int], split: SplitName, scene: PairFiles
) -> Iterator[Pair | Rejection]:
    if not scene.photo:
        yield Rejection("no photo", str(scene.labels), faulty=False)
        return
    try:
        images = [scene.labels.pixels(dataset.space), scene.photo.pixels()]
        labels, photo = at_one_size(images, size)
    except InputError as error:
        yield Rejection("unusable files", f"{scene.name}: {error}")
    else:
        yield Pair(labels, photo, Meta(scene=scene.name))
