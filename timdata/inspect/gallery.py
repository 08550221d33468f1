"""Choose samples to look at, and picture each: a triple as source, target and mask overlay."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from builders.base import unit_random
from shards.images.pixels import resize, size_of
from shards.images.sheets import captioned_grid, data_uri, fitted, mask_overlay
from shards.labels import LabelSpace
from shards.sample import Meta, Sample
from shards.tasks import Item
from timdata.inspect.survey import Measured

THUMBNAIL = (512, 384)
"""A thumbnail has at most this many pixels across and down."""
SHEET_PIXELS_ACROSS = 3200
JPEG_QUALITY = 80


@dataclass(frozen=True)
class Card:
    key: str
    split: str
    instruction: str
    meta: Meta
    size: tuple[int, int]
    images: dict[str, str]
    """Each view is a data URI."""


def at_random(pool: Sequence[Measured], count: int, seed: int) -> list[Measured]:
    return [pool[n] for n in unit_random(seed, "gallery").permutation(len(pool))[:count]]


def with_every_kind(pool: Sequence[Measured], count: int, seed: int) -> list[Measured]:
    """Pick random samples, of which up to half give way to the operations and classes they miss."""
    shuffled = at_random(pool, len(pool), seed)
    firsts: dict[tuple[str, str], int] = {}
    for place, sample in enumerate(shuffled):
        firsts.setdefault((sample.op, sample.object), place)
    places = dict.fromkeys([*list(firsts.values())[: count // 2], *range(len(shuffled))])
    return [shuffled[place] for place in sorted(list(places)[:count])]


def shrunk(item: Item) -> Item:
    """Scale a triple before it is painted, which is quicker. Other items are scaled after."""
    if not isinstance(item, Sample) or (size := fitted(item.source, THUMBNAIL)) >= item.size:
        return item
    source, target, mask = (resize(x, size) for x in (item.source, item.target, item.mask))
    return Sample(source, item.instruction, target, mask, item.meta, item.key)


def views(item: Item, space: LabelSpace | None) -> tuple[str, dict[str, np.ndarray]]:
    caption, pictures = item.shown(space)
    if isinstance(item, Sample):
        return caption, pictures | {"mask": mask_overlay(pictures["target"], item.mask)}
    return caption, {
        name: resize(image, min(size_of(image), fitted(image, THUMBNAIL)))
        for name, image in pictures.items()
    }


def card(item: Item, split: str, space: LabelSpace | None) -> Card:
    caption, pictures = views(item, space)
    if space and isinstance(item, Sample):
        named = {"source": data_uri(item.source, space), "target": data_uri(item.target, space)}
        named["mask"] = data_uri(pictures["mask"])
    else:
        named = {name: _jpeg_uri(image) for name, image in pictures.items()}
    return Card(item.key, split, caption, item.meta, size_of(next(iter(pictures.values()))), named)


def contact_sheet(items: Iterable[Item], space: LabelSpace | None) -> np.ndarray:
    shown = [(item.key, *views(item, space)) for item in items]
    rows = [(f"[{key}]  {caption}", list(pictures.values())) for key, caption, pictures in shown]
    widest = max(images[0].shape[1] * len(images) for _, images in rows)
    return captioned_grid(rows, list(shown[0][2]), across=max(1, SHEET_PIXELS_ACROSS // widest))


def _jpeg_uri(image: np.ndarray) -> str:
    """Encode a JPEG to embed in a page, since as PNG a gallery of photos is ten times the size."""
    blue_first = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return "data:image/jpeg;base64," + base64.b64encode(data.tobytes()).decode()
