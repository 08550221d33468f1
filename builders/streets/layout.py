"""What stands where in one street."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from builders.streets import people, scenery, vehicles
from builders.streets.camera import PITCH_RADIANS, StreetCamera
from builders.streets.roadway import CROSS_STREET, PARKING, Roadway, Side
from builders.streets.solids import Colour, Model, Prop

T = TypeVar("T")

# fmt: off
PAINTWORK = ((228, 228, 230), (170, 174, 180), (44, 46, 52), (95, 100, 108), (165, 36, 36),
             (42, 72, 140), (52, 92, 74), (200, 188, 150), (120, 150, 180), (225, 180, 50))
CLOTHES = ((40, 42, 50), (52, 72, 116), (175, 50, 46), (215, 212, 204), (86, 110, 78),
           (128, 96, 68), (112, 116, 124), (210, 160, 60))
SKIN = ((232, 190, 164), (204, 156, 120), (150, 104, 76), (104, 72, 54))
HAIR = ((36, 30, 28), (92, 62, 40), (188, 156, 96), (170, 170, 170))
PLASTER = ((226, 214, 188), (206, 200, 194), (176, 112, 88), (232, 228, 218), (214, 186, 140),
           (168, 178, 184), (204, 164, 148), (178, 188, 164))
LEAVES = ((92, 138, 60), (112, 150, 62), (72, 118, 64), (138, 152, 62))
# fmt: on

RIGHT_ANGLE = np.pi / 2
FARTHEST_OBJECT_METRES = 75


class StreetLayout:
    """This plans a random street. The footprints of its `things` never overlap."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random, self._between = random, random.uniform
        pitch = round(PITCH_RADIANS + self._between(-0.012, 0.012), 4)
        bend = self._between(-1, 1) * 0.0016 * self._chance(0.5)
        self.camera = StreetCamera(pitch, self._between(-0.06, 0.04), bend)
        self.roadway = Roadway.drawn(random)
        self.buildings: list[Prop] = []
        self.things: list[Prop] = []
        self._close_the_view()
        if self.roadway.crossing:
            self._crossroads(self.roadway.crossing)
        self._traffic()
        for side in self.roadway.sides:
            for near, far in self.roadway.blocks:
                self._frontage(side, near, far)
                self._furniture(side, near, far)
                self._pavement_life(side, near, min(far, FARTHEST_OBJECT_METRES))

    def _close_the_view(self) -> None:
        z = self.roadway.length + 8
        for x in range(-60, 61, 12):
            self.buildings.append(self._building(x, z, bays=4))
            if self._chance(0.4):
                self._tree(x + self._between(-4, 4), z - 7, self._between(1.2, 2))

    def _frontage(self, side: Side, near: float, far: float) -> None:
        park = side.garden > side.pavement and self._chance(0.4)
        z = near
        while not park and (bays := min(self._pick((3, 4, 5, 6)), int((far - z) / scenery.BAY))):
            x = side.garden + scenery.BUILDING_HALF_DEPTH + self._between(0, 0.5)
            self.buildings.append(self._building(side.sign * x, z + bays * scenery.BAY / 2, bays))
            z += bays * scenery.BAY
        if side.garden == side.pavement:
            return
        edge = self._pick((scenery.hedge(), scenery.barrier("wall"), scenery.barrier("fence")))
        for z in np.arange(near + 2.5, min(far - 2.5, 70), 5).tolist():
            if self._chance(0.8):
                self._place(edge, side.sign * (side.pavement + 0.5), z, (0.4, 2.4), tints=LEAVES)
        for z in self._spaced(near + 3, far, 5, 10 if park else 25):
            x = side.pavement + self._between(1.5, 12 if park else 2.5)
            self._tree(side.sign * x, z, self._between(0.9, 1.7 if park else 1.1))

    def _furniture(self, side: Side, near: float, far: float) -> None:
        x = side.sign * (side.kerb + 0.45)
        if side.verge > side.kerb or self._chance(0.2):
            for z in self._spaced(near + 6, far, 9, 18):
                self._tree(x + side.sign * 0.35, z, self._between(0.8, 1.25))
        for z in self._spaced(near, far, 22, 34):
            self._place(scenery.lamp(), x, z, (0.1, 0.1), heading=np.pi * (side.sign < 0))
        for z in self._spaced(near, min(far, 70), 12, 50):
            self._place(scenery.sign(self._pick(range(scenery.SIGNS))), x, z, (0.1, 0.1))
        for z in self._spaced(near, min(far, 50), 20, 90):
            self._place(scenery.litter_bin(), x, z, (0.3, 0.3))
        if self._chance(0.15):
            for z in self._spaced(near, min(far, 35), 2.5, 2.5):
                self._place(scenery.bollard(), x, z, (0.1, 0.1))

    def _pavement_life(self, side: Side, near: float, far: float) -> None:
        if side.kerb > side.road or self._chance(0.15):
            x = side.sign * (side.road + PARKING / 2 if side.kerb > side.road else side.road - 1)
            for z in self._spaced(max(near, 6) + 2.5, far - 3, 5.4, self._pick((7, 18, 45))):
                self._car(x, z, np.pi * (side.sign < 0))
        inner, outer = side.verge + 0.7, side.pavement - 0.4
        for z in self._spaced(max(near, 9), far, 2, self._pick((12, 25, 55))):
            x, heading = side.sign * self._between(inner, outer), self._pick((0, np.pi))
            if self._chance(0.15):
                self._two_wheeler(x, z, self._pick((0.6, RIGHT_ANGLE, -1.0)), ridden=False)
            else:
                self._person(x, z, heading + self._between(-0.7, 0.7))
        if far > 45 and self._chance(0.25):
            z = self._between(max(near, 35), far)
            for _ in range(12):
                x = side.sign * self._between(inner, outer)
                self._person(x, z + self._between(0, 4), self._between(0, 6), in_crowd=True)

    def _traffic(self) -> None:
        if self._chance(0.4):
            side = self.roadway.sides[self._chance(0.75)]
            x, z = side.sign * (side.road - 0.6), self._between(9, 30)
            self._two_wheeler(x, z, np.pi * (side.sign < 0), ridden=True)
        if self._chance(0.2):
            x = self._between(-self.roadway.sides[0].road, self.roadway.sides[1].road)
            self._person(x, self._between(10, 28), self._pick((RIGHT_ANGLE, -RIGHT_ANGLE)))
        longest_gap = self._pick((35, 70, 130))
        for x, oncoming in self.roadway.lanes:
            for z in self._spaced(12, FARTHEST_OBJECT_METRES, 9, longest_gap):
                self._vehicle(x + self._between(-0.25, 0.25), z, np.pi * oncoming)

    def _crossroads(self, near: float) -> None:
        left, right = self.roadway.sides
        light = scenery.traffic_light(self._chance(0.5))
        for side in (left, right):
            for z in (near - 1, near + CROSS_STREET + 1):
                self._place(light, side.sign * (side.kerb + 0.4), z, (0.2, 0.2))
        for x in self._spaced(-left.kerb, right.kerb, 0.8, 14):
            z, heading = near - self._between(1, 3), self._pick((RIGHT_ANGLE, -RIGHT_ANGLE))
            if self._chance(0.2):
                self._two_wheeler(x, z, heading, ridden=True)
            else:
                self._person(x, z, heading)
        for share, heading in ((0.28, RIGHT_ANGLE), (0.72, -RIGHT_ANGLE)):
            for x in self._spaced(-20, 20, 8, 45):
                self._vehicle(x, near + share * CROSS_STREET, heading)

    def _vehicle(self, x: float, z: float, heading: float) -> None:
        kind, tints = self._random.random(), [self._pick(PAINTWORK)]
        if kind < 0.07 and z > 18:
            self._place(vehicles.bus(), x, z, (1.3, 6), heading, tints=tints)
        elif kind < 0.15 and z > 15:
            model = vehicles.truck(oncoming=bool(np.cos(heading) < -0.5))
            self._place(model, x, z, (1.25, 3.8), heading, tints=tints)
        elif kind > 0.94:
            self._two_wheeler(x, z, heading, ridden=True, motor_share=1)
        else:
            self._car(x, z, heading)

    def _car(self, x: float, z: float, heading: float) -> None:
        model = vehicles.car(self._pick(range(len(vehicles.CARS))))
        style = {"scale": self._between(0.96, 1.04), "tints": [self._pick(PAINTWORK)]}
        self._place(model, x, z, (0.95, 2.5), heading + self._between(-0.03, 0.03), **style)

    def _person(self, x: float, z: float, heading: float, in_crowd: bool = False) -> None:
        model = people.person(self._pick(range(people.POSES)))
        style = {"scale": self._between(0.9, 1.08), "tints": self._outfit(), "in_crowd": in_crowd}
        self._place(model, x, z, (0.28, 0.28), heading, **style)

    def _two_wheeler(
        self, x: float, z: float, heading: float, ridden: bool, motor_share: float = 0.15
    ) -> None:
        model = people.two_wheeler(self._chance(motor_share), ridden)
        self._place(model, x, z, (0.35, 0.95), heading, tints=self._outfit())

    def _tree(self, x: float, z: float, scale: float) -> None:
        model, tints = scenery.tree(self._pick(range(scenery.TREES))), [self._pick(LEAVES)]
        self._place(model, x, z, (0.25, 0.25), self._between(0, 6), scale=scale, tints=tints)

    def _building(self, x: float, z: float, bays: int) -> Prop:
        model = scenery.building(bays, self._pick((2, 3, 3, 4, 5)), self._chance(0.6))
        half_size = scenery.BUILDING_HALF_DEPTH, bays * scenery.BAY / 2
        return Prop(model, x, z, tints=[self._pick(PLASTER)], half_size=half_size)

    def _outfit(self) -> list[Colour]:
        return [self._pick(colours) for colours in (CLOTHES, CLOTHES[:2], SKIN, HAIR, PAINTWORK)]

    def _place(
        self,
        model: Model,
        x: float,
        z: float,
        half_size: tuple[float, float],
        heading: float = 0,
        **style: Any,
    ) -> None:
        """Add a thing, unless its place is taken."""
        across, along = half_size[::-1] if abs(np.sin(heading)) > 0.7 else half_size
        if not any(
            abs(other.z - z) < other.half_size[1] + along
            and abs(other.x - x) < other.half_size[0] + across
            for other in self.things
        ):
            self.things.append(Prop(model, x, z, heading, half_size=(across, along), **style))

    def _spaced(self, start: float, end: float, least: float, most: float) -> Iterator[float]:
        place = start + self._between(0, most * 0.7)
        while place < end:
            yield place
            place += self._between(least, most)

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._random.random() * len(choices))]

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability
