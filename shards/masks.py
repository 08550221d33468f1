"""The mask of what changed between a source and its target."""

import cv2
import numpy as np
from pydantic import Field

from shards.support.settings import Settings

RGB_CHANGE = 12
"""An RGB pixel has changed when a channel moves by more than this."""
SPECK_FRACTION = 2e-4
"""A changed patch smaller than this share of the image is noise, if there is a larger one."""

Box = tuple[int, int, int, int]
NO_BOX: Box = (0, 0, 0, 0)


class Tolerance(Settings):
    """Two RGB images that are not aligned may differ by this much outside the edit."""

    shift_fraction: float = Field(default=0.024, gt=0, le=0.25)
    """An object may move this far along each axis, in widths of the image."""
    brightness_levels: int = Field(default=20, ge=0, le=255)
    """Brightness may differ by this much, once the light of the two images has been matched."""
    colour_levels: int = Field(default=8, ge=0, le=255)
    """Each chroma channel of YCrCb may differ by this much."""


def changed(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the plain difference as (H, W) bool: exact for label maps, thresholded for RGB."""
    if source.ndim == 2:
        return source != target
    still = cv2.inRange(cv2.absdiff(source, target), (0, 0, 0), (RGB_CHANGE,) * 3)
    return still == 0


def as_mask(marked: np.ndarray) -> np.ndarray:
    return marked.view(np.uint8) * np.uint8(255)


def difference_mask(
    source: np.ndarray, target: np.ndarray, tolerance: Tolerance | None = None
) -> np.ndarray:
    """Return an (H, W) uint8 mask, with 255 where something changed and 0 elsewhere.

    Label maps are differenced exactly. An RGB mask is cleaned of specks and pinholes; with a
    `tolerance`, it also leaves out what only shifted a little or was lit differently.
    """
    if source.ndim == 2:
        return as_mask(changed(source, target))
    if tolerance:
        return _tolerant(source, target, tolerance)
    return _cleaned(as_mask(changed(source, target)))


def shift_pixels(shift_fraction: float, width: int) -> int:
    return max(1, round(shift_fraction * width))


def bounding_box(mask: np.ndarray) -> Box:
    """Return `x0 y0 x1 y1` of a bool or uint8 mask, end exclusive, or zeros if it is empty."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x, y, x + width, y + height


def main_patch_box(mask: np.ndarray, source: np.ndarray, target: np.ndarray) -> Box:
    """Bound the patch of an RGB pair's mask that changed most. Others are things that turned."""
    count, patches = cv2.connectedComponents(mask)
    if count == 1:
        return NO_BOX
    change = np.square(cv2.absdiff(source, target)[mask > 0], dtype=np.float32).sum(1)
    return bounding_box(patches == np.bincount(patches[mask > 0], change)[1:].argmax() + 1)


def scaled_box(box: Box, old: tuple[int, int], new: tuple[int, int]) -> Box:
    """Scale a box along with its image, from the size `old` to `new`."""
    (x0, y0, x1, y1), across, down = box, new[0] / old[0], new[1] / old[1]
    return round(x0 * across), round(y0 * down), round(x1 * across), round(y1 * down)


def _cleaned(mask: np.ndarray) -> np.ndarray:
    x0, y0, x1, y1 = bounding_box(mask)
    if x1:
        window = mask[max(0, y0 - 2) : y1 + 2, max(0, x0 - 2) : x1 + 2]
        _, patches, stats, _ = cv2.connectedComponentsWithStats(window)
        areas = stats[1:, cv2.CC_STAT_AREA]
        kept = np.append(False, areas >= min(SPECK_FRACTION * mask.size, areas.max()))
        without_specks = window * kept.take(np.asarray(patches))
        window[:] = cv2.morphologyEx(without_specks, cv2.MORPH_CLOSE, _square(1))
    return mask


def _tolerant(source: np.ndarray, target: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """Find colours that have no match nearby in the other image, and grow them to whole things."""
    reach = shift_pixels(tolerance.shift_fraction, source.shape[1])
    limits = np.array([tolerance.brightness_levels, *[tolerance.colour_levels] * 2], float)
    a, b = (cv2.cvtColor(x, cv2.COLOR_RGB2YCrCb) for x in (source, _relit(target, source)))

    def beyond(excess: np.ndarray) -> np.ndarray:
        return cv2.bitwise_not(cv2.inRange(excess, np.zeros(3), limits))

    def unmatched(image: np.ndarray, other: np.ndarray) -> np.ndarray:
        low, high = cv2.erode(other, _square(reach)), cv2.dilate(other, _square(reach))
        return beyond(cv2.add(cv2.subtract(image, high), cv2.subtract(low, image)))

    seeds = unmatched(a, b) | unmatched(b, a)
    solid_seeds = cv2.morphologyEx(seeds, cv2.MORPH_OPEN, _square(1))
    mask, difference = solid_seeds if solid_seeds.any() else seeds, cv2.absdiff(a, b)
    # Colour leads far round a thing, where brightness would stray into its neighbours' shadows.
    tinted = beyond(cv2.multiply(difference, np.array([0.0, 1, 1, 0])))
    growth = (seeds, reach), (tinted, 2 * reach), (beyond(difference), (reach + 1) // 2)
    for pixels, steps in growth:
        for _ in range(steps):
            mask = mask | cv2.dilate(mask, _square(1)) & pixels
    # A thing that grew differs only in a ring, or part of one, round its old self.
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _square(reach))
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(mask, cv2.convexHull(outline), (255,))
    return _cleaned(mask)


def _relit(image: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Relight `image` to match `like`. The median keeps edited things out of the estimate."""
    ours, theirs = (
        cv2.resize(x, (24, 16), interpolation=cv2.INTER_NEAREST).sum(2, np.float32) + 1
        for x in (image, like)
    )
    gain = cv2.medianBlur(cv2.medianBlur(theirs / ours, 5), 5)
    gain = cv2.resize(gain, image.shape[1::-1])
    return cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U)


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1,) * 2, np.uint8)
