"""Ray-trace one solid on a floor: perspective, an area light, soft shadows and sky occlusion.

x runs right, y away from the camera and z up. Vectors lie along the first axis: (3, ...).
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

Vector = tuple[float, float, float]

EYE: Vector = (0, -10, 9.5)
LOOK_AT: Vector = (0, -0.1, 0.3)
FOCAL_LENGTH = (1.4, 2.1)
"""The focal length is in widths and heights of the image, which is 3:2 unless stretched."""
LIGHT_RADIUS = 1.7
LIGHT_RAYS, SKY_RAYS, SUPERSAMPLING = 24, 48, 3
SKY_SHARE = 0.5
"""The sky gives this share of the light that falls on the open floor."""
SHADOW_REACH = 3.6
"""A shadow has faded out at this many half-widths of its solid."""
GAMMA = 2.2


@dataclass(frozen=True)
class Body:
    """A body is a unit sphere, cube or cylinder, scaled, turned about z and stood on the floor."""

    form: str
    x: float
    y: float
    half_width: float
    turn: float

    def enter(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return how far along each ray the solid begins, or infinity for a miss."""
        start, step = self._local(origins), self._rotated(directions, -self.turn) / self.half_width
        # Each solid is the intersection of balls over groups of axes; a ball over one is a slab.
        near, far = np.float32(0), np.float32(np.inf)
        for axes in _BALLS[self.form]:
            u, v = start[axes], step[axes]
            a, b, c = (v * v).sum(0), (u * v).sum(0), (u * u).sum(0)
            with np.errstate(invalid="ignore", divide="ignore"):
                root = np.sqrt(b * b - a * (c - 1))
                near, far = np.maximum(near, (-b - root) / a), np.minimum(far, (root - b) / a)
        return np.where(near < far, near, np.inf)

    def hidden_share(self, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return the share of each point's rays, along the last axis, that the solid blocks."""
        return np.isfinite(self.enter(points, directions)).mean(-1, dtype=np.float32)

    def normals(self, points: np.ndarray) -> np.ndarray:
        local, normals = self._local(points), np.zeros_like(points)
        for axes in _BALLS[self.form]:
            normals[axes] = local[axes] * (local[axes] ** 2).sum(0) ** 12  # rounds the edges
        return _unit(self._rotated(normals, self.turn))

    def _local(self, points: np.ndarray) -> np.ndarray:
        offsets = points - _vector((self.x, self.y, self.half_width), points)
        return self._rotated(offsets, -self.turn) / self.half_width

    @staticmethod
    def _rotated(vectors: np.ndarray, angle: float) -> np.ndarray:
        (x, y, z), cos, sin = vectors, float(np.cos(angle)), float(np.sin(angle))
        return np.stack([cos * x - sin * y, sin * x + cos * y, z])


_BALLS = {
    "sphere": [slice(0, 3)],
    "cylinder": [slice(0, 2), slice(2, 3)],
    "cube": [slice(0, 1), slice(1, 2), slice(2, 3)],
}


@dataclass(frozen=True)
class SolidLayer:
    """A layer holds (H, W) values from 0 to 1 in display gamma, and the pixel at their top left."""

    values: np.ndarray
    corner: tuple[int, int]


class StageCamera:
    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self._skies: dict[Body, np.ndarray] = {}
        forward = _unit(np.subtract(LOOK_AT, EYE))
        right = np.array([1, 0, 0])
        (fx, fy), (cx, cy) = np.multiply(FOCAL_LENGTH, size), np.divide(size, 2)
        intrinsics = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        self._projection = intrinsics @ np.stack([right, np.cross(forward, right), forward])

    def floor(self, light: Vector) -> np.ndarray:
        """Return the brightness of the empty floor."""
        points = _floor_points(self._rays((0, 0, *self.size)))
        return _lit(points, _vector((0, 0, 1), points), light) ** (1 / GAMMA)

    def solid(self, body: Body, light: Vector) -> tuple[SolidLayer, SolidLayer]:
        """Return the solid's brightness, and how much of each pixel it covers."""
        box = self._box(body, 1.5, 2)
        rays = self._rays(box, SUPERSAMPLING)
        distance = body.enter(_vector(EYE, rays), rays)
        hit = np.isfinite(distance)
        points = _vector(EYE, rays[:, hit]) + rays[:, hit] * distance[hit]
        fine = np.zeros((*hit.shape, 2), np.float32)
        fine[hit, 0], fine[hit, 1] = _lit(points, body.normals(points), light) ** (1 / GAMMA), 1
        size = box[2] - box[0], box[3] - box[1]
        shade, cover = cv2.split(cv2.resize(fine, size, interpolation=cv2.INTER_AREA))
        return SolidLayer(shade / np.maximum(cover, 1e-6), box[:2]), SolidLayer(cover, box[:2])

    def shadow(self, body: Body, light: Vector) -> SolidLayer:
        """Return by how much the solid darkens the floor."""
        box = self._box(body, SHADOW_REACH, 0)
        floor = _floor_points(self._rays(box))
        distance = np.hypot(floor[0] - body.x, floor[1] - body.y) / body.half_width
        blocked = (SHADOW_REACH - distance).clip(0, 1)
        points = np.ascontiguousarray(floor[:, blocked > 0])[..., None]
        disc = _spiral(LIGHT_RAYS) * _vector((1, 1, 0), points)
        direct = body.hidden_share(points, _vector(light, points) + LIGHT_RADIUS * disc - points)
        if body not in self._skies:  # the costliest part, and no light affects it
            self._skies[body] = body.hidden_share(points, _spiral(SKY_RAYS))
        blocked[blocked > 0] *= SKY_SHARE * self._skies[body] + (1 - SKY_SHARE) * direct
        blocked = cv2.blur(np.minimum(blocked, 0.8), (3, 3))
        return SolidLayer(1 - (1 - blocked) ** (1 / GAMMA), box[:2])

    def _box(self, body: Body, reach: float, height: float) -> tuple[int, int, int, int]:
        """Bound in pixels a block on the floor, whose measures are in the body's half-widths."""
        corners = np.array(list(product((-reach, reach), (-reach, reach), (0, height))))
        seen = (corners * body.half_width + (body.x, body.y, 0) - EYE) @ self._projection.T
        pixels = np.floor(seen[:, :2] / seen[:, 2:]).astype(int)
        return (*pixels.min(0).tolist(), *(pixels.max(0) + 1).tolist())

    def _rays(self, box: tuple[int, int, int, int], per_pixel: int = 1) -> np.ndarray:
        x0, y0, x1, y1 = np.multiply(box, per_pixel)
        y, x = (np.mgrid[y0:y1, x0:x1] + 0.5) / per_pixel
        pixels = np.stack([x, y, np.ones_like(x)])
        rays = np.einsum("ij,j...", np.linalg.inv(self._projection), pixels)
        return rays.transpose(2, 0, 1).astype(np.float32)


def _lit(points: np.ndarray, normals: np.ndarray, light: Vector) -> np.ndarray:
    """Return the linear light on a matt surface, from an inverse-square lamp and an even sky."""
    towards = _vector(light, points) - points
    facing = (normals * _unit(towards)).sum(0).clip(0)
    falloff = sum(x * x for x in light) / (towards**2).sum(0)
    return SKY_SHARE * (0.65 + 0.35 * normals[2]) + (1 - SKY_SHARE) * facing * falloff


def _floor_points(rays: np.ndarray) -> np.ndarray:
    return _vector(EYE, rays) - rays * (EYE[2] / rays[2])


def _spiral(count: int) -> np.ndarray:
    """Return (3, 1, count) cosine-weighted directions, whose x and y fill the unit disc evenly."""
    area = (np.arange(count) + 0.5) / count
    disc = np.sqrt(area) * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(count))
    return np.array([disc.real, disc.imag, np.sqrt(1 - area)], np.float32)[:, None]


def _vector(values: Vector, like: np.ndarray) -> np.ndarray:
    return np.array(values, np.float32).reshape(3, *[1] * (like.ndim - 1))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=0)
