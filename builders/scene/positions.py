"""Find where a user's edit can stand an object, and choose the cut-out that suits the place.

These rules are looser than a builder's, which can afford to throw most attempts away.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from builders.scene.classes import FLAT, ObjectKind
from builders.scene.cutout import Cutout, width_error
from builders.scene.ground import Ground
from builders.scene.library import Library
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.placement import (
    Unfit,
    box_at,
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
MIN_BASE_IN_VIEW = 0.15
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

# A cut-out's cost adds up these terms, each for one unit of the fault that its docstring names.
FLAW_COST, SIZE_COST, USUAL_SIZE = 40, 8, 1.15
"""The faults are its hidden share, and the ratio to its kind's height beyond `USUAL_SIZE`."""
TURN_COST, WIDTH_COST = 18, 1.2
"""The faults are the change of bearing, and the `width_error` at the new place."""
MIRROR_COST = 3
"""A mirrored vehicle has mirrored lettering, and probably drives on the wrong side."""
ENLARGEMENT_COST, SHARPNESS_COST = 9, 8
"""The faults are the log of the enlargement, and the sharpness that it lacks."""
LIGHT_COSTS = np.array([3, 8, 8, 0.08, 2])
"""The faults are the differences in each measure of the light."""
TEMPERATURE = 0.35
"""Gumbel noise of this scale is taken from the costs, to vary the choice."""


def stand(
    scene: Scene, cutout: Cutout, box: Box, kind: ObjectKind, rules: PlacementRules
) -> tuple[Scene, Thing]:
    """Draw the cut-out in, if `kind`'s surfaces bear it and no other object is in its way."""
    ground = scene.ground
    if not (ground.horizon < box[3] < ground.height and box[0] < ground.width and box[2] > 0):
        raise Unfit("out of view")
    mine = np.add(
        _body(ground, kind, box, box[3]), np.array([-1, -1, 1, 1]) * rules.clearance_m
    ).tolist()
    for other in scene.things.values():
        if not other.crowd and overlap(mine, _body(ground, other.kind, other.box, other.foot)):
            raise Unfit("no room", other.instance)
    check_support(scene, kind, box, rules, MIN_BASE_IN_VIEW)
    return drawn_in(scene, cutout, box, rules)


def _body(ground: Ground, kind: ObjectKind, box: Box, foot: int) -> tuple[float, ...]:
    """Return the core of a footprint, leaving out the side that perspective adds to the box."""
    left, near, right, far = footprint(ground, kind, box, foot)
    width = right - left
    along = ground.apparent_width(kind, ground.bearing(box), near)
    if kind.drives and width < 1.25 * along:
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


def ground_under(ground: Ground, kind: ObjectKind, box: Box) -> Ground:
    """Shift the horizon if it gives an object an impossible height, as it does on a hill."""
    height, foot = box[3] - box[1], box[3]
    low, high = (kind.height * share for share in POSSIBLE_HEIGHTS[kind.is_vehicle])
    height_m = np.clip(
        height * ground.camera_height_m / max(foot - ground.horizon, 1e-3), low, high
    )
    return replace(ground, horizon=float(foot - height * ground.camera_height_m / height_m))


def along_road(ground: Ground, kind: ObjectKind, box: Box, ratio: float) -> Iterator[Box]:
    """Yield the box at 1/`ratio` of its distance: straight ahead first, and then to each side."""
    x0, y0, x1, y1 = ground.nearer(box, ratio)
    inwards = -np.sign(ground.bearing(box)) * ground.pixels_per_metre(y1)
    for metres in SIDESTEPS_M[kind.is_vehicle]:
        step = round(metres * inwards)
        yield x0 + step, y0, x1 + step, y1


def moved_to(ground: Ground, box: Box, column: float, foot: int) -> Box:
    """Return the box of the same object, when it stands at another point."""
    x0, y0, x1, y1 = box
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


def suited_cutouts(
    library: Library,
    allowed: np.ndarray,
    kind: ObjectKind,
    point: tuple[float, int],
    scene: Scene,
    photo: LabelledPhoto | None,
    random: np.random.Generator,
) -> Iterator[tuple[float, Cutout, Box]]:
    """Yield the `allowed` library objects with their costs and boxes at a point, the best first.

    An object suits a place if it is whole and sharp, needs no enlarging, and was seen from the same
    side in the same light.
    """
    indices, ground, (column, foot) = np.flatnonzero(allowed), scene.ground, point
    rows, bearing = library.objects[indices], column / ground.width - 0.5
    height = kind.height * ground.pixels_per_metre(foot)
    costs = FLAW_COST * rows["flaw"] + SIZE_COST * np.maximum(rows["size_error"] - USUAL_SIZE, 0)
    mirrored = np.zeros(len(rows), bool)
    if kind.name != "person":
        turn, mirrored_turn = abs(rows["bearing"] - bearing), abs(rows["bearing"] + bearing)
        mirrored = TURN_COST * mirrored_turn + MIRROR_COST < TURN_COST * turn
        costs += np.where(mirrored, TURN_COST * mirrored_turn + MIRROR_COST, TURN_COST * turn)
        costs += WIDTH_COST * width_error(
            ground, kind, rows["aspect"], bearing, ground.distance(foot)
        )
    if photo:
        box = round(column - height / 2), round(foot - height), round(column + height / 2), foot
        box = photo.box_of(box, scene)
        height = box[3] - box[1]
        costs += abs(rows["light"] - photo.light(box)) @ LIGHT_COSTS
        costs += SHARPNESS_COST * (rows["sharpness"].max() - rows["sharpness"])
    costs += ENLARGEMENT_COST * np.maximum(np.log(height / rows["height"]), 0)
    for rank in np.argsort(costs - TEMPERATURE * random.gumbel(size=len(costs)), kind="stable"):
        cutout = library.cutout(indices[rank])
        if mirrored[rank]:
            cutout = cutout.mirrored()
        yield float(costs[rank]), cutout, box_at(ground, cutout, column, foot)
