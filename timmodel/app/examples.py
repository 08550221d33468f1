"""The images that the editor offers before anything is uploaded."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shards.images.files import ImageFile, read_image
from shards.labels import LabelSpace, cityscapes
from shards.locate import Shards, open_shards
from shards.sample import Sample
from shards.support.errors import InputError
from shards.tasks.photos import Pair

STREETS = Path(__file__).with_name("streets")
"""The bundled example maps come from `timdata sample-data`."""
EXAMPLES = 24


@dataclass(frozen=True, eq=False)
class Example:
    image: ImageFile
    instruction: str = ""
    photo: np.ndarray | None = None


def load_examples(shards: Shards | None, space: LabelSpace | None) -> dict[str, Example]:
    """Return examples by name: the shards' samples, held out if possible, or generated streets."""
    if not shards:
        paths = sorted(STREETS.glob("*.png")) if space == cityscapes() else []
        return {path.stem: Example(read_image(path, space)) for path in paths}
    data = open_shards(shards, task=None)
    if data.label_space != space:
        raise InputError(f"{data.name} holds another kind of image than the run edits")
    if data.task != "photos":
        data.expect("edits")
    split = next(data.splits[name] for name in ("val", "test", "train") if name in data.splits)
    items = [split[position] for position in split.spaced(EXAMPLES)]
    return {item.key: _example(item, space) for item in items}


def _example(item: Sample | Pair, space: LabelSpace | None) -> Example:
    if isinstance(item, Pair):
        return Example(ImageFile.of(item.labels, space), photo=item.photo)
    return Example(ImageFile.of(item.source, space), item.instruction)
