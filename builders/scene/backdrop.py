"""Continue the road, kerbs, buildings, trees and sky through the hole that an object leaves.

A class that meets the hole at several places claims what lies between them, so an edge that goes
in at one side and comes out at the other is straight. Where no class claims a pixel, or several
do, the nearest wins. Nearness follows perspective: kerbs and the feet of walls run towards the
vanishing point, so below the horizon a step along such a ray counts for little.
"""

import cv2
import numpy as np

from builders.scene.classes import BACKDROP, BUILDING, FLAT, ROAD, SKY, VEGETATION, among
from builders.scene.ground import Ground
from builders.scene.objects import NEIGHBOURS
from builders.scene.scene import Scene, Thing, Window, window

TALL = among(BUILDING, VEGETATION, SKY)
"""These classes claim pixels as one, because the edges between them are not straight."""
REACH = 0.5
"""The backdrop is sought this many object heights around the hole."""
MAX_DONORS, MAX_GRID_POINTS = 200, 800
ALONG_RAY, ALONG_UPRIGHT = 0.25, 0.7
"""A step along a ray or an upright counts for this much of a step across it."""
CLAIM = 2**15
"""A claim outweighs any nearness."""
ROAD_END_M = 90
"""A road that runs on behind the object is taken to end at this distance."""


def backdrop(scene: Scene, thing: Thing, at: Window, ring: np.ndarray) -> np.ndarray:
    """Return backdrop labels for the window `at`, in which `ring` surrounds the object."""
    points, classes = _donors(scene, thing)
    if not len(classes):
        return np.full(ring.shape, ROAD, np.uint8)
    present = np.unique(classes)
    scores = _nearness(scene.ground, at, ring.shape, points, classes == present[:, None], present)

    corner = np.array([at[1].start, at[0].start])
    around, touching = np.argwhere(ring)[:, ::-1], scene.labels[at][ring]
    road_end = _road_end(scene, thing)
    for score, label in zip(scores, present, strict=True):
        groups = [around[TALL[touching] if TALL[label] else touching == label]]
        if road_end and label == ROAD:
            groups = [np.concatenate([groups[0], [road_end - corner]])]
        elif road_end and not TALL[label]:  # the two sides of a street do not join across it
            on_left = groups[0][:, 0] < road_end[0] - corner[0]
            groups = [groups[0][on_left], groups[0][~on_left]]
        for group in groups:
            if len(group) > 1:
                score[hull(group, ring.shape)] |= CLAIM
    return present[np.argmax(scores, axis=0)]


def hull(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the mask of the convex hull of (N, 2) columns and rows."""
    mask = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(points.astype(np.int32, order="C")), (1,))
    return mask.view(bool)


def _donors(scene: Scene, thing: Thing) -> tuple[np.ndarray, np.ndarray]:
    """Return the backdrop pixels that border the object or any other occluder near it."""
    at = window(thing.box, 2 + round(REACH * (thing.box[3] - thing.box[1])))
    labels = scene.labels[at]
    known = cv2.LUT(labels, BACKDROP.view(np.uint8))
    rows, columns = np.nonzero(known > cv2.erode(known, NEIGHBOURS))
    step = 1 + len(rows) // MAX_DONORS
    rows, columns = rows[::step], columns[::step]
    return np.array([columns + at[1].start, rows + at[0].start]) + 0.5, labels[rows, columns]


def _road_end(scene: Scene, thing: Thing) -> tuple[int, int] | None:
    """Return the road's far end, if the object hides it and the road narrows from both sides."""
    ground, (x0, y0, x1, y1) = scene.ground, thing.box
    end, step = round(ground.foot_at(ROAD_END_M)), max((x1 - x0) // 3, 2)
    if not (step < x0 < ground.width / 2 < x1 < ground.width - step - 1 and y0 < end < y1):
        return None
    road = scene.labels[:, [x0 - 1, x1, x0 - 1 - step, x1 + step]] == ROAD
    tops = road.argmax(axis=0)
    narrows = road.any(axis=0).all() and (tops[2:] > tops[:2] + 1).all()
    return (ground.width // 2, end) if narrows else None


def _nearness(
    ground: Ground,
    at: Window,
    shape: tuple[int, ...],
    points: np.ndarray,
    members: np.ndarray,
    present: np.ndarray,
) -> list[np.ndarray]:
    """Score each class's nearness from 0 to `CLAIM`. It is smooth, so a coarse grid is enough."""
    height, width = shape
    step = max(1.0, (width * height / MAX_GRID_POINTS) ** 0.5)
    across, down = max(round(width / step), 1), max(round(height / step), 1)
    x, y = np.meshgrid(
        at[1].start + (np.arange(across) + 0.5) * width / across,
        at[0].start + (np.arange(down) + 0.5) * height / down,
    )
    x, y = (axis.ravel().astype(np.float32) for axis in (x, y))
    dx, dy = (
        axis.astype(np.float32)[:, None] - own for axis, own in zip(points, (x, y), strict=True)
    )
    ray_x, ray_y = x - ground.width / 2, y - ground.horizon
    below, length = ray_y > 0, np.sqrt(ray_x * ray_x + ray_y * ray_y + 1e-6)
    ray_x, ray_y = np.where(below, ray_x / length, 0), np.where(below, ray_y / length, 1)
    along = (dx * ray_x + dy * ray_y) * np.where(below, ALONG_RAY, ALONG_UPRIGHT).astype(np.float32)
    weights = 1 / (np.square(along) + np.square(dx * ray_y - dy * ray_x) + 1)
    weights = np.square(np.square(weights))
    scores = np.stack([weights[member].sum(axis=0) for member in members])
    scores[FLAT[present]] *= np.where(below, 1, 1e-3)
    # Whole numbers scale to the same result on every processor, as a frozen benchmark must.
    grids = (scores / scores.sum(axis=0) * (CLAIM - 1)).astype(np.uint16).reshape(-1, down, across)
    return [cv2.resize(g, (width, height), interpolation=cv2.INTER_LINEAR_EXACT) for g in grids]
