"""An object lifted out of its frame, to be drawn at another place and size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from builders.cityscapes.classes import KINDS, Kind
from builders.cityscapes.scene import Scene, Thing, window

VEHICLE_SOLIDITY = 0.9
"""A whole vehicle fills about this much of its convex hull, or more."""


@dataclass(frozen=True, slots=True)
class Cutout:
    kind_name: str
    labels: np.ndarray
    """(h, w) label ids, 0 outside the object."""
    height_m: float
    bearing: float
    """Where it was seen, which decides how much of its side shows."""
    donor: str = ""
    hidden: float = 0.0
    """The share of its outline that something covered."""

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
            grey = mask.view(np.uint8) * np.uint8(255)
            return cv2.resize(grey, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)

        whole = coverage(self.labels > 0)
        *rider, body = self.kind.labels
        labels = (whole > 127) * np.uint8(body)
        for label in rider:
            labels[(coverage(self.labels == label) > whole // 2) & (whole > 127)] = label
        return labels
