"""People and two-wheelers, facing ahead. The tints are top, trousers, skin, hair and frame."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from builders.streets.solids import (
    RIGHT,
    Model,
    Paint,
    Part,
    Point,
    ball,
    disc,
    limb,
    mirrored,
    wheel,
)
from builders.streets.vehicles import TYRE

TOP, TROUSERS, SKIN, HAIR, FRAME = (Paint(tint=tint) for tint in range(1, 6))
SLEEVE, SPOKES = Paint((205, 205, 205), 1), Paint((105, 106, 108))

POSES = 16


@cache
def person(pose: int) -> Model:
    """Model a person in a pose from standing to a full stride, some with a coat or a bag."""
    stride = 0.38 * (pose // 2) / (POSES // 2 - 1) * (-1) ** pose
    parts: list[Part] = []
    for side in (-1, 1):
        step = stride * side
        knee = (0.1 * side, 0.5, step * 0.55 + 0.05)
        foot = (0.11 * side, 0.06 + max(0, -step) * 0.2, step)
        parts += _leg((0.09 * side, 0.92, 0), knee, foot)
    if pose % 5 == 0:
        parts.append(Part(limb((0, 1.2, 0), (0, 0.78, 0), 0.17, 0.21), TOP))
    if pose % 3 == 0:
        parts.append(Part(ball((0, 1.22, -0.19), (0.16, 0.22, 0.12)), FRAME))
    parts += _trunk((0, 0.97, 0), (0, 1.38, 0.02))
    for side in (-1, 1):
        swing = -stride * side
        elbow, hand = (0.25 * side, 1.12, swing * 0.4), (0.26 * side, 0.86, swing * 0.75 + 0.06)
        parts += _arm((0.19 * side, 1.41, 0.02), elbow, hand)
    return Model(("person", parts))


@cache
def two_wheeler(motor: bool, ridden: bool) -> Model:
    machine = ("motorcycle", _motorcycle()) if motor else ("bicycle", _bicycle())
    return Model(machine, ("rider", _rider(0.92 if motor else 1.02) if ridden else ()))


def _bicycle() -> Iterator[Part]:
    rear, front, crank = (0, 0.35, -0.54), (0, 0.35, 0.56), (0, 0.3, -0.08)
    saddle, stem = (0, 0.93, -0.25), (0, 1.02, 0.36)
    for hub in (rear, front):
        yield Part(wheel(0, hub[2], 0.35, 0.08), TYRE)
        yield from mirrored(disc(hub, 0.29, 0), SPOKES, RIGHT)
    for ends in ((rear, crank), (rear, saddle), (crank, saddle), (crank, stem), (stem, front)):
        yield Part(limb(*ends, 0.035), FRAME)
    yield Part(limb((0, 0.8, -0.21), (0, 0.88, 0.38), 0.035), FRAME)
    yield Part(ball(saddle, (0.1, 0.05, 0.15)), TYRE)
    yield Part(limb((-0.28, 1.03, 0.34), (0.28, 1.03, 0.34), 0.03), TYRE)


def _motorcycle() -> Iterator[Part]:
    for z in (-0.7, 0.72):
        yield Part(wheel(0, z, 0.31, 0.16), TYRE)
        yield from mirrored(disc((0, 0.31, z), 0.18, 0), SPOKES, RIGHT)
    yield Part(ball((0, 0.45, 0), (0.24, 0.25, 0.45)), SPOKES)
    yield Part(limb((0, 0.35, 0.72), (0, 1.0, 0.42), 0.07, 0.14), FRAME)
    yield Part(limb((0, 0.76, -0.8), (0, 0.72, 0.2), 0.12, 0.22), FRAME)
    yield Part(limb((-0.34, 1.05, 0.36), (0.34, 1.05, 0.36), 0.035), TYRE)


def _rider(seat: float) -> Iterator[Part]:
    for side, pedal in ((-1, 0.24), (1, 0.46)):
        knee = (0.16 * side, pedal + 0.4, pedal * 0.4 - 0.02)
        yield from _leg((0.1 * side, seat, -0.24), knee, (0.13 * side, pedal, -0.06))
    yield from _trunk((0, seat + 0.06, -0.24), (0, seat + 0.44, -0.04))
    for side in (-1, 1):
        elbow = (0.26 * side, seat + 0.22, 0.1)
        yield from _arm((0.19 * side, seat + 0.45, -0.04), elbow, (0.26 * side, 1.06, 0.33))


def _leg(hip: Point, knee: Point, foot: Point) -> Iterator[Part]:
    yield Part(limb(hip, knee, 0.1, 0.075), TROUSERS)
    yield Part(limb(knee, foot, 0.075, 0.055), TROUSERS)
    yield Part(ball(np.add(foot, (0, -0.01, 0.05)), (0.06, 0.05, 0.13)), TYRE)


def _arm(shoulder: Point, elbow: Point, hand: Point) -> Iterator[Part]:
    yield Part(limb(shoulder, elbow, 0.062, 0.052), SLEEVE)
    yield Part(limb(elbow, hand, 0.052, 0.04), SLEEVE)
    yield Part(ball(hand, 0.048), SKIN)


def _trunk(hips: Point, chest: Point) -> Iterator[Part]:
    head = np.add(chest, (0, 0.255, 0.03))
    yield Part(limb(chest, head, 0.05), SKIN)
    yield Part([*ball(hips, (0.185, 0.12, 0.13)), *ball(chest, (0.21, 0.12, 0.135))], TOP)
    yield Part(ball(head, (0.092, 0.122, 0.105)), HAIR)
    yield Part(ball(np.add(head, (0, -0.03, 0.035)), (0.075, 0.09, 0.075)), SKIN, (0, 0.6, 0.8))
