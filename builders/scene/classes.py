"""This module names Cityscapes' label ids, and gives the size and habits of each kind of object."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

EGO, RECTIFICATION, OUT_OF_ROI, STATIC, DYNAMIC, BARE_GROUND = range(1, 7)
ROAD, SIDEWALK, PARKING, RAIL_TRACK, BUILDING, WALL, FENCE, GUARD_RAIL = range(7, 15)
BRIDGE, TUNNEL, POLE, POLE_GROUP, LIGHT, SIGN, VEGETATION, TERRAIN, SKY = range(15, 24)
PERSON, RIDER, CAR, TRUCK, BUS, CARAVAN, TRAILER, TRAIN, MOTORCYCLE, BICYCLE = range(24, 34)


def among(*labels: int) -> np.ndarray:
    """Return a lookup table that says of each label id whether it is one of `labels`."""
    return np.isin(np.arange(256), labels)


FIXED = among(EGO, RECTIFICATION, OUT_OF_ROI)
BORDER = among(RECTIFICATION, OUT_OF_ROI)
FLAT = among(BARE_GROUND, ROAD, SIDEWALK, PARKING, RAIL_TRACK, TERRAIN)
UPRIGHT = among(BUILDING, WALL, FENCE, GUARD_RAIL, BRIDGE, TUNNEL, VEGETATION)
POLES = among(POLE, POLE_GROUP)
SIGNS = among(LIGHT, SIGN)
CLUTTER = among(0, STATIC, DYNAMIC)
BACKDROP = FLAT | UPRIGHT | among(SKY)


@dataclass(frozen=True, eq=False)
class ObjectKind:
    """A kind of object, such as a car or a cyclist, has a typical size in metres."""

    name: str
    labels: tuple[int, ...]
    height: float
    width: float
    length: float
    surfaces: Mapping[int, float]
    """Each label that it may stand on maps to how readily it is put there."""
    parked: bool = False
    """A parked kind has nobody to drive it, so it belongs at the road's edge."""

    @property
    def class_name(self) -> str:
        return "rider" if RIDER in self.labels else self.name

    @cached_property
    def support(self) -> np.ndarray:
        return among(*self.surfaces)

    @property
    def drives(self) -> bool:
        """A kind that drives has to point along the road."""
        return SIDEWALK not in self.surfaces

    @property
    def is_vehicle(self) -> bool:
        return CAR <= self.labels[0] <= TRAIN


_CARRIAGEWAY = {ROAD: 1.0, PARKING: 1.0}
KINDS = {
    kind.name: kind
    for kind in (
        ObjectKind("person", (PERSON,), 1.72, 0.6, 0.5, {SIDEWALK: 1.0, ROAD: 0.08}),
        ObjectKind("cyclist", (RIDER, BICYCLE), 1.78, 0.6, 1.6, {ROAD: 1.0}),
        ObjectKind("motorcyclist", (RIDER, MOTORCYCLE), 1.68, 0.8, 1.9, {ROAD: 1.0}),
        ObjectKind("rider", (RIDER,), 1.7, 0.6, 1.6, {}),  # one whose mount is hidden or in a crowd
        ObjectKind("car", (CAR,), 1.52, 1.8, 4.3, _CARRIAGEWAY),
        ObjectKind("truck", (TRUCK,), 3.0, 2.4, 7.0, _CARRIAGEWAY),
        ObjectKind("bus", (BUS,), 3.1, 2.55, 11.0, {ROAD: 1.0}),
        ObjectKind("caravan", (CARAVAN,), 2.7, 2.2, 5.5, _CARRIAGEWAY, parked=True),
        ObjectKind("trailer", (TRAILER,), 1.8, 1.8, 3.0, _CARRIAGEWAY, parked=True),
        ObjectKind("train", (TRAIN,), 3.5, 2.5, 20.0, {RAIL_TRACK: 1.0, ROAD: 0.5}),
        ObjectKind("motorcycle", (MOTORCYCLE,), 1.25, 0.8, 1.6, _CARRIAGEWAY, parked=True),
        ObjectKind(
            "bicycle", (BICYCLE,), 1.08, 0.6, 1.0, {SIDEWALK: 1.0, PARKING: 1.0}, parked=True
        ),
    )
}
KIND_OF_NAME = KINDS | {"rider": KINDS["cyclist"]}
"""A user who asks for a rider gets one with a bicycle."""
KIND_OF_LABELS = {kind.labels: kind for kind in KINDS.values()}
