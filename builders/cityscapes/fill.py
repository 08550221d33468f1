"""Take an object out of its scene, and continue the street through the hole.

Each hole pixel takes the class that is nearest among the backdrop around it. Nearness follows
perspective: kerbs, verges and the feet of walls run towards the vanishing point, so below the
horizon a step along such a ray counts for little. Above it, edges tend to be upright.
"""

import cv2
import numpy as np

from builders.cityscapes.classes import BACKDROP, FLAT, POLES, ROAD
from builders.cityscapes.ground import Ground
from builders.cityscapes.scene import Scene, Thing, window
from builders.cityscapes.things import NEIGHBOURS

REACH = 0.5
"""How far around the hole the backdrop is sought, in object heights."""
MAX_DONORS, MAX_GRID_POINTS = 200, 700
ALONG_RAY, ALONG_UPRIGHT = 0.2, 0.7
"""What a step counts for, against one across."""


def without(scene: Scene, thing: Thing) -> Scene:
    at = window(thing.box, 2 + round(REACH * (thing.box[3] - thing.box[1])))
    labels = scene.labels[at]
    known = BACKDROP[labels].view(np.uint8)
    rows, columns = np.nonzero(known > cv2.erode(known, NEIGHBOURS))
    step = 1 + len(rows) // MAX_DONORS
    rows, columns = rows[::step], columns[::step]
    donors = columns + at[1].start + 0.5, rows + at[0].start + 0.5
    inner = window(thing.box)
    hole = scene.owners[inner] == thing.number
    if len(rows):
        fill = _vote(scene.ground, thing, *donors, labels[rows, columns])
    else:
        fill = np.full(hole.shape, ROAD, np.uint8)
    _lengthen_poles(scene, thing, hole, fill)
    return scene.painted(inner, hole, fill)


def _vote(
    ground: Ground, thing: Thing, xs: np.ndarray, ys: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    x0, y0, x1, y1 = thing.box
    width, height = x1 - x0, y1 - y0
    step = max(1.0, (width * height / MAX_GRID_POINTS) ** 0.5)
    across, down = max(round(width / step), 1), max(round(height / step), 1)
    x = x0 + (np.arange(across) + 0.5) * width / across
    y = y0 + (np.arange(down) + 0.5) * height / down
    x, y = (axis.reshape(-1, 1).astype(np.float32) for axis in np.meshgrid(x, y))
    dx, dy = xs.astype(np.float32) - x, ys.astype(np.float32) - y
    rx, ry = x - ground.width / 2, y - ground.horizon
    below = ry > 0
    length = np.hypot(rx, ry) + 1e-3
    ux, uy = np.where(below, rx / length, 0), np.where(below, ry / length, 1)
    along = (dx * ux + dy * uy) * np.where(below, ALONG_RAY, ALONG_UPRIGHT).astype(np.float32)
    aside = dx * uy - dy * ux
    weights = 1 / (along * along + aside * aside + 1)
    weights *= weights
    weights *= weights
    present = np.unique(classes)
    scores = np.stack([weights[:, classes == c].sum(axis=1) for c in present])
    scores[FLAT[present]] *= np.where(below[:, 0], 1, 1e-3)
    scores /= scores.sum(axis=0)
    full = [cv2.resize(s.reshape(down, across), (width, height)) for s in scores]
    return present[np.argmax(full, axis=0)]


def _lengthen_poles(scene: Scene, thing: Thing, hole: np.ndarray, fill: np.ndarray) -> None:
    """A pole that went down behind the object now goes on to the ground."""
    x0, y0, _, _ = thing.box
    tops = hole.argmax(axis=0)
    above = scene.labels[np.maximum(y0 + tops - 1, 0), x0 + np.arange(len(tops))]
    for column in np.flatnonzero(POLES[above] & hole.any(axis=0)):
        pixels = fill[tops[column] :, column]
        pixels[: FLAT[pixels].argmax() + 1] = above[column]
