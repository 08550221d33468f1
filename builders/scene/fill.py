"""Take an object out of its scene, and draw what it hid: backdrop, then objects and poles."""

import cv2
import numpy as np

from builders.scene.backdrop import backdrop, hull
from builders.scene.classes import FLAT, LIGHT, POLES, SIGN, STATIC
from builders.scene.objects import NEIGHBOURS
from builders.scene.scene import Scene, Thing, Window, window

BASE_WIDTH = {True: 0.9, False: 0.4}
"""The base of a vehicle, and of anything else, is this share of its visible width."""
FIXTURE_REACH = 0.03
"""A half-hidden sign or bin is looked at over this share of the picture's height."""


def without(scene: Scene, thing: Thing) -> Scene:
    """Return the scene without the thing. What it hid of other objects gets labels but no owner."""
    at, hole, fill, hidden = background(scene, thing)
    for other in hidden:
        points = whole_outline(scene, other, hidden_end(scene, other, thing))
        fill[hull(points - (at[1].start, at[0].start), fill.shape)] = other.kind.labels[-1]
    return scene.painted(at, hole, fill)


def background(scene: Scene, thing: Thing) -> tuple[Window, np.ndarray, np.ndarray, list[Thing]]:
    """Return a window, the thing's mask in it, labels with no objects, and the objects behind.

    The objects are those that the thing touches, from far to near.
    """
    at = window(thing.box, round(FIXTURE_REACH * scene.ground.height))
    hole = scene.owners[at] == thing.number
    ring = cv2.dilate(hole.view(np.uint8), NEIGHBOURS) > hole
    fill = backdrop(scene, thing, at, ring)
    behind = ring & (scene.feet[at] < thing.foot)
    _lengthen_poles(scene.labels[at], hole, behind, fill)
    _complete_fixtures(scene.labels[at], behind, fill)
    touched = [scene.things[n] for n in np.unique(scene.owners[at][behind]).tolist() if n]
    return at, hole, fill, sorted(touched, key=lambda other: other.foot)


def _lengthen_poles(
    labels: np.ndarray, hole: np.ndarray, behind: np.ndarray, fill: np.ndarray
) -> None:
    """A pole that went down behind the object now goes on, to the ground or its own lower part."""
    poles = POLES[labels] & behind
    entering = poles[:-1] & hole[1:]
    for column in np.flatnonzero(entering.any(axis=0)):
        top = int(entering[:, column].argmax())
        lower = np.flatnonzero(poles[top + 1 :, column])
        length = lower[-1] if len(lower) else FLAT[fill[top:, column]].argmax()
        fill[top : top + length + 1, column] = labels[top, column]


def _complete_fixtures(labels: np.ndarray, behind: np.ndarray, fill: np.ndarray) -> None:
    """Close the bite that the object's outline took out of a sign or a bin."""
    for label in (STATIC, LIGHT, SIGN):
        if (touching := behind & (labels == label)).any():
            _, parts = cv2.connectedComponents((labels == label).view(np.uint8))
            for part in np.unique(parts[touching]):
                fill[hull(np.argwhere(touching & (parts == part))[:, ::-1], fill.shape)] = label


def hidden_end(scene: Scene, thing: Thing, hider: Thing) -> int:
    """Return -1 or 1 if `hider` may cover the left or right end of a vehicle, and otherwise 0."""
    if thing.kind.is_vehicle and not thing.crowd and thing.area < hider.area:
        return 1 if scene.ground.bearing(hider.box) > scene.ground.bearing(thing.box) else -1
    return 0


def whole_outline(scene: Scene, thing: Thing, end: int) -> np.ndarray:
    """Return (N, 2) points whose hull takes in the thing's hidden `end` and its hidden base."""
    x0, y0, x1, _ = thing.box
    mask = scene.mask(thing, thing.box)
    points = cv2.findNonZero(mask.view(np.uint8)).reshape(-1, 2) + np.array([x0, y0])
    if end:
        points = np.concatenate([points, _other_half(scene, thing, end, points)])
    if not thing.standing:
        middle, half = (x0 + x1 - 1) / 2, (x1 - x0 - 1) / 2 * BASE_WIDTH[thing.kind.is_vehicle]
        base = [(round(middle + side * half), thing.foot - 1) for side in (-1, 1)]
        points = np.concatenate([points, base])
    return points


def _other_half(scene: Scene, vehicle: Thing, end: int, points: np.ndarray) -> np.ndarray:
    """Mirror a vehicle's pixels to where its hidden end would be."""
    ground, (x0, _, x1, _) = scene.ground, vehicle.box
    bearing, scale = ground.bearing(vehicle.box), ground.pixels_per_metre(vehicle.foot)
    width = ground.apparent_width(vehicle.kind, bearing, ground.distance(vehicle.foot)) * scale
    missing = max(round(width) - (x1 - x0), 0)
    return np.column_stack([x0 + x1 - 1 + end * missing - points[:, 0], points[:, 1]])
