"""Choose samples to look at, and picture each as source, target and mask overlay."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from builders.base import unit_random
from shards.images import picture, resize
from shards.labels import LabelSpace
from shards.pictures import captioned_grid, data_uri, fitted, mask_overlay
from shards.sample import Meta, Sample
from timdata.inspection.survey import Measured

VIEWS = ("source", "target", "mask")
THUMBNAIL = (512, 384)
"""The most pixels across and down."""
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
    """A data URI for each of `VIEWS`."""


def at_random(pool: Sequence[Measured], count: int, seed: int) -> list[Measured]:
    return [pool[n] for n in unit_random(seed, "gallery").permutation(len(pool))[:count]]


def with_every_kind(pool: Sequence[Measured], count: int, seed: int) -> list[Measured]:
    """Random samples, of which up to half give way to the operations and classes they missed."""
    shuffled = at_random(pool, len(pool), seed)
    firsts: dict[tuple[str, str], int] = {}
    for place, sample in enumerate(shuffled):
        firsts.setdefault((sample.op, sample.object), place)
    places = dict.fromkeys([*list(firsts.values())[: count // 2], *range(len(shuffled))])
    return [shuffled[place] for place in sorted(list(places)[:count])]


def shrunk(sample: Sample) -> Sample:
    if (size := fitted(sample.source, THUMBNAIL))[0] >= sample.source.shape[1]:
        return sample
    source, target, mask = (resize(x, size) for x in (sample.source, sample.target, sample.mask))
    return Sample(source, sample.instruction, target, mask, sample.meta, sample.key)


def views(sample: Sample, space: LabelSpace | None) -> list[np.ndarray]:
    source, target = picture(sample.source, space), picture(sample.target, space)
    return [source, target, mask_overlay(target, sample.mask)]


def card(sample: Sample, split: str, space: LabelSpace | None) -> Card:
    *images, overlay = views(sample, space)
    if space:
        uris = [data_uri(sample.source, space), data_uri(sample.target, space), data_uri(overlay)]
    else:
        uris = [_jpeg_uri(image) for image in (*images, overlay)]
    size = overlay.shape[1], overlay.shape[0]
    named = dict(zip(VIEWS, uris, strict=True))
    return Card(sample.key, split, sample.instruction, sample.meta, size, named)


def contact_sheet(samples: Iterable[Sample], space: LabelSpace | None) -> np.ndarray:
    rows = [(f"{sample.instruction}  [{sample.key}]", views(sample, space)) for sample in samples]
    widest = max(images[0].shape[1] for _, images in rows) * len(VIEWS)
    return captioned_grid(rows, VIEWS, across=max(1, SHEET_PIXELS_ACROSS // widest))


def _jpeg_uri(image: np.ndarray) -> str:
    """As PNG, a gallery of photos would be ten times the size."""
    blue_first = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return "data:image/jpeg;base64," + base64.b64encode(data.tobytes()).decode()
