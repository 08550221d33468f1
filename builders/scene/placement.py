"""Stand an object in a scene, if the ground bears it, nothing is in its way and enough shows."""

import numpy as np

from builders.scene.classes import BACKDROP, FLAT, ROAD, ObjectKind
from builders.scene.cutout import Cutout
from builders.scene.ground import Ground
from builders.scene.rules import PlacementRules
from builders.scene.scene import Scene, Thing, window
from shards.masks import Box

BASE_HEIGHT_M = 0.3
"""The part of an object below this height covers ground that it stands on or over."""
MIN_BASE_IN_VIEW = 0.6
MIN_ROWS_DRAWN = 0.92
"""A bicycle's stem can vanish when it is scaled, and leave its handlebar in the air."""
WHEELBASE = (0.4, 0.8)
"""The ground is checked at these shares of a vehicle's length from its near end."""


class Unfit(Exception):
    """An attempt at an edit has failed. The message is the reason that it is counted under."""


def box_at(ground: Ground, cutout: Cutout, column: float, foot: int) -> Box:
    """An object's size follows from where it stands."""
    height = max(round(cutout.height_m * ground.pixels_per_metre(foot)), 1)
    width = max(round(height * cutout.aspect), 1)
    left = round(column - width / 2)
    return left, foot - height, left + width, foot


def place(scene: Scene, cutout: Cutout, box: Box, rules: PlacementRules) -> tuple[Scene, Thing]:
    ground, kind = scene.ground, cutout.kind
    x0, _, x1, foot = box
    if foot >= ground.height or not 0 < (x0 + x1) / 2 < ground.width:
        raise Unfit("out of view")
    check_support(scene, kind, box, rules)
    mine = footprint(ground, kind, box, foot, rules.clearance_m)
    for other in scene.things.values():
        if overlap(mine, footprint(ground, other.kind, other.box, other.foot)):
            raise Unfit("no room")
    placed, thing = drawn_in(scene, cutout, box, rules)
    if foot - thing.box[3] > 1:
        raise Unfit("mostly hidden")
    return placed, thing


def drawn_in(scene: Scene, cutout: Cutout, box: Box, rules: PlacementRules) -> tuple[Scene, Thing]:
    """Draw the cut-out behind whatever is nearer, if enough of it shows."""
    at, (x0, y0, x1, foot) = window(box), box
    feet, whole = scene.feet[at], cutout.drawn(x1 - x0, foot - y0)
    if np.count_nonzero(whole.any(axis=1)) < MIN_ROWS_DRAWN * len(whole):
        raise Unfit("too thin to draw")
    labels = whole[max(-y0, 0) :, max(-x0, 0) :][: feet.shape[0], : feet.shape[1]]
    visible = (labels > 0) & (feet <= foot)
    if np.count_nonzero(visible) < max(rules.min_visible_fraction * np.count_nonzero(whole), 1):
        raise Unfit("mostly hidden")
    if np.count_nonzero(visible) > rules.max_area * scene.labels.size:
        raise Unfit("fills the view")
    number = max(scene.things, default=0) + 1
    thing = Thing(number, cutout.kind_name, box, 0, foot, donor=cutout.donor).seen_as(visible, at)
    return scene.painted(at, visible, labels, thing), thing


def footprint(
    ground: Ground, kind: ObjectKind, box: Box, foot: int, clearance: float = 0
) -> tuple[float, float, float, float]:
    """Return the left, near, right and far edges on the ground, in metres from the camera."""
    scale, middle = ground.pixels_per_metre(foot), ground.width / 2
    left, right = (box[0] - middle) / scale, (box[2] - middle) / scale
    near = ground.focal_length / scale
    return left - clearance, near - clearance, right + clearance, near + kind.length + clearance


def overlap(a: tuple[float, ...], b: tuple[float, ...]) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def check_support(
    scene: Scene,
    kind: ObjectKind,
    box: Box,
    rules: PlacementRules,
    min_in_view: float = MIN_BASE_IN_VIEW,
) -> None:
    """Raise `Unfit` unless the ground under the box is seen, and is of a kind that bears it."""
    ground, (x0, _, x1, foot) = scene.ground, box
    far = ground.foot_at(ground.distance(foot) + kind.length / 2)
    rise = min(foot - far, BASE_HEIGHT_M * ground.pixels_per_metre(foot))
    base = window((x0, foot - max(round(rise), 1), x1, foot + 1))
    borne = np.count_nonzero(kind.support[scene.labels[base]])
    in_view = np.count_nonzero(scene.feet[base] <= foot + 1)
    if borne < rules.min_supported * in_view:
        raise Unfit("no support")
    if in_view < min_in_view * scene.feet[base].size:
        raise Unfit("mostly hidden")
    if kind.is_vehicle:
        _check_far_wheels(scene, kind, box)


def _check_far_wheels(scene: Scene, kind: ObjectKind, box: Box) -> None:
    """The road has to go on under the whole length, as far as it can be seen."""
    ground = scene.ground
    left, near, right, _ = footprint(ground, kind, box, box[3])
    half = min(kind.width, right - left) / 2
    axis = right - half if left + right > 0 else left + half
    for share in WHEELBASE:
        distance = near + share * kind.length
        row = int(ground.foot_at(distance))
        for lateral in (axis - half / 2, axis + half / 2):
            column = int(ground.width / 2 + lateral * ground.focal_length / distance)
            if 0 <= column < ground.width and row >= 0:
                label = scene.labels[row, column]
                in_view = BACKDROP[label] and scene.feet[row, column] <= box[3]
                if in_view and not kind.support[label]:
                    raise Unfit("no support")


def strays(scene: Scene, kind: ObjectKind, column: float, foot: int, rules: PlacementRules) -> bool:
    """Say whether something parked would be out in the road, with no kerb beside it."""
    if not kind.parked:
        return False
    reach = rules.max_kerb_distance_m + kind.width / 2
    reach *= scene.ground.pixels_per_metre(foot)
    beside = slice(max(round(column - reach), 0), round(column + reach))
    row = scene.labels[foot, beside]
    return not (FLAT[row] & (row != ROAD)).any()
