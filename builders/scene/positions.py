"""Find where a user's edit can stand an object.

These rules are looser than a builder's, which can afford to throw most attempts away.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from builders.scene.classes import FLAT, ObjectKind
from builders.scene.cutout import Cutout
from builders.scene.ground import Ground
from builders.scene.placement import (
    Unfit,
    check_support,
    drawn_in,
    footprint,
    overlap,
    strays,
)
from builders.scene.rules import PlacementRules
from builders.scene.scene import Scene, Thing, crop, nonempty, shifted
from shards.masks import Box

ASKED = PlacementRules(min_supported=0.75, min_visible_fraction=0.5, max_area=0.6, clearance_m=0)
"""These rules hold at a place that the user chose."""
FOUND = PlacementRules(
    min_visible_fraction=0.9, min_distance_m=8, max_distance_m=26, clearance_m=0.6
)
"""These rules hold at a place that the engine finds."""
PROVEN = PlacementRules(min_visible_fraction=0.05, max_area=1)
"""These rules hold where an object of the same kind has just stood."""
PLAIN_VIEW = 0.7
"""An object is in plain view if this share of it shows."""
MIN_BASE_IN_VIEW = 0.15
"""This share of the ground under an object has to be seen, to tell whether it bears it."""
CROSSWISE = 1.25
"""A vehicle this many times as wide as one that points along the road stands across it."""
MIN_SURFACE_SHARE = 0.25
"""A vehicle stands on each surface that makes up this share of the ground seen under it."""
POSSIBLE_HEIGHTS = {True: (0.75, 1.7), False: (0.6, 1.25)}
"""A vehicle, and anything else, is within these multiples of its kind's usual height."""
SNUGNESS = 0.75
"""Footprints are guessed from boxes, so only this share of each has to be free."""
SIDESTEPS_M = {
    True: (0, 0.5, 1, 1.5, 2, 2.5, -0.5, -1),
    False: (0, 0.4, -0.4, 0.8, -0.8, 1.2, -1.2),
}
"""A pulled or pushed vehicle, and anything else, may step this far towards the road's middle."""
DRAWS = 400
"""So many random points of the ground are considered for an added object."""


@dataclass(frozen=True, slots=True)
class Placing:
    """A cut-out has been drawn into the maps, as `thing` of `scene`."""

    cutout: Cutout
    box: Box
    scene: Scene
    thing: Thing


def stand(
    scene: Scene, cutout: Cutout, box: Box, kind: ObjectKind, rules: PlacementRules
) -> Placing:
    """Draw the cut-out in, if `kind`'s surfaces bear it and no other object is in its way."""
    ground, gap = scene.ground, rules.clearance_m
    if not (ground.horizon < box[3] < ground.height and box[0] < ground.width and box[2] > 0):
        raise Unfit("out of view")
    left, near, right, far = _body(ground, kind, box, box[3])
    mine = left - gap, near - gap, right + gap, far + gap
    for other in scene.things.values():
        if not other.crowd and overlap(mine, _body(ground, other.kind, other.box, other.foot)):
            raise Unfit("no room", other.instance)
    check_support(scene, kind, box, rules, MIN_BASE_IN_VIEW)
    return Placing(cutout, box, *drawn_in(scene, cutout, box, rules))


def first_fit(
    scene: Scene,
    tries: Iterable[tuple[Cutout, Box]],
    kind: ObjectKind,
    check: Callable[[Placing], None] | None = None,
) -> Placing:
    """Return the first try that fits in plain view, or else the first that fits at all.

    `check` may raise `Unfit` too. If no try fits, the reason is that of the very first.
    """
    failures, half_hidden = [], []
    for cutout, box in tries:
        try:
            placing = stand(scene, cutout, box, kind, ASKED)
            if check:
                check(placing)
        except Unfit as failure:
            failures.append(failure.args)
            continue
        whole = np.mean(cutout.labels > 0) * (box[2] - box[0]) * (box[3] - box[1])
        if placing.thing.area >= PLAIN_VIEW * whole:
            return placing
        half_hidden.append(placing)
    if not half_hidden:
        raise Unfit(*failures[0])
    return half_hidden[0]


