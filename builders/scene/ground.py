"""The ground plane gives an object's size and distance from the row where it stands."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from builders.files import File
from builders.scene.classes import ROAD, ObjectKind
from builders.scene.rules import CameraPrior
from shards.masks import Box
from shards.support.errors import InputError

CALIBRATED_ROWS = 1024
# Standard errors of the evidence for the horizon, in picture heights.
GUESS_ERROR, ROAD_END_ERROR, OBJECT_ERROR = 0.04, 0.04, 0.012
HEIGHT_SPREAD = {"car": 0.1, "person": 0.08, "cyclist": 0.1, "bus": 0.15}
"""Objects of a kind differ in height by this share. The other kinds vary too much to vote."""
BORDER = 0.02
"""An object this near the side, in picture widths, may be cut and so too low."""
ROAD_END_M = 120
BODY_LENGTH = 0.8
"""A vehicle has its full width over this share of its length."""
MIN_DROP = 0.004
"""What stands less than this share of the picture's height below the horizon is simply far."""


@dataclass(frozen=True, slots=True)
class Ground:
    """Rows, columns and the focal length are in pixels. A `foot` is the row where a thing ends."""

    width: int
    height: int
    horizon: float
    focal_length: float
    camera_height_m: float

    def pixels_per_metre(self, foot: float) -> float:
        return max(foot - self.horizon, MIN_DROP * self.height) / self.camera_height_m

    def distance(self, foot: float) -> float:
        return self.focal_length / self.pixels_per_metre(foot)

    def foot_at(self, distance: float) -> float:
        return self.horizon + self.focal_length * self.camera_height_m / distance

    def resized(self, width: int, height: int) -> "Ground":
        scale = height / self.height
        horizon, focal_length = self.horizon * scale, self.focal_length * scale
        return Ground(width, height, horizon, focal_length, self.camera_height_m)

    def bearing(self, box: Box) -> float:
        """Return the box's direction, from -0.5 at the left edge to 0.5 at the right."""
        return (box[0] + box[2]) / 2 / self.width - 0.5

    def apparent_width(self, kind: ObjectKind, bearing: float, distance: float) -> float:
        """Return how many metres wide an object that points along the road looks."""
        lateral = abs(bearing) * self.width / self.focal_length * distance
        taper = distance / (distance + BODY_LENGTH * kind.length)
        return max(kind.width, 2 * (lateral * (1 - taper) + kind.width * taper) / (1 + taper))

    def nearer(self, box: Box, ratio: float) -> Box:
        """Return the box of an object that has come along the road to 1/`ratio` of its distance."""
        x0, y0, x1, y1 = box
        middle = self.width / 2
        left, right = (round(middle + (x - middle) * ratio) for x in (x0, x1))
        top, bottom = (round(self.horizon + (y - self.horizon) * ratio) for y in (y0, y1))
        return left, top, max(right, left + 1), max(bottom, top + 1)


def calibrated_ground(file: File, width: int, height: int) -> Ground:
    try:
        camera = json.loads(file.read())
        lens, mount = camera["intrinsic"], camera["extrinsic"]
        horizon = lens["v0"] - lens["fy"] * math.tan(mount["pitch"])
        if not (0 < horizon < CALIBRATED_ROWS and lens["fy"] > 0 and mount["z"] > 0):
            raise ValueError("the camera does not look along the road")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{file} is not a Cityscapes camera file ({error}). Copy it again, or delete it."
        ) from None
    scale = height / CALIBRATED_ROWS
    return Ground(width, height, horizon * scale, lens["fy"] * scale, mount["z"])


def estimated_ground(
    labels: np.ndarray, standing: Iterable[tuple[ObjectKind, Box]], camera: CameraPrior
) -> Ground:
    """Each standing object, the road's far end and the usual camera vote for a horizon."""
    height, width = labels.shape
    usual = Ground(
        width, height, camera.horizon * height, camera.focal_length * height, camera.height_m
    )
    votes = [(usual.horizon, GUESS_ERROR * height)]
    if len(road_rows := np.flatnonzero((labels == ROAD).any(axis=1))):
        drop = usual.foot_at(ROAD_END_M) - usual.horizon
        votes.append((road_rows[0] - drop, ROAD_END_ERROR * height))
    for kind, (left, top, right, foot) in standing:
        uncut = min(left, width - right) > BORDER * width
        if uncut and (spread := HEIGHT_SPREAD.get(kind.name)):
            drop = (foot - top) * camera.height_m / kind.height
            votes.append((foot - drop, math.hypot(spread * drop, OBJECT_ERROR * height)))
    rows, errors = np.array(sorted(votes)).T
    weights = errors**-2
    median = rows[np.searchsorted(weights.cumsum(), weights.sum() / 2)]
    weights[abs(rows - median) > 2.5 * errors] = 0  # children, vans, people on steps
    return replace(usual, horizon=round(float(np.average(rows, weights=weights)), 2))
