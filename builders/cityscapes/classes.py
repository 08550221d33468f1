"""What the builder knows of Cityscapes' label ids, and of each kind of object."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

EGO, RECTIFICATION, OUT_OF_ROI, STATIC, DYNAMIC, BARE_GROUND = range(1, 7)
ROAD, SIDEWALK, PARKING, RAIL_TRACK, BUILDING, WALL, FENCE, GUARD_RAIL = range(7, 15)
BRIDGE, TUNNEL, POLE, POLE_GROUP, LIGHT, SIGN, VEGETATION, TERRAIN, SKY = range(15, 24)
PERSON, RIDER, CAR, TRUCK, BUS, CARAVAN, TRAILER, TRAIN, MOTORCYCLE, BICYCLE = range(24, 34)


def among(*labels: int) -> np.ndarray:
    """A table from label id to whether it is one of `labels`."""
    return np.isin(np.arange(256), labels)


FIXED = among(EGO, RECTIFICATION, OUT_OF_ROI)
FLAT = among(BARE_GROUND, ROAD, SIDEWALK, PARKING, RAIL_TRACK, TERRAIN)
UPRIGHT = among(BUILDING, WALL, FENCE, GUARD_RAIL, BRIDGE, TUNNEL, VEGETATION)
POLES = among(POLE, POLE_GROUP)
SIGNS = among(LIGHT, SIGN)
CLUTTER = among(0, STATIC, DYNAMIC)
BACKDROP = FLAT | UPRIGHT | among(SKY)


@dataclass(frozen=True, eq=False)
class Kind:
    """Sizes are typical ones, in metres."""

    name: str
    labels: tuple[int, ...]
    height: float
    width: float
    length: float
    surfaces: Mapping[int, float]
    """What it may stand on, and how readily it is put there."""
    parked: bool = False
    """With nobody to drive it, it belongs at the road's edge."""

    @property
    def class_name(self) -> str:
        return "rider" if RIDER in self.labels else self.name

    @cached_property
    def support(self) -> np.ndarray:
        return among(*self.surfaces)

    @property
    def drives(self) -> bool:
        """Whether it has to point along the road."""
        return SIDEWALK not in self.surfaces

    @property
    def is_vehicle(self) -> bool:
        return CAR <= self.labels[0] <= TRAIN


_CARRIAGEWAY = {ROAD: 1.0, PARKING: 1.0}
KINDS = {
    kind.name: kind
    for kind in (
        Kind("person", (PERSON,), 1.72, 0.6, 0.5, {SIDEWALK: 1.0, ROAD: 0.08}),
        Kind("cyclist", (RIDER, BICYCLE), 1.78, 0.6, 1.6, {ROAD: 1.0}),
        Kind("motorcyclist", (RIDER, MOTORCYCLE), 1.68, 0.8, 1.9, {ROAD: 1.0}),
        Kind("rider", (RIDER,), 1.7, 0.6, 1.6, {}),  # one whose mount is hidden or in a crowd
        Kind("car", (CAR,), 1.52, 1.8, 4.3, _CARRIAGEWAY),
        Kind("truck", (TRUCK,), 3.0, 2.4, 7.0, _CARRIAGEWAY),
        Kind("bus", (BUS,), 3.1, 2.55, 11.0, {ROAD: 1.0}),
        Kind("caravan", (CARAVAN,), 2.7, 2.2, 5.5, _CARRIAGEWAY, parked=True),
        Kind("trailer", (TRAILER,), 1.8, 1.8, 3.0, _CARRIAGEWAY, parked=True),
        Kind("train", (TRAIN,), 3.5, 2.5, 20.0, {RAIL_TRACK: 1.0, ROAD: 0.5}),
        Kind("motorcycle", (MOTORCYCLE,), 1.25, 0.8, 1.6, _CARRIAGEWAY, parked=True),
        Kind("bicycle", (BICYCLE,), 1.08, 0.6, 1.0, {SIDEWALK: 1.0, PARKING: 1.0}, parked=True),
    )
}
KIND_OF_LABELS = {kind.labels: kind for kind in KINDS.values()}