def _body(ground: Ground, kind: ObjectKind, box: Box, foot: int) -> tuple[float, ...]:
    """Return the core of a footprint, leaving out the side that perspective adds to the box."""
    left, near, right, far = footprint(ground, kind, box, foot)
    width = right - left
    along = ground.apparent_width(kind, ground.bearing(box), near)
    if kind.drives and width < CROSSWISE * along:
        width = min(width, kind.width)
    else:
        far = near + kind.width
    middle = right - width / 2 if left + right > 0 else left + width / 2
    half = SNUGNESS * width / 2
    return middle - half, near, middle + half, near + SNUGNESS * (far - near)


def with_surfaces(kind: ObjectKind, scene: Scene, thing: Thing | None = None) -> ObjectKind:
    """Let people and bicycles stand on any ground, and a vehicle also on that under `thing`."""
    surfaces = set(kind.surfaces if kind.is_vehicle else np.flatnonzero(FLAT).tolist())
    if thing and thing.kind.is_vehicle:
        x0, y0, x1, y1 = thing.box
        under = crop(scene.labels, (x0, y1 - (y1 - y0) // 5, x1, y1 + 2))
        counts = np.bincount(under.ravel(), minlength=len(FLAT)) * FLAT
        surfaces.update(np.flatnonzero(counts > MIN_SURFACE_SHARE * counts.sum()).tolist())
    return replace(kind, surfaces=dict.fromkeys(sorted(surfaces), 1.0))


def _ground_under(ground: Ground, kind: ObjectKind, box: Box) -> Ground:
    """Shift the horizon if it gives an object an impossible height, as it does on a hill."""
    height, foot = box[3] - box[1], box[3]
    low, high = (kind.height * share for share in POSSIBLE_HEIGHTS[kind.is_vehicle])
    height_m = np.clip(
        height * ground.camera_height_m / max(foot - ground.horizon, 1e-3), low, high
    )
    return replace(ground, horizon=float(foot - height * ground.camera_height_m / height_m))


def along_road(ground: Ground, kind: ObjectKind, box: Box, ratio: float) -> Iterator[Box]:
    """Yield the box at 1/`ratio` of its distance: straight ahead first, and then to each side."""
    ground = _ground_under(ground, kind, box)
    x0, y0, x1, y1 = ground.nearer(box, ratio)
    inwards = -np.sign(ground.bearing(box)) * ground.pixels_per_metre(y1)
    for metres in SIDESTEPS_M[kind.is_vehicle]:
        step = round(metres * inwards)
        yield x0 + step, y0, x1 + step, y1


def moved_to(ground: Ground, kind: ObjectKind, box: Box, column: float, foot: int) -> Box:
    """Return the box of the same object, when it stands at another point."""
    ground, (x0, y0, x1, y1) = _ground_under(ground, kind, box), box
    height = round((y1 - y0) * ground.pixels_per_metre(foot) / ground.pixels_per_metre(y1))
    return as_tall(shifted(box, round(column - (x0 + x1) / 2), foot - y1), max(height, 1))


def as_tall(box: Box, height: int) -> Box:
    """Scale a box to a height, about the middle of its lower edge."""
    x0, y0, x1, y1 = box
    half = (x1 - x0) * height / (y1 - y0) / 2
    return nonempty((round((x0 + x1) / 2 - half), y1 - height, round((x0 + x1) / 2 + half), y1))


def free_points(
    scene: Scene, kind: ObjectKind, random: np.random.Generator
) -> Iterator[tuple[float, int]]:
    """Yield random columns and rows of the ground where an object of this kind belongs."""
    ground, near, far = scene.ground, FOUND.min_distance_m, FOUND.max_distance_m
    size = max(kind.height / 2, 1)  # a bus needs more distance than a car to fit in the picture
    for across, along, chance in random.random((DRAWS, 3)).tolist():
        column = (0.05 + 0.9 * across) * ground.width
        foot = round(ground.foot_at(size * near * (far / near) ** along))
        surface = int(scene.labels[foot, int(column)]) if 0 <= foot < ground.height else 0
        if chance < kind.surfaces.get(surface, 0) and not strays(scene, kind, column, foot, FOUND):
            yield column, foot
