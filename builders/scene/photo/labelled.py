"""A labelled photo pairs the pixels with their scene, at the photo's own size."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from builders.scene.backdrop import hull
from builders.scene.classes import BACKDROP, BORDER, FLAT, ROAD
from builders.scene.photo.filters import LOG_OFFSET
from builders.scene.scene import Scene, Thing, clipped, grown, nonempty, window
from shards.images.pixels import resize, size_of
from shards.masks import Box, scaled_box

UNUSABLE = 0
"""Objects, their shadows and street furniture have this label in `LabelledPhoto.backdrop`."""
CONTACT_M = {True: (0.45, 0.16), False: (0.25, 0.07)}
"""A vehicle, and anything else, darkens the picture this far beside and below its base."""
MIN_BASE_SHARE = {True: 0.25, False: 0.1}
"""At least this lowest share of a vehicle, and of anything else, covers the ground under it."""
LOOSENESS = 0.004
"""An annotated outline strays from the true one by up to this share of the picture's height."""
BORDER_SHARE = 0.008
"""The unlabelled frame around a map is at most this share of its height."""
LIGHT_REACH_M = 1.5
"""An object's light is measured on the ground this far beside it."""
ROAD_GRID = (128, 64)
"""The road's colour is measured at this size."""
BRIGHTNESS, RED, BLUE, BLACK, SUN = range(5)
"""These index a light: the ground's log brightness, the road's two log colour ratios, the darkest
grey level nearby, and the log contrast between the road's sunlit and shaded parts."""


@dataclass(frozen=True)
class LabelledPhoto:
    pixels: np.ndarray
    scene: Scene

    @classmethod
    def of(cls, pixels: np.ndarray, scene: Scene) -> "LabelledPhoto":
        """Scale the scene to the photo, and continue it through the map's unlabelled frame."""
        size, old = size_of(pixels), size_of(scene.labels)
        scale = size[1] / old[1]
        labels, owners, feet = (
            resize(_borderless(plane, scene.labels), size)
            for plane in (scene.labels, scene.owners, scene.feet)
        )
        if scale != 1:
            feet = cv2.multiply(feet, np.array([scale]))
        things = {}
        for number, thing in scene.things.items():
            near = window(scaled_box(thing.box, old, size), 2 + round(BORDER_SHARE * size[1]))
            if (mask := owners[near] == number).any():
                things[number] = replace(thing, foot=round(thing.foot * scale)).seen_as(mask, near)
        return cls(pixels, Scene(labels, owners, feet, things, scene.ground.resized(*size)))

    @property
    def slack(self) -> float:
        """Return how many pixels an annotated outline may stray from the true one."""
        return max(LOOSENESS * len(self.pixels), 1)

    def box_of(self, box: Box, scene: Scene) -> Box:
        """Return a box of another scene's maps in the photo's pixels, at least one each way."""
        return nonempty(scaled_box(box, size_of(scene.labels), size_of(self.pixels)))

    @cached_property
    def backdrop(self) -> np.ndarray:
        """Return the labels of the pixels that may be copied into a hole, and else `UNUSABLE`."""
        labels = self.scene.labels
        usable = cv2.LUT(labels, BACKDROP * np.arange(256, dtype=np.uint8))
        for thing in self.scene.things.values():
            box, zone = self.contact(thing)
            usable[window(box)][zone & FLAT[labels[window(box)]]] = UNUSABLE
        # Outlines are loose, so the pixels beside an object may still show it.
        reach = 2 * max(round(len(labels) / 400), 1) + 1
        return usable * cv2.erode(np.sign(usable), np.ones((reach, reach), np.uint8))

    def base(self, thing: Thing, box: Box) -> np.ndarray:
        """Return the mask, within a box, of the ground that lies under the thing."""
        ground, (_, top, _, bottom) = self.scene.ground, thing.box
        far_end = ground.foot_at(ground.distance(thing.foot) + thing.kind.length)
        first = min(far_end, bottom - (bottom - top) * MIN_BASE_SHARE[thing.kind.is_vehicle])
        mask = self.scene.mask(thing, box)
        mask[: max(round(first) - box[1], 0)] = False
        outlines, _ = cv2.findContours(
            mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        return hull(np.concatenate(outlines).reshape(-1, 2), mask.shape) if outlines else mask

    def contact_reach(self, thing: Thing) -> tuple[float, float]:
        """Return `CONTACT_M` in columns and rows, at the thing's distance."""
        scale = self.scene.ground.pixels_per_metre(thing.foot)
        across, down = CONTACT_M[thing.kind.is_vehicle]
        return across * scale + 1, down * scale + 1

    def contact(self, thing: Thing) -> tuple[Box, np.ndarray]:
        """Return a box, and the mask within it that the thing darkens under a cloudy sky."""
        across, down = map(round, self.contact_reach(thing))
        box = clipped(grown(thing.box, across, down), self.pixels)
        kernel = np.ones((2 * down + 1, 2 * across + 1), np.uint8)
        return box, cv2.dilate(self.base(thing, box).view(np.uint8), kernel).view(bool)

    def light(self, box: Box) -> np.ndarray:
        """Measure the light in which an object with this box stands."""
        reach = LIGHT_REACH_M * self.scene.ground.pixels_per_metre(box[3])
        x0, y0, x1, y1 = box
        near = window(grown((x0, y1 - (y1 - y0) // 8, x1, y1), reach, reach / 6 + 2))
        ground = self.pixels[near][::2, ::2][FLAT[self.scene.labels[near][::2, ::2]]]
        road, sun = self._road
        # Shadows darken some of that ground, so a little more than the median is its own level.
        level = _percentile(ground[:, 1], 60) if len(ground) > 16 else road[1]
        around = self.pixels[window(grown(box, 2 * reach, reach / 2))][::3, ::3, 1]
        black = _percentile(around if around.size else self.pixels[::8, ::8, 1], 1)
        red, green, blue = np.log(road + LOG_OFFSET)
        return np.array([np.log(level + float(LOG_OFFSET)), red - green, blue - green, black, sun])

    @cached_property
    def _road(self) -> tuple[np.ndarray, float]:
        """Return the road's median colour, and the log contrast of the shadows on it."""
        small = cv2.resize(self.pixels, ROAD_GRID)
        road = (resize(self.scene.labels, ROAD_GRID) == ROAD).view(np.uint8)
        road = cv2.erode(road, np.ones((5, 5), np.uint8)).view(bool)  # clear of the cars' shadows
        if np.count_nonzero(road) < ROAD_GRID[1]:
            road[:] = True
        levels = cv2.medianBlur(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), 3)[road]
        dark, lit = (_percentile(levels, percent) + LOG_OFFSET for percent in (4, 92))
        colour = np.array([_percentile(channel, 50) for channel in small[road].T])
        return colour, float(np.log(lit / dark))


def _percentile(levels: np.ndarray, percent: float) -> float:
    """Return a percentile of uint8 levels from their histogram, which needs no sorting."""
    return float(np.bincount(levels.ravel()).cumsum().searchsorted(levels.size * percent / 100))


def _borderless(plane: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Repeat a map's outermost labelled pixels over its frame, where the photo goes on."""
    limit = round(BORDER_SHARE * len(labels))
    edges = (labels[:limit], labels[::-1][:limit], labels.T[:limit], labels.T[::-1][:limit])
    top, bottom, left, right = (int(BORDER[edge].all(axis=1).sum()) for edge in edges)
    inner = plane[top : len(plane) - bottom, left : plane.shape[1] - right]
    return cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_REPLICATE)
