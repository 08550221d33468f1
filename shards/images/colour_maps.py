"""Label ids from a colour map.

A colour that classes share means the lowest of their ids, except for Cityscapes' black.
"""

import cv2
import numpy as np

from shards.labels import LabelSpace, cityscapes
from shards.support.errors import InputError

JPEG_TOLERANCE = 24
"""JPEG compression moves the colour inside a region by up to this many RGB units."""
MIN_RECOGNISED = 0.6
"""A JPEG is no colour map if any part of it has a smaller share of pixels near a class's colour."""
PARTS = 2, 4
"""Colours are judged in this many parts, down and across, as a photo may lie beside its map."""
UNLABELLED, EGO_VEHICLE, OUT_OF_ROI, STATIC = 0, 1, 3, 4
FRAME = 5 / 1024
"""The `out of roi` frame round a Cityscapes map is this thick, in heights of the map."""
_PACKING = np.array([1 << 16, 1 << 8, 1], np.int32)


def ids_from_colours(rgb: np.ndarray, space: LabelSpace, lossy: bool, origin: object) -> np.ndarray:
    ids = _nearest_ids(rgb, space, lossy, origin)
    return with_void_placed(ids) if space == cityscapes() else ids


def has_class_colours(rgb: np.ndarray, space: LabelSpace) -> bool:
    """Tell whether most of what is not black has the colour of some class."""
    packed, palette = (x.astype(np.int32) @ _PACKING for x in (rgb[::4, ::4], space.palette))
    lit = packed[packed > 0]
    return 2 * np.isin(lit, palette).sum() > len(lit)


def with_void_placed(ids: np.ndarray) -> np.ndarray:
    """Tell Cityscapes' void classes apart by place, since no model has learnt the rare id 0."""
    black = ids == UNLABELLED
    ids[black] = STATIC
    ids[np.logical_and.accumulate(black[::-1])[::-1]] = EGO_VEHICLE
    thickness = round(FRAME * len(ids))
    black[thickness : len(ids) - thickness, thickness : ids.shape[1] - thickness] = False
    ids[black] = OUT_OF_ROI
    return ids


def _nearest_ids(rgb: np.ndarray, space: LabelSpace, lossy: bool, origin: object) -> np.ndarray:
    packed = rgb.astype(np.int32) @ _PACKING
    present = np.zeros(1 << 24, bool)
    present[packed] = True
    codes = np.flatnonzero(present)
    colours = np.stack([codes >> 16, codes >> 8 & 255, codes & 255], 1).astype(np.float32)
    palette = space.palette.astype(np.float32)
    squares = (colours**2).sum(1)[:, None] - 2 * colours @ palette.T + (palette**2).sum(1)
    nearest, near = np.zeros(1 << 24, np.uint8), present
    nearest[codes] = squares.argmin(1)
    lossy = lossy and squares.min(1).max() != 0  # a WebP may be lossless
    near[codes] = squares.min(1) <= (JPEG_TOLERANCE**2 if lossy else 0)
    ids, sure = nearest[packed], near[packed]
    if lossy:  # the blend along a border can look like a third class, but only in a thin line
        square = np.ones((3, 3), np.uint8)
        inside = cv2.erode(ids, square) == cv2.dilate(ids, square)
        sure &= cv2.dilate(inside.view(np.uint8), square) > 0
    if sure.all():
        return ids
    recognised = cv2.resize(sure.astype(np.float32), PARTS[::-1], interpolation=cv2.INTER_AREA)
    if not lossy or recognised.min() < MIN_RECOGNISED:
        y, x = np.unravel_index((~near[packed]).argmax(), sure.shape)
        raise InputError(
            f"{origin} has the colour {tuple(rgb[y, x].tolist())} at ({x}, {y}), which is no "
            f"{space.name} class. Give a label map, scaled only by nearest neighbour."
        )
    _, source = cv2.distanceTransformWithLabels(
        (~sure).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return ids[sure].take(np.asarray(source, np.intp) - 1)
