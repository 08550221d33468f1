"""The ground of a street: lanes, parking, kerbs, verges, pavements and perhaps a crossroads."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from builders.streets.solids import UP, Model, Paint, Part, box

LANE, PARKING, CROSS_STREET = 3.3, 2.2, 11.0
"""These are widths, in metres."""

ASPHALT, BAYS, SLABS = Paint((104, 104, 108)), Paint((122, 117, 114)), Paint((160, 154, 146))
KERB, GRASS, LINE = Paint((186, 184, 178)), Paint((98, 124, 62)), Paint((222, 222, 214))


@dataclass(frozen=True)
class Side:
    """This is one side of the street. Each edge is a distance from the camera, outwards."""

    sign: int
    road: float
    kerb: float
    verge: float
    pavement: float
    garden: float

    @classmethod
    def drawn(cls, random: np.random.Generator, sign: int, road: float) -> Self:
        kerb = road + PARKING * (random.random() < 0.5)
        verge = kerb + random.uniform(1.2, 2.4) * (random.random() < 0.3)
        pavement = verge + random.uniform(2.4, 4.8)
        garden = pavement + random.uniform(3, 9) * (random.random() < 0.35)
        return cls(sign, road, kerb, verge, pavement, garden)


@dataclass(frozen=True)
class Roadway:
    lanes: tuple[tuple[float, bool], ...]
    """Each lane gives its middle, and whether its traffic is oncoming."""
    sides: tuple[Side, Side]
    length: float
    crossing: float | None
    """A cross street begins at this distance, if there is one."""

    @classmethod
    def drawn(cls, random: np.random.Generator) -> Self:
        left, right = random.choice(3, p=[0.15, 0.6, 0.25]), int(random.random() < 0.35)
        own, one_way = random.uniform(-0.4, 0.4), random.random() < 0.15
        lanes = tuple((own + n * LANE, n < 0 and not one_way) for n in range(-left, right + 1))
        sides = (
            Side.drawn(random, -1, LANE / 2 + 0.3 - lanes[0][0]),
            Side.drawn(random, 1, LANE / 2 + 0.3 + lanes[-1][0]),
        )
        crossing = random.uniform(13, 40) if random.random() < 0.4 else None
        return cls(lanes, sides, random.uniform(90, 170), crossing)

    @property
    def blocks(self) -> list[tuple[float, float]]:
        """List the stretches of z that have kerbs and buildings."""
        if self.crossing is None:
            return [(2, self.length)]
        return [(2, self.crossing), (self.crossing + CROSS_STREET, self.length)]

    def model(self) -> Model:
        groups = [("road", _strip(-200, 200, 2, 400, ASPHALT)), ("road", self._markings())]
        for side in self.sides:
            for near, far in self.blocks:
                for name, inner, outer, paint in (
                    ("parking", side.road, side.kerb, BAYS),
                    ("sidewalk", side.kerb, 200, SLABS),
                    ("terrain", side.kerb, side.verge, GRASS),
                    ("sidewalk", side.kerb, side.kerb + 0.2, KERB),
                    ("terrain", side.pavement, 200 if side.garden > side.pavement else 0, GRASS),
                ):
                    if outer > inner:
                        xs = side.sign * inner, side.sign * outer
                        groups.append((name, _strip(*xs, near, far, paint)))
        groups.append(("sidewalk", _strip(-200, 200, self.length, 400, SLABS)))
        return Model(*groups)

    def _markings(self) -> Iterator[Part]:
        for near, far in self.blocks:
            for (x, _), _ in pairwise(self.lanes):
                for z in np.arange(near + self.length % 6, min(far - 7, 80), 7):
                    yield _patch(x + LANE / 2 - 0.06, x + LANE / 2 + 0.06, z, z + 3, LINE)
        if self.crossing:
            for x in np.arange(0.3 - self.sides[0].road, self.sides[1].road - 0.5):
                yield _patch(x, x + 0.5, self.crossing - 3.5, self.crossing - 0.5, LINE)


def _strip(left: float, right: float, near: float, far: float, paint: Paint) -> Iterator[Part]:
    """Lay a strip of ground in pieces, so that it can follow a bend."""
    for start, end in pairwise(np.geomspace(near, far, 2 + int(3 * np.log(far / near)))):
        yield _patch(left, right, start, end, paint)


def _patch(left: float, right: float, near: float, far: float, paint: Paint) -> Part:
    return Part(box([left, right], [0], [near, far]), paint, UP)
