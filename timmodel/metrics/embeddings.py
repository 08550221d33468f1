"""The vectors that retrieval compares. Each is a flattened (rows, columns, channels) grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from shards.images.pixels import resize

POOL = 4
"""A pooling window has this side, in pixels or in cells of the autoencoder's feature map."""


class Vector(NamedTuple):
    values: np.ndarray
    at: np.ndarray | None = None
    """A sparse vector's values lie at these indices. A dense vector has None."""


@dataclass(frozen=True)
class Embedding:
    grid: tuple[int, int, int]
    embed: Callable[[Sequence[np.ndarray]], list[Vector]]


def pixel_embedding(size: tuple[int, int], classes: int | None) -> Embedding:
    """Embed by pooled pixels, which need no training: one-hot for label maps, -1..1 for RGB.

    Values are scaled to whole numbers, which leaves cosines alone and makes products exact.
    """
    columns, rows = (-(-side // POOL) for side in size)

    def embed(images: Sequence[np.ndarray]) -> list[Vector]:
        scaled = (resize(image, (columns * POOL, rows * POOL)) for image in images)
        return [_label_counts(x, classes) if classes else _colour_sums(x) for x in scaled]

    return Embedding((rows, columns, classes or 3), embed)


def feature_embedding(
    encode: Callable[[Sequence[np.ndarray]], np.ndarray], example: np.ndarray
) -> Embedding:
    """Embed by the pooled (N, C, h, w) features of an encoder."""

    def grids(images: Sequence[np.ndarray]) -> np.ndarray:
        import torch

        features = torch.from_numpy(encode(images)).float()
        pooled = torch.nn.functional.avg_pool2d(features, POOL, ceil_mode=True)
        return pooled.movedim(1, -1).half().numpy()

    _, rows, columns, channels = grids([example]).shape
    return Embedding(
        (rows, columns, channels), lambda images: [Vector(x.ravel()) for x in grids(images)]
    )


def _colour_sums(image: np.ndarray) -> Vector:
    rows, columns = image.shape[0] // POOL, image.shape[1] // POOL
    means = cv2.resize(image.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    return Vector((POOL**2 * (2 * means - 255)).astype(np.int16).ravel())


def _label_counts(labels: np.ndarray, classes: int) -> Vector:
    """Count each cell's labels. Reading four as a word finds the many one-class cells quickly."""
    words = np.ascontiguousarray(labels).view(np.uint32)
    lines = words.reshape(-1, POOL, words.shape[1]).swapaxes(0, 1).reshape(POOL, -1)
    first = lines[0] & 0xFF
    plain = (lines == first * 0x01010101).all(0)
    starts = _cell_starts(len(plain), classes)
    mixed = np.ascontiguousarray(lines[:, ~plain].T).view(np.uint8)
    at, counts = np.unique(starts[~plain, None] + mixed, return_counts=True)
    whole = (starts + first)[plain]
    values = np.concatenate([np.full(len(whole), POOL**2, np.uint8), counts.astype(np.uint8)])
    return Vector(values, np.concatenate([whole, at]))


@cache
def _cell_starts(cells: int, classes: int) -> np.ndarray:
    return np.arange(cells, dtype=np.uint32) * np.uint32(classes)
