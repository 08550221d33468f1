"""A cut-out is an object lifted from its frame, to be drawn at another place and size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from builders.scene.classes import KINDS, ObjectKind
from builders.scene.ground import Ground
from builders.scene.objects import outline
from builders.scene.rules import CutoutRules
from builders.scene.scene import Scene, Thing, window
from shards.masks import Box

VEHICLE_SOLIDITY = 0.9
"""A whole vehicle fills about this much of its convex hull, or more."""
WIDTH_SLACK_M, WIDTH_SPREAD = 0.25, 0.12
HOPELESS_OUTLINE = 0.35
"""An object with more of its outline hidden is of no use even to a small folder."""
HOPELESS_HEIGHT = 0.7
"""An object under this share of the rules' least height is of no use either."""
FAULT = 0.15
"""Being small, oddly sized or crosswise ranks like having this much of the outline hidden."""
HEIGHT_SPREAD = 0.08
"""A pasted object is within this share of its kind's usual height: the rest is horizon error."""


@dataclass(frozen=True, slots=True)
class CutoutPixels:
    """These are the real pixels of a cut-out, with a margin that holds its shadow."""

    layers: np.ndarray
    """The (h, w, 5) uint8 layers are RGB, the matte, and the darkness of the shadow."""
    box: Box
    """The object fills this box of the layers."""
    light: np.ndarray
    """It was photographed in this light, as `LabelledPhoto.light` measures it."""

    def mirrored(self) -> "CutoutPixels":
        (x0, y0, x1, y1), width = self.box, self.layers.shape[1]
        return CutoutPixels(self.layers[:, ::-1], (width - x1, y0, width - x0, y1), self.light)


@dataclass(frozen=True, slots=True)
class Cutout:
    kind_name: str
    labels: np.ndarray
    """The label ids are (h, w), with 0 outside the object."""
    height_m: float
    bearing: float
    """The bearing at which it was seen decides how much of its side shows."""
    donor: str = ""
    flaw: float = 0.0
    """The flaw is the hidden share of its outline, plus `FAULT` for each other defect."""
    pixels: CutoutPixels | None = None

    @classmethod
    def of(cls, scene: Scene, thing: Thing, donor: str = "") -> "Cutout":
        at = window(thing.box)
        labels = scene.labels[at] * (scene.owners[at] == thing.number)
        height_m = len(labels) / scene.ground.pixels_per_metre(thing.foot)
        bearing = scene.ground.bearing(thing.box)
        return cls(thing.kind_name, labels, height_m, bearing, donor)

    @property
    def kind(self) -> ObjectKind:
        return KINDS[self.kind_name]

    @property
    def aspect(self) -> float:
        return self.labels.shape[1] / self.labels.shape[0]

    @property
    def size_error(self) -> float:
        """Return the ratio, 1 or more, between its height and the usual one of its kind."""
        return max(self.height_m / self.kind.height, self.kind.height / self.height_m)

    def points_along_road(self, ground: Ground, bearing: float, distance: float) -> bool:
        """Say whether its width suits an object that points along the road at that place."""
        return bool(width_error(ground, self.kind, self.aspect, bearing, distance) <= 1)

    def damage(self) -> float:
        """Return the share that its shape shows to be missing or severed, whatever hid it."""
        mask = (self.labels > 0).view(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        areas = [cv2.contourArea(outline) + 1 for outline in outlines]
        severed = 1 - max(areas) / sum(areas)
        if not self.kind.is_vehicle:
            return severed
        solidity = sum(areas) / (cv2.contourArea(cv2.convexHull(np.concatenate(outlines))) + 1)
        return max(severed, VEHICLE_SOLIDITY - solidity)

    def mirrored(self) -> "Cutout":
        pixels = self.pixels.mirrored() if self.pixels else None
        return replace(self, labels=cv2.flip(self.labels, 1), bearing=-self.bearing, pixels=pixels)

    def drawn(self, width: int, height: int) -> np.ndarray:
        """Scale the labels with a smooth outline, since stair steps give a pasted object away."""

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


def width_error(
    ground: Ground, kind: ObjectKind, aspect: float | np.ndarray, bearing: float, distance: float
) -> float | np.ndarray:
    """Return how far an aspect ratio is from that of pointing along the road. Up to 1 will do."""
    if not kind.drives:
        return 0 * aspect
    expected = ground.apparent_width(kind, bearing, distance)
    return abs(aspect * kind.height - expected) / (WIDTH_SLACK_M + WIDTH_SPREAD * expected)


def candidates(frame: str, scene: Scene, rules: CutoutRules) -> Iterator[Cutout]:
    """Yield the frame's untruncated objects that stand on the ground, each with its flaw."""
    ground = scene.ground
    for thing in scene.things.values():
        height = (thing.box[3] - thing.box[1]) / ground.height
        if thing.crowd or not (thing.standing and thing.kind.surfaces):
            continue
        if height < HOPELESS_HEIGHT * rules.min_height:
            continue
        edge = outline(scene, thing)
        if edge.truncated or edge.hidden > HOPELESS_OUTLINE:
            continue
        cutout = Cutout.of(scene, thing, f"{frame}#{thing.instance}")
        faults = (
            height < rules.min_height,
            cutout.size_error > rules.max_size_error,
            not cutout.points_along_road(ground, cutout.bearing, ground.distance(thing.foot)),
        )
        low, high = (thing.kind.height * (1 + side * HEIGHT_SPREAD) for side in (-1, 1))
        yield replace(
            cutout,
            height_m=min(max(cutout.height_m, low), high),
            flaw=max(edge.hidden, cutout.damage()) + FAULT * sum(faults),
        )
