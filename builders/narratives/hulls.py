"""Noisy tags: each phrase takes the commonest label inside the hull of its piece of trace."""

import numpy as np

from shards.coco import UNLABELLED
from shards.images import size_of
from shards.traces import Recording, hull_mask, in_pixels


def hull_tags(recording: Recording, layout: np.ndarray) -> np.ndarray:
    """A label id for each word. `UNLABELLED` if it took no time, or nothing was pointed at."""
    points = recording.points()
    pixels, tags = in_pixels(points, size_of(layout)), []
    for words, start, end in recording.phrases():
        first, last = points[:, 2].searchsorted([start, end])
        tags += [commonest_label(layout, pixels[first:last])] * len(words)
    return np.array(tags, np.uint8)


def commonest_label(layout: np.ndarray, pixels: np.ndarray) -> int:
    if not len(pixels):
        return UNLABELLED
    (left, top), (right, bottom) = pixels.min(0), pixels.max(0) + 1
    window = layout[top:bottom, left:right]
    inside = window[hull_mask(pixels - np.array([left, top], np.int32), size_of(window))]
    counts = np.bincount(inside)[:UNLABELLED]
    return int(counts.argmax()) if counts.any() else UNLABELLED
