"""What an object's outline touches, which tells whether it is whole and whether it stands out."""

from dataclasses import dataclass

import cv2
import numpy as np

from builders.cityscapes.classes import CLUTTER, DYNAMIC, EGO, FIXED, among
from builders.cityscapes.scene import Scene, Thing, window
from builders.cityscapes.things import NEIGHBOURS

BORDER = FIXED & ~among(EGO)
MAX_LUGGAGE_OUTLINE = 0.02
LEVEL_RATIO = 0.93
"""A neighbour this nearly as close as the object may be the one in front."""


@dataclass(frozen=True, slots=True)
class Outline:
    """Shares of the pixels just outside an object."""

    hidden: float
    """Those of something in front of it."""
    covering: float
    """Those of objects and clutter behind it."""
    merged: float
    """Those of its own class."""
    truncated: bool
    accompanied: bool
    """Whether a pram, a dog or a suitcase goes with it."""


def outline(scene: Scene, thing: Thing) -> Outline:
    ground, at = scene.ground, window(thing.box, 1)
    mask = (scene.owners[at] == thing.number).view(np.uint8)
    ring = np.divmod(np.flatnonzero(cv2.dilate(mask, NEIGHBOURS) > mask), mask.shape[1])
    labels, others = scene.labels[at][ring], scene.owners[at][ring] > 0
    x0, y0, x1, y1 = thing.box
    level = min(ground.horizon + (y1 - ground.horizon) * LEVEL_RATIO, y1 - 1)
    in_front = scene.feet[at][ring] > level
    counts, length = np.bincount(labels, minlength=256), max(len(labels), 1)
    at_edge = min(x0, y0, ground.width - x1, ground.height - y1) <= 0
    return Outline(
        hidden=np.count_nonzero(in_front) / length,
        covering=np.count_nonzero((others | CLUTTER[labels]) & ~in_front) / length,
        merged=sum(counts[label] for label in thing.kind.labels) / length,
        truncated=at_edge or bool(counts[BORDER].any()),
        accompanied=not thing.kind.is_vehicle and counts[DYNAMIC] > MAX_LUGGAGE_OUTLINE * length,
    )
