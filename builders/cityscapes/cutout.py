"""An object lifted out of its frame, to be drawn at another place and size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from builders.cityscapes.classes import KINDS, Kind
from builders.cityscapes.ground import Ground
from builders.cityscapes.scene import Scene, Thing, window

VEHICLE_SOLIDITY = 0.9
"""A whole vehicle fills about this much of its convex hull, or more."""
WIDTH_SLACK_M, WIDTH_SPREAD = 0.25, 0.12


@dataclass(frozen=True, slots=True)
class Cutout:
    kind_name: str
    labels: np.ndarray
    """(h, w) label ids, 0 outside the object."""
    height_m: float
    bearing: float
    """Where it was seen, which decides how much of its side shows."""
    donor: str = ""
    flaw: float = 0.0
    """The share of its outline that something covered, and more if it is unsuitable otherwise."""

    @classmethod
    def of(cls, scene: Scene, thing: Thing, donor: str = "") -> "Cutout":
        at = window(thing.box)
        labels = scene.labels[at] * (scene.owners[at] == thing.number)
        height_m = len(labels) / scene.ground.pixels_per_metre(thing.foot)
        bearing = scene.ground.bearing(thing.box)
        return cls(thing.kind_name, labels, height_m, bearing, donor)

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def aspect(self) -> float:
        return self.labels.shape[1] / self.labels.shape[0]

    @property
    def size_error(self) -> float:
        """1 if it is as tall as is usual for its kind, and more if it is taller or shorter."""
        return max(self.height_m / self.kind.height, self.kind.height / self.height_m)

    def points_along_road(self, ground: Ground, bearing: float, distance: float) -> bool:
        """Whether it would, at that place. One seen across a junction blocks any other road."""
        if not self.kind.drives:
            return True
        expected = ground.apparent_width(self.kind, bearing, distance)
        error = abs(self.aspect * self.kind.height - expected)
        return error <= WIDTH_SLACK_M + WIDTH_SPREAD * expected

    def damage(self) -> float:
        """The share that its shape shows to be missing or cut off, whatever hid it."""
        mask = (self.labels > 0).view(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        areas = [cv2.contourArea(outline) + 1 for outline in outlines]
        severed = 1 - max(areas) / sum(areas)
        if not self.kind.is_vehicle:
            return severed
        solidity = sum(areas) / (cv2.contourArea(cv2.convexHull(np.concatenate(outlines))) + 1)
        return max(severed, VEHICLE_SOLIDITY - solidity)

    def mirrored(self) -> "Cutout":
        return replace(self, labels=cv2.flip(self.labels, 1), bearing=-self.bearing)

    def drawn(self, width: int, height: int) -> np.ndarray:
        """Scaled with a smooth outline: stair steps would give a pasted object away."""

        def coverage(mask: np.ndarray) -> np.ndarray:
            hard = mask.view(np.uint8) * np.uint8(255)
            grey = cv2.resize(hard, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
            step = round(height / len(mask) + 0.3) | 1
            return cv2.blur(grey, (step, step)) if step > 1 else grey

        whole = coverage(self.labels > 0)
        *rider, body = self.kind.labels
        labels = (whole > 127) * np.uint8(body)
        for label in rider:
            labels[(coverage(self.labels == label) > whole // 2) & (whole > 127)] = label
        return labels
