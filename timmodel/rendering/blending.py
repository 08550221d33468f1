"""Set the rendering of an edit into the real photograph, which is kept everywhere else."""

import cv2
import numpy as np

from shards.images.pixels import alike_in_shape, resize, size_of
from shards.masks import bounding_box
from shards.support.errors import InputError

MARGIN = 0.006
"""An outline in a map may be this far from the object's own, in widths of the photo."""
SHADOW = 0.1
"""A change's shadow is taken to reach this far below it, in heights of the change."""
SURROUNDINGS = 0.02
"""Colour is matched from a band this wide round the region, in widths of the photo."""
MIN_KNOWN = 0.02
"""A class is matched only if the band holds this many of its pixels for each in the region."""


def check_photo(photo: np.ndarray, labels: np.ndarray, origin: object = "the photo") -> None:
    if not alike_in_shape(photo, labels):
        (width, height), (map_width, map_height) = size_of(photo), size_of(labels)
        raise InputError(
            f"{origin} is {width}x{height}, which is not the shape of the {map_width}x{map_height} "
            "map. Give the photo that the map describes, cropped alike."
        )


def edited_region(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return a uint8 mask of what to render: each change, its outline, shadow and enclosed area.

    An object that was pulled closer changes the map only in a ring round its old self. A class
    that took no part, such as a person in front of a removed car, is not enclosed.
    """
    changed = before != after
    side = 1 + 2 * max(1, round(MARGIN * changed.shape[1]))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    widened = cv2.dilate(changed.view(np.uint8), disc)
    hulls, involved = np.zeros_like(widened), np.zeros(256, np.uint8)
    for outline in cv2.findContours(widened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        _, _, _, height = cv2.boundingRect(outline)
        lowered = outline + np.array([0, round(SHADOW * height)], np.int32)
        cv2.fillConvexPoly(hulls, cv2.convexHull(np.concatenate([outline, lowered])), (1,))
    involved[before[changed]] = involved[after[changed]] = 1
    return np.maximum(widened, hulls * involved.take(after))


def blend(
    photo: np.ndarray, rendered: np.ndarray, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Blend `rendered`, which shows `after` at the photo's size, into the `photo` of `before`."""
    size = size_of(photo)
    before, after = resize(before, size), resize(after, size)
    region = edited_region(before, after)
    if not region.any():
        return photo
    band, feather = (max(2, round(share * size[0])) for share in (SURROUNDINGS, MARGIN))
    x0, y0, x1, y1 = bounding_box(region)
    window = np.s_[max(0, y0 - band) : y1 + band, max(0, x0 - band) : x1 + band]
    distance = cv2.distanceTransform(1 - region[window], cv2.DIST_L2, 3)
    real, drawn = photo[window].astype(np.float32), rendered[window].astype(np.float32)
    known = (distance > 0) & (distance <= band)
    opacity = (1 - distance / feather).clip(0, 1)
    drawn += _correction(real - drawn, known, after[window], opacity > 0, feather)
    result = photo.copy()
    result[window] = (real + opacity[..., None] * (drawn - real)).round().clip(0, 255)
    return result


def _correction(
    error: np.ndarray, known: np.ndarray, labels: np.ndarray, wanted: np.ndarray, softness: int
) -> np.ndarray:
    """Carry the rendering's error inwards, class by class, so that no road tints a car.

    A class that is not in the surroundings, such as a new object's, takes their median error.
    """
    correction = np.zeros_like(error)
    if known.any():
        correction[:] = np.median(error[known], axis=0)
    for label in np.unique(labels[wanted]):
        own = labels == label
        if (weight := own & known).sum() >= MIN_KNOWN * (own & wanted).sum():
            weights = weight[..., None].astype(np.float32)
            correction[own] = _spread(np.dstack([error * weights, weights]))[own]
    return cv2.GaussianBlur(correction, (0, 0), softness / 4)


def _spread(weighted: np.ndarray) -> np.ndarray:
    """Fill the gaps of (H, W, 4), premultiplied by its last channel, from ever coarser means."""
    values, weight = weighted[..., :3], weighted[..., 3:]
    if max(weight.shape) <= 2:
        return np.zeros_like(values) + values.sum((0, 1)) / max(weight.sum(), 1e-20)
    coarse = cv2.pyrUp(_spread(cv2.pyrDown(weighted)), dstsize=size_of(weight))
    trust = (2 * weight).clip(0, 1)
    return trust * values / weight.clip(1e-20) + (1 - trust) * coarse
