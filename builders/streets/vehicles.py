"""Cars, trucks and buses, centred on the origin and facing ahead. Tint 1 is the paintwork."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from builders.streets.solids import (
    BACK,
    FRONT,
    RIGHT,
    Model,
    Paint,
    Part,
    ball,
    block,
    box,
    disc,
    mirrored,
    prism,
    wheel,
)

BODY, SILL = Paint(tint=1), Paint((150, 150, 150), 1)
GLASS, TYRE, HUB = Paint((44, 58, 70)), Paint((22, 22, 25)), Paint((150, 153, 158))
TAIL_LIGHT, HEADLIGHT, PLATE = Paint((215, 35, 30)), Paint((255, 252, 225)), Paint((235, 235, 225))

CARS = (
    # half length, half width, waist, roof, and where the cabin starts, peaks twice and ends
    (2.30, 0.90, 0.96, 1.44, (-1.65, -0.95, 0.35, 1.15)),  # saloon
    (2.05, 0.88, 0.95, 1.48, (-1.95, -1.45, 0.25, 1.05)),  # hatchback
    (2.35, 0.90, 0.96, 1.48, (-2.25, -1.80, 0.35, 1.15)),  # estate
    (2.30, 0.95, 1.10, 1.72, (-2.20, -1.80, 0.40, 1.10)),  # off-roader
    (1.75, 0.81, 0.92, 1.50, (-1.66, -1.30, 0.25, 1.00)),  # city car
    (2.45, 0.96, 1.15, 1.95, (-2.36, -2.20, 0.95, 1.70)),  # van
    (2.20, 0.92, 0.88, 1.32, (-1.75, -0.70, 0.10, 0.95)),  # coupe
)


@cache
def car(kind: int) -> Model:
    length, width, waist, roof, (tail, rear, front, nose) = CARS[kind]
    top, belt = width - 0.27, width - 0.07
    hull = [
        (width - 0.05, 0.24, 0.15 - length),
        (width, 0.55, -length),
        (belt, waist, 0.08 - length),
        (belt, waist, nose),
        (belt - 0.03, waist - 0.2, length - 0.15),
        (width, 0.5, length),
        (width - 0.05, 0.2, length - 0.1),
    ]
    eaves = (top, roof - 0.05, rear), (top, roof - 0.05, front)
    crown = [eaves[0], (top - 0.18, roof, rear + 0.2), (top - 0.18, roof, front - 0.2), eaves[1]]
    shell = list(prism([(belt, waist, tail), *eaves, (belt, waist, nose)], BODY))
    pillar = box([belt], [waist], [-0.4, -0.3]) + box([top], [roof - 0.08], [-0.4, -0.3])
    axles = (0.8 - length, length - 0.85)
    parts = [
        *_tyres(width, axles, 0.32),
        *mirrored(ball((width + 0.05, waist + 0.07, nose - 0.25), (0.11, 0.07, 0.06)), SILL),
        *prism(hull, BODY),
        *prism(crown, BODY),
        *shell,
        *(_pane(shell[face]) for face in (1, 3, 4, 5)),
        *mirrored(pillar, SILL, RIGHT),
        *_hubs(width, axles, 0.32),
        *_ends(width, length, waist - 0.24),
    ]
    return Model(("car", parts))


@cache
def truck(oncoming: bool) -> Model:
    cab = [(1.1, 0.45, 1.7), (1.05, 2.6, 1.7), (1.05, 2.6, 3.2), (1.1, 1.5, 3.6), (1.1, 0.45, 3.6)]
    windscreen = box([-0.95, 0.95], [1.6], [3.57]) + box([-0.92, 0.92], [2.4], [3.28])
    front = [
        *mirrored(box([1.2, 1.4], [1.8, 2.25], [3.1, 3.2]), TYRE),
        *mirrored(box([1.0, 1.3], [2.1, 2.2], [3.1, 3.2]), TYRE),
        *prism(cab, BODY),
        Part(windscreen, GLASS, FRONT),
        *mirrored(box([1.09], [1.6, 2.35], [2.2, 3.1]), GLASS, RIGHT),
    ]
    load = [
        *block(1.2, (0.95, 3.3), (-3.6, 1.6), Paint((225, 225, 220))),
        *mirrored(box([1.2], [1.7, 2.5], [-3.0, 1.0]), BODY, RIGHT),
        Part(box([-0.02, 0.02], [1.0, 3.25], [-3.6]), HUB, BACK),
    ]
    axles = (-2.1, 2.5)
    parts = [
        *_tyres(1.15, axles, 0.46),
        *block(1.1, (0.45, 0.97), (-3.6, 2.0), Paint((50, 50, 54))),
        *(load + front if oncoming else front + load),
        *_hubs(1.15, axles, 0.46),
        *_ends(1.1, 3.6, 0.72),
    ]
    return Model(("truck", parts))


@cache
def bus() -> Model:
    hull = [(1.27, 0.32, -5.8), (1.27, 2.85, -5.8), (1.1, 3.1, -5.5)]
    hull += [(1.1, 3.1, 5.4), (1.27, 2.85, 5.8), (1.27, 0.32, 5.8)]
    axles = (-2.9, 3.3)
    parts = [
        *_tyres(1.27, axles, 0.5),
        *mirrored(box([1.25, 1.5], [2.1, 2.55], [5.7, 5.8]), TYRE),
        *prism(hull, BODY),
        Part(box([-1.05, 1.05], [1.7, 2.65], [-5.8]), GLASS, BACK),
        Part(box([-1.15, 1.15], [1.15, 2.75], [5.8]), GLASS, FRONT),
        Part(box([-0.8, 0.8], [2.48, 2.68], [5.8]), Paint((250, 180, 40)), FRONT),
        *_hubs(1.27, axles, 0.5),
        *_ends(1.27, 5.8, 0.8),
    ]
    for z in np.arange(-5.5, 5, 1.58):
        parts += mirrored(box([1.27], [1.35, 2.55], [z, z + 1.45]), GLASS, RIGHT)
    return Model(("bus", parts))


def _pane(face: Part) -> Part:
    corners = np.asarray(face.points)
    return Part(corners + (corners.mean(0) - corners) * 0.16, GLASS, face.normal)


def _tyres(half_width: float, axles: tuple[float, float], radius: float) -> Iterator[Part]:
    for z in axles:
        yield from mirrored(wheel(half_width - 0.14, z, radius, 0.25), TYRE)


def _hubs(half_width: float, axles: tuple[float, float], radius: float) -> Iterator[Part]:
    for z in axles:
        yield from mirrored(disc((half_width, radius, z), radius, 0), TYRE, RIGHT)
        yield from mirrored(disc((half_width, radius, z), radius * 0.6, 0), HUB, RIGHT)


def _ends(half_width: float, half_length: float, lights: float) -> Iterator[Part]:
    """Yield bumpers, number plates, and lamps at the height `lights`."""
    lamp, bumper = [half_width - 0.45, half_width - 0.09], [0.1 - half_width, half_width - 0.1]
    for normal, paint, y in ((BACK, TAIL_LIGHT, lights), (FRONT, HEADLIGHT, lights - 0.14)):
        z = [(half_length - 0.06) * normal[2]]
        yield Part(box(bumper, [y - 0.3, y - 0.2], z), Paint((45, 45, 48)), normal)
        yield from mirrored(box(lamp, [y, y + 0.13], z), paint, normal)
        yield Part(box([-0.25, 0.25], [y - 0.15, y - 0.05], z), PLATE, normal)
    yield Part(box([-0.36, 0.36], [lights - 0.13, lights - 0.03], z), TYRE, FRONT)
