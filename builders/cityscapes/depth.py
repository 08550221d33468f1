"""What is in front of what, from the row where each part of the scene meets the ground."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from builders.cityscapes.classes import CLUTTER, FIXED, POLES, SIGNS, UPRIGHT
from builders.cityscapes.ground import Ground
from builders.cityscapes.scene import Thing, window
from builders.cityscapes.things import NEIGHBOURS

FOREMOST = np.iinfo(np.int16).max
OVERHANG = 0.04
"""In picture heights."""
MIN_TALL_M = 1.6
"""The top of anything lower is so near the horizon that it tells nothing of its distance."""


def with_foot(thing: Thing, ground: Ground) -> Thing:
    """An object whose base is hidden stands where one of the usual height would."""
    if thing.standing:
        return thing
    _, top, _, bottom = thing.box
    above_camera = thing.kind.height / ground.camera_height_m - 1
    if thing.kind.height < MIN_TALL_M:
        foot = ground.horizon + (bottom - top) / (above_camera + 1)
    else:
        foot = ground.horizon + (ground.horizon - top) / above_camera
    return replace(thing, foot=max(bottom, min(round(foot), 2 * bottom - top)))


def feet_map(labels: np.ndarray, owners: np.ndarray, things: dict[int, Thing]) -> np.ndarray:
    """(H, W) int16. The ground and the sky hide nothing, and have 0."""
    rows = np.arange(1, len(labels) + 1, dtype=np.int16)[:, None]
    # A wall, hedge or trunk stands where its column of pixels ends.
    ends = np.full(labels.shape, len(labels), np.int16)
    np.copyto(ends[:-1], rows[:-1], where=labels[:-1] != labels[1:])
    for below, row in pairwise(ends[::-1]):  # several times quicker than minimum.accumulate
        np.minimum(row, below, out=row)
    feet = ends * _mask(UPRIGHT, labels)

    # A bin may overhang its base, but a row of cones does not all stand at its near end.
    clutter, reach = _mask(CLUTTER, labels), round(OVERHANG * len(labels))
    feet += cv2.dilate(ends * clutter, np.ones((1, 2 * reach + 1), np.uint8)) * clutter

    # A pole stands as one piece, and a sign stands where its pole does.
    poles = _mask(POLES, labels)
    _stand_together(feet, poles, ends)
    held = cv2.dilate(feet * poles, NEIGHBOURS)
    _stand_together(feet, _mask(SIGNS, labels), np.maximum(held, rows))

    for thing in things.values():
        at = window(thing.box)
        feet[at][owners[at] == thing.number] = thing.foot
    feet[_mask(FIXED, labels)] = FOREMOST
    return feet


def _mask(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return cv2.LUT(labels, table.view(np.uint8)).view(bool)


def _stand_together(feet: np.ndarray, mask: np.ndarray, evidence: np.ndarray) -> None:
    """Give each connected part of `mask` the greatest `evidence` within it."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    part = parts[mask]
    lowest = np.zeros(count, np.int16)
    np.maximum.at(lowest, part, evidence[mask])
    feet[mask] = lowest[part]
