"""Draw a street from far to near, as the number of the part that each pixel shows."""

from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from builders.streets.camera import FULL_SIZE, HEIGHT_METRES, NEAR_METRES, StreetCamera
from builders.streets.layout import StreetLayout
from builders.streets.solids import Colour, Prop
from shards.labels import IDS_PER_CLASS, cityscapes

SUBPIXEL_BITS = 4
BORDER_PIXELS = 6
"""The `out of roi` frame is this thick at full size."""
FIRST_INSTANCE_CLASS = 24

label_id = cityscapes().classes.index


class Raster:
    """`parts` is the picture. The other arrays give each part's id, colour, normal and distance."""

    def __init__(self, street: StreetLayout, size: tuple[int, int]) -> None:
        self.camera, self.size = street.camera, size
        self.parts = np.zeros(size[::-1], np.int32)
        self.outlines: list[np.ndarray] = []
        """These are the (N, 3) points of each thing in view, for its shadow."""
        self._rows: list[np.ndarray] = []
        self._count = 0
        self._instances: Counter[int] = Counter()
        self._overlay("sky", (0, 0, 0), np.array([(0, 0), (1, 0), (1, 1), (0, 1)]))
        self._draw(Prop(street.roadway.model()))
        for thing in far_to_near(street.buildings + street.things, self.camera):
            self._draw(thing)
        self._ego_vehicle()
        table = np.concatenate(self._rows)
        self.ids, self.distances = table[:, 0].astype(np.uint16), table[:, 1]
        self.colours, self.normals = table[:, 2:5], table[:, 5:]

    def _draw(self, thing: Prop) -> None:
        model, firsts = thing.model, thing.model.starts[:-1]
        cos, sin = np.cos(thing.heading), np.sin(thing.heading)
        turn = np.array([(cos, 0, -sin), (0, 1, 0), (sin, 0, cos)])
        points = model.points @ (turn * thing.scale) + (thing.x, 0, thing.z)
        pixels, normals = self.camera.project(points, self.size), model.normals @ turn
        sight = points[firsts] - (0, HEIGHT_METRES, 0)
        sight[:, 0] -= self.camera.bend * sight[:, 2] ** 2
        shown = np.flatnonzero(
            ((normals * sight).sum(1) <= 0)
            & (np.maximum.reduceat(pixels, firsts) > 0).all(1)
            & (np.minimum.reduceat(pixels, firsts) < self.size).all(1)
        )
        if not len(shown):
            return
        corners, starts = _fixed_point(pixels), model.starts.tolist()
        for part in shown.tolist():
            self._fill(cv2.convexHull(corners[starts[part] : starts[part + 1]]))
        tints = np.array([(255, 255, 255), *thing.tints]) / 255
        colours = model.colours * tints[model.tints]
        row = [self._instance_ids(thing), sight[:, 2], colours, normals]
        self._rows.append(np.column_stack(row)[shown])
        if thing.half_size[0]:
            self.outlines.append(points)

    def _instance_ids(self, thing: Prop) -> np.ndarray:
        ids = thing.model.labels.copy()
        for label in set(ids.tolist()):
            if label >= FIRST_INSTANCE_CLASS and not thing.in_crowd:
                ids[ids == label] = label * IDS_PER_CLASS + self._instances[label]
                self._instances[label] += 1
        return ids

    def _ego_vehicle(self) -> None:
        across = np.linspace(-0.05, 1.05, 23)
        bonnet = np.stack([across, 0.928 + 0.27 * (across - 0.55) ** 2], axis=1)
        self._overlay("ego vehicle", (34, 38, 46), np.vstack([bonnet, (1.05, 1.1), (-0.05, 1.1)]))
        turn = np.arange(24) * np.pi / 12
        ring, middle = np.stack([np.sin(turn), -2 * np.cos(turn)], 1) * 0.026, (0.563, 0.875)
        stalk = np.array([(-0.006, 0), (0.006, 0), (0.008, 0.06), (-0.008, 0.06)])
        steel = (190, 194, 200)
        self._overlay("ego vehicle", steel, stalk + middle)
        self._overlay("ego vehicle", steel, ring + middle)
        self._overlay("ego vehicle", (84, 85, 90), ring * 0.84 + middle)
        for tip in (0, 6, 12, 18):
            ray = np.array([ring[tip], ring[tip - 3] * 0.25, (0, 0), ring[tip + 3] * 0.25])
            self._overlay("ego vehicle", steel, ray + middle)

    def _overlay(self, name: str, colour: Colour, outline: np.ndarray) -> None:
        """Draw a convex shape, which is given in shares of the frame."""
        self._fill(_fixed_point(outline * self.size))
        self._rows.append(np.array([(label_id(name), 0, *colour, 0, 0, 0)]))

    def _fill(self, corners: np.ndarray) -> None:
        cv2.fillConvexPoly(self.parts, corners, self._count, cv2.LINE_8, SUBPIXEL_BITS)
        self._count += 1


def instance_map(raster: Raster, step: int) -> np.ndarray:
    """Return (H, W) uint16 ids of every `step`th pixel, inside Cityscapes' `out of roi` frame."""
    ids = raster.ids.take(raster.parts[::step, ::step])
    border = max(1, round(BORDER_PIXELS * ids.shape[1] / FULL_SIZE[0]))
    ids[:border] = ids[-border:] = ids[:, :border] = ids[:, -border:] = label_id("out of roi")
    return ids


def far_to_near(things: Sequence[Prop], camera: StreetCamera) -> Iterator[Prop]:
    """Yield each thing after all that it hides. Distance alone errs beside a long one, as a bus."""
    x, z, across, along = np.array([(t.x, t.z, *t.half_size) for t in things]).T
    ends = np.maximum([z - along, z + along], NEAR_METRES)
    bearings = [(x + s * across + camera.drift(end)) / end for s in (-1, 1) for end in ends]
    starts_before = np.min(bearings, 0)[:, None] < np.max(bearings, 0)
    beyond = ends[0][:, None] >= ends[1] - 1e-6
    outside = np.abs(x)[:, None] > np.abs(x)
    behind = starts_before & starts_before.T & (beyond | (outside & ~beyond.T))
    waiting = behind.sum(0) - z / (1 + z.max())
    for _ in things:
        chosen = waiting.argmin()
        waiting -= behind[chosen]
        waiting[chosen] = np.inf
        yield things[chosen]


def _fixed_point(pixels: np.ndarray) -> np.ndarray:
    return np.rint(pixels * 2**SUBPIXEL_BITS).astype(np.int32)
