"""The picture that goes with a label map: sun, shadows, haze, clouds and grain."""

from functools import cache

import cv2
import numpy as np

from builders.streets.camera import FOCAL, FULL_SIZE, HEIGHT_METRES
from builders.streets.render import Raster, label_id
from shards.images.pixels import resize
from shards.labels import class_ids

HAZE = np.array([205, 214, 224], np.float32)
HAZE_METRES = 330
ZENITH = np.array([104, 152, 214], np.float32)
GROUND = ("road", "parking", "sidewalk", "terrain")
GRAIN = {"vegetation": 0.22, "building": 0.025, "wall": 0.08, "fence": 0.06}
NOISE_SIDE = 256


def photograph(raster: Raster, size: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Return a lit picture of the street, as (H, W, 3) uint8."""
    sunshine = random.uniform(0.15, 1)
    sun = np.array([random.uniform(-0.6, 0.6), 1, random.uniform(-0.7, 0.1)])
    labels = class_ids(raster.ids).astype(np.uint8)
    on_ground = np.isin(labels, [label_id(name) for name in GROUND])
    facing = np.where(raster.normals.any(1), raster.normals @ (sun / np.linalg.norm(sun)), 0.3)
    lit = raster.colours * (0.86 + (0.16 + 0.22 * sunshine) * facing)[:, None]
    haze = np.where(on_ground, 0, 1 - np.exp(-np.abs(raster.distances) / HAZE_METRES))
    colours = np.zeros((len(labels), 4), np.uint8)
    colours[:, :3] = np.clip(lit + (HAZE - lit) * haze[:, None], 0, 255)
    colours[0] = 0, 0, 0, 255  # the sky is black, and its share of a pixel is the fourth channel
    drawn = colours.view(np.uint32).take(raster.parts)[..., None].view(np.uint8)
    *planes, sky_share = cv2.split(cv2.resize(drawn, size, interpolation=cv2.INTER_AREA))

    parts = resize(raster.parts, size)
    grain = np.zeros(256, np.float32)
    grain[[label_id(name) for name in GRAIN]] = list(GRAIN.values())
    rows, columns = np.indices(size[::-1], np.float32)
    offset = random.uniform(0, NOISE_SIDE)
    leafy = _noise(columns * (420 / size[0]) + offset, rows * (210 / size[1]), 1)
    below = (rows[:, :1] - np.float32(raster.camera.horizon(size[1]))) * (FULL_SIZE[1] / size[1])
    distance = FOCAL[1] * HEIGHT_METRES / np.maximum(below, 8)
    across = (columns / size[0] - 0.5) * (FULL_SIZE[0] / FOCAL[0]) * distance
    wear = _noise(across * 22 + offset, np.broadcast_to(distance * 5, across.shape), 5)
    shade = _shade(raster, size, sun, sunshine)
    ground = (1 + 0.04 * wear + 0.015 * leafy + distance / 600) * shade
    light = np.where(on_ground.take(parts), ground, 1 + grain[labels].take(parts) * leafy)

    height = np.clip(-below / 450, 0, 1)
    cloud = _noise(columns * (60 / size[0]) + offset, rows * (110 / size[1]) + offset, 5)
    blue = np.clip(sunshine * 1.1 - 0.3 * cloud, 0, 1) * (0.25 + 0.75 * height)
    share = sky_share * np.float32(1 / 255)
    balance = random.uniform(0.96, 1.04, 3) * random.uniform(0.92, 1.08)
    channels = [
        cv2.convertScaleAbs(plane * light + share * (pale + (deep - pale) * blue), alpha=gain)
        for plane, pale, deep, gain in zip(planes, HAZE + 22, ZENITH, balance, strict=True)
    ]
    return cv2.merge(channels)


def _shade(raster: Raster, size: tuple[int, int], sun: np.ndarray, sunshine: float) -> np.ndarray:
    """Return how much light reaches the ground, given cast shadows and the dark under things."""
    cast, under = np.zeros((2, *size[::-1]), np.uint8)
    for points in raster.outlines:
        low = points[points[:, 1] < 0.7] * (1, 0, 1)
        high = points[points[:, 1] > 3]
        body = high if len(high) > 0.7 * len(points) else points  # a crown, without its trunk
        for shadow, flat in ((cast, body - body[:, 1:2] * sun), (under, low)):
            pixels = raster.camera.project(flat[:: 1 + len(flat) // 200], size)
            cv2.fillConvexPoly(shadow, cv2.convexHull(np.rint(pixels).astype(np.int32)), 255)
    dark = cv2.addWeighted(cast, 0.36 * sunshine, under, 0.4, 0)
    return 1 - cv2.GaussianBlur(dark, (0, 0), size[0] / 450) * np.float32(1 / 255)


def _noise(x: np.ndarray, y: np.ndarray, octaves: int) -> np.ndarray:
    xs, ys = (np.ascontiguousarray(axis, np.float32) for axis in (x, y))
    return cv2.remap(_tile(octaves), xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


@cache
def _tile(octaves: int) -> np.ndarray:
    """Return a tile of noise of unit variance, in which each coarser octave is stronger."""
    random, shape = np.random.default_rng(0), (NOISE_SIDE, NOISE_SIDE)
    tile = np.zeros(shape, np.float32)
    for octave in range(octaves):
        coarse = random.normal(size=(NOISE_SIDE >> octave,) * 2).astype(np.float32)
        tile += cv2.resize(coarse, shape, interpolation=cv2.INTER_CUBIC) * 1.5**octave
    return tile / tile.std()
