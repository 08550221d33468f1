"""Buildings, plants and street furniture. Tint 1 is the plaster or the leaves."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from builders.streets.solids import (
    BACK,
    RIGHT,
    Model,
    Paint,
    Part,
    ball,
    block,
    box,
    disc,
    limb,
    mirrored,
    prism,
)

PLASTER, TRIM = Paint(tint=1), Paint((190, 190, 190), 1)
STEEL, WHITE, BLACK = Paint((118, 122, 126)), Paint((238, 238, 232)), Paint((28, 30, 32))
RED, BLUE, YELLOW = Paint((200, 35, 35)), Paint((30, 80, 175)), Paint((240, 195, 40))

BAY, STOREY = 3.0, 3.1
BUILDING_HALF_DEPTH = 6.0
SIGNS = 5
TREES = 8


@cache
def building(bays: int, storeys: int, pitched: bool) -> Model:
    """Model a building whose front and back run along z, with `bays` windows to a storey."""
    x, z, eaves = BUILDING_HALF_DEPTH, bays * BAY / 2, storeys * STOREY + 0.6
    parts: list[Part] = []
    if pitched:
        ridge = [(x + 0.3, eaves, -z), (0.1, eaves + 4.5, 1 - z), (0.1, eaves + 4.5, z - 1)]
        parts += prism([*ridge, (x + 0.3, eaves, z)], Paint((140, 78, 62)))
    parts += block(x, (0, eaves), (-z, z), PLASTER)
    for band in ((0, 0.5), (STOREY, STOREY + 0.2), (eaves - 0.35, eaves)):
        parts += mirrored(box([x], band, [-z, z]), TRIM, RIGHT)
        parts.append(Part(box([-x, x], band, [-z]), TRIM, BACK))
    for storey in range(storeys):
        low, high = storey * STOREY + (1.1 if storey else 0.6), storey * STOREY + 2.7
        for bay in range(bays):
            glass = Paint(tuple(np.add((48, 58, 68), (storey * 5 + bay * 7) % 4 * 13)))
            middle, half = (bay + 0.5) * BAY - z, 0.6 if storey else 1.1
            for rim, paint in ((0.12, WHITE if pitched else TRIM), (0, glass)):
                ys, zs = [low - rim, high + rim], [middle - half - rim, middle + half + rim]
                parts += mirrored(box([x], ys, zs), paint, RIGHT)
        for middle in (-4.2, -1.4, 1.4, 4.2):
            parts.append(Part(box([middle - 0.55, middle + 0.55], [low, high], [-z]), glass, BACK))
    return Model(("building", parts))


@cache
def tree(kind: int) -> Model:
    random = np.random.default_rng(kind)
    crown = np.array([2.0, 2.2, 2.0]) * random.uniform(0.8, 1.25, 3)
    bark = Paint((72, 60, 48))
    wood = [Part(limb((0, 0.1, 0), (0.1, 3.4, 0), 0.22, 0.15), bark)]
    wood += [Part(limb((0.1, 2.8, 0), (x, 5, x / 2), 0.12, 0.07), bark) for x in (-1.0, 1.1)]
    return Model(("vegetation", [*wood, *_leaves(random, (0, 3.5 + crown[1], 0), crown, 0.62, 70)]))


@cache
def hedge() -> Model:
    leaves = _leaves(np.random.default_rng(0), (0, 0.75, 0), np.array([0.4, 0.55, 2.2]), 0.42, 36)
    core = Part(box([-0.4, 0.4], [0, 0.9], [-2, 2]), Paint((110,) * 3, 1))
    return Model(("vegetation", [core, *leaves]))


def _leaves(
    random: np.random.Generator, centre: tuple, radii: np.ndarray, size: float, count: int
) -> Iterator[Part]:
    """Model foliage as a dark core, and clumps over it that are lighter towards the top."""
    yield Part(ball(centre, radii), Paint((120, 120, 120), 1))
    directions = random.normal(size=(count, 3))
    for direction in directions / np.linalg.norm(directions, axis=1, keepdims=True):
        clump = centre + direction * radii + random.uniform(-size, size, (12, 3))
        light = 190 + 45 * direction[1] + random.uniform(-30, 20)
        yield Part(clump, Paint((light, light, light), 1))


@cache
def barrier(name: str) -> Model:
    """Model five metres of wall or fence."""
    if name == "wall":
        return Model((name, block(0.15, (0, 1.5), (-2.5, 2.5), Paint((165, 150, 135)))))
    slats = [
        Part(box([0], [0, 1.3], [z, z + 0.22]), Paint((130, 104, 76)))
        for z in np.arange(-2.5, 2.3, 0.36)
    ]
    return Model((name, [Part(box([0], [0, 1.25], [-2.5, 2.5]), Paint((70, 62, 48))), *slats]))


@cache
def lamp() -> Model:
    """Model a street lamp whose arm reaches to the left."""
    arm = Part(limb((0, 6.5, 0), (-1.3, 7.1, 0), 0.05), STEEL)
    head = Part(ball((-1.55, 7.1, 0), (0.4, 0.1, 0.16)), WHITE)
    return Model(("pole", [_post(6.5, 0.075), arm]), ("static", [head]))


@cache
def bollard() -> Model:
    return Model(("pole", [_post(0.9, 0.055)]))


@cache
def litter_bin() -> Model:
    return Model(("static", block(0.25, (0, 0.95), (-0.25, 0.25), Paint((70, 90, 78)))))


@cache
def sign(kind: int) -> Model:
    """Model a sign: no entry, ahead only, give way, priority road or parking."""
    middle = np.array([0, 2.65, -0.06])
    circle = disc((0, 0, 0), 0.34, 2)
    outline, rim, inside = (
        (circle, RED, WHITE),
        (circle, WHITE, BLUE),
        (np.array([(-0.42, 0.25, 0), (0.42, 0.25, 0), (0, -0.48, 0)]), RED, WHITE),
        (circle[::4] * 1.25, WHITE, YELLOW),
        (np.array(box([-0.3, 0.3], [-0.42, 0.42], [0])), WHITE, BLUE),
    )[kind]
    share = 0.68 if rim is RED else 0.8
    plate = [Part(middle + outline, rim), Part(middle + outline * share, inside)]
    return Model(("pole", [_post(2.6, 0.045)]), ("traffic sign", plate))


@cache
def traffic_light(go: bool) -> Model:
    lit = Paint((60, 255, 150)) if go else Paint((255, 60, 45))
    case = [Part(box([-0.18, 0.18], [2.5, 3.5], [-0.25, 0]), BLACK)]
    for y in (2.7, 3.0, 3.3):
        paint = lit if y == (2.7 if go else 3.3) else Paint((60, 60, 58))
        case.append(Part(disc((0, y, -0.25), 0.11, 2), paint))
    return Model(("pole", [_post(3.0, 0.06)]), ("traffic light", case))


def _post(height: float, radius: float) -> Part:
    return Part(limb((0, radius, 0), (0, height, 0), radius), STEEL)
