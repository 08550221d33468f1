"""Models made of convex parts. Lengths are metres: x to the right, y up and z ahead."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shards.labels import cityscapes

Point = tuple[float, float, float]
Colour = tuple[float, float, float]

RIGHT, LEFT, UP, FRONT, BACK = (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, -1)
ALL_ROUND = (0, 0, 0)


class Paint(NamedTuple):
    colour: Colour = (255, 255, 255)
    tint: int = 0
    """The prop's tint of this number, from 1, multiplies `colour`. With 0, none does."""


class Part(NamedTuple):
    """A part is drawn as the convex hull of its points, if its normal faces the camera."""

    points: ArrayLike
    paint: Paint
    normal: ArrayLike = ALL_ROUND


class Model:
    """A model packs parts by class name, in drawing order, so that all are projected at once."""

    def __init__(self, *groups: tuple[str, Iterable[Part]]) -> None:
        classes = cityscapes().classes
        labelled = [(classes.index(name), part) for name, parts in groups for part in parts]
        parts = [part for _, part in labelled]
        points = [np.asarray(part.points, float) for part in parts]
        self.labels = np.array([label for label, _ in labelled])
        self.points = np.concatenate(points)
        self.starts = np.array([0, *accumulate(map(len, points))])
        self.normals = np.array([part.normal for part in parts], float)
        self.colours = np.array([part.paint.colour for part in parts], float)
        self.tints = np.array([part.paint.tint for part in parts])


@dataclass(frozen=True)
class Prop:
    """A prop is a model placed on the ground."""

    model: Model
    x: float = 0
    z: float = 0
    heading: float = 0
    """The heading is in radians to the right of straight ahead."""
    scale: float = 1
    tints: Sequence[Colour] = ()
    half_size: tuple[float, float] = (0, 0)
    """This is half the size of the footprint, along x and z."""
    in_crowd: bool = False


def _unit_sphere() -> np.ndarray:
    turn, tilt = np.meshgrid(np.arange(8) * np.pi / 4, np.arange(-2, 3) * np.pi / 5.5)
    return np.stack([np.cos(turn) * np.cos(tilt), np.sin(tilt), np.sin(turn) * np.cos(tilt)], -1)


_SPHERE = _unit_sphere().reshape(-1, 3)
_TURN = np.arange(16) * np.pi / 8


def ball(centre: ArrayLike, radius: ArrayLike) -> np.ndarray:
    return np.add(centre, _SPHERE * radius)


def limb(start: ArrayLike, end: ArrayLike, radius: float, end_radius: float = 0) -> np.ndarray:
    return np.concatenate([ball(start, radius), ball(end, end_radius or radius)])


def disc(centre: Point, radius: float, axis: int) -> np.ndarray:
    """Return a circle of points at right angles to `axis`."""
    ring = np.stack([np.cos(_TURN), np.sin(_TURN)], 1) * radius
    return np.insert(ring, axis, 0, axis=1) + centre


def wheel(x: float, z: float, radius: float, width: float) -> np.ndarray:
    return np.concatenate([disc((x + s * width / 2, radius, z), radius, 0) for s in (-1, 1)])


def box(xs: Sequence[float], ys: Sequence[float], zs: Sequence[float]) -> list[Point]:
    """Return the corners of a box, or of a rectangle where one axis has a single value."""
    return [(x, y, z) for x in xs for y in ys for z in zs]


def prism(profile: Sequence[Point], paint: Paint) -> Iterator[Part]:
    """Build a convex solid from its right side's (half width, y, z), from the rear over the top."""
    right = np.array(profile, float)
    left = right * (-1, 1, 1)
    yield Part(np.concatenate([left, right]), paint)
    for a, b in pairwise(range(len(right))):
        _, rise, run = right[b] - right[a]
        normal = np.array([0, run, -rise]) / np.hypot(run, rise)
        yield Part([left[a], left[b], right[a], right[b]], paint, normal)
    yield Part(right, paint, RIGHT)
    yield Part(left, paint, LEFT)


def block(half_width: float, ys: Sequence[float], zs: Sequence[float], paint: Paint) -> list[Part]:
    (low, high), (rear, front) = ys, zs
    corners = [(low, rear), (high, rear), (high, front), (low, front)]
    return list(prism([(half_width, y, z) for y, z in corners], paint))


def mirrored(points: ArrayLike, paint: Paint, normal: ArrayLike = ALL_ROUND) -> list[Part]:
    """Return a part on the right, and its twin on the left."""
    flip = np.array([-1, 1, 1])
    return [Part(points, paint, normal), Part(flip * points, paint, flip * normal)]
