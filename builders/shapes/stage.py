"""Compose scenes from solids and shadows that are each traced once."""

from functools import cache
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from builders.shapes.grammar import PLACES, Scene, Solid
from builders.shapes.tracer import Body, SolidLayer, StageCamera, Vector
from shards.support.settings import Size

GRID_STEP = 2.5
RADII = {"small": 0.38, "large": 0.7}
FORMS = {"circle": ("sphere", 1), "rectangle": ("cube", 0.82), "triangle": ("cylinder", 0.9)}
"""Each word stands for a solid, with this half-width in radii."""
PAINTS = {
    "gray": (105, 105, 105),
    "red": (190, 45, 45),
    "blue": (50, 85, 220),
    "green": (40, 130, 35),
    "brown": (145, 90, 35),
    "purple": (145, 50, 205),
    "cyan": (50, 210, 210),
    "yellow": (240, 220, 60),
}
FLOOR_GREY = 165
LIGHTS: tuple[Vector, ...] = ((5, -4, 10), (6.2, -2.8, 10), (3.6, -5, 10.5), (5.8, -5.2, 9.2))
CUBE_TURNS = (0.5, 0.15, 0.85, 1.2)
"""Turns are in radians. Without jitter, only the first light and the first turn are used."""


class Jitter(NamedTuple):
    shift: float
    """A solid moves at most this far along each axis, in widths of the image."""
    exposure: float
    """The brightness changes by at most this fraction."""


class Shot(NamedTuple):
    pixels: np.ndarray
    subject: np.ndarray
    """This (H, W) bool mask marks the visible pixels of the solid that was asked about."""


class Sprite(NamedTuple):
    image: Image.Image
    corner: tuple[int, int]

    def at(self, shift: tuple[int, int]) -> tuple[int, int]:
        return self.corner[0] + shift[0], self.corner[1] + shift[1]


def shoot(
    scene: Scene, subject: Solid | None, size: Size, jitter: Jitter | None, random: Random
) -> Shot:
    light = random.choice(LIGHTS) if jitter else LIGHTS[0]
    reach = round(jitter.shift * size[0]) if jitter else 0
    canvas, visible = _floor(size, light).copy(), Image.new("L", size)
    placed = []
    for solid in sorted(scene, key=lambda solid: PLACES.index(solid.place)):  # far to near
        body = _body(solid, random.choice(CUBE_TURNS) if jitter else CUBE_TURNS[0])
        shift = random.randint(-reach, reach), random.randint(-reach, reach)
        shadow = _shadow(size, body, light)
        canvas.paste(0, shadow.at(shift), shadow.image)
        placed.append((solid, _painted(size, body, light, solid.colour), shift))
    for solid, sprite, shift in placed:
        canvas.paste(sprite.image, sprite.at(shift), sprite.image)
        visible.paste(255 * (solid == subject), sprite.at(shift), sprite.image)
    pixels = np.asarray(canvas)
    if jitter:
        pixels = cv2.convertScaleAbs(pixels, alpha=1 + random.uniform(-1, 1) * jitter.exposure)
    return Shot(pixels, np.asarray(visible) > 127)


def _body(solid: Solid, turn: float) -> Body:
    row, column = divmod(PLACES.index(solid.place), 3)
    form, scale = FORMS[solid.shape]
    x, y = (column - 1) * GRID_STEP, (1 - row) * GRID_STEP
    return Body(form, x, y, RADII[solid.size] * scale, turn if form == "cube" else 0)


_camera = cache(StageCamera)


@cache
def _floor(size: Size, light: Vector) -> Image.Image:
    return _image(_camera(size).floor(light) * FLOOR_GREY).convert("RGB")


@cache
def _shadow(size: Size, body: Body, light: Vector) -> Sprite:
    layer = _camera(size).shadow(body, light)
    return Sprite(_image(layer.values * 255), layer.corner)


@cache
def _painted(size: Size, body: Body, light: Vector, colour: str) -> Sprite:
    shade, cover = _traced(size, body, light)
    rgba = np.dstack([shade.values[..., None] * PAINTS[colour], cover.values * 255])
    return Sprite(_image(rgba), cover.corner)


@cache
def _traced(size: Size, body: Body, light: Vector) -> tuple[SolidLayer, SolidLayer]:
    return _camera(size).solid(body, light)


def _image(values: np.ndarray) -> Image.Image:
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
