"""The one reader of masks, however people draw and save them."""

import cv2
import numpy as np
from PIL import Image

from shards.images.pixels import LOSSY, is_grey, open_image, resize, size_of, stored_rgb
from shards.masks import Tolerance, changed, difference_mask
from shards.support.errors import InputError

JPEG_NOISE_LEVELS = 24
MIN_PICTURE_SHARE = 0.25
"""A file is a picture, and no plain mask, if so much of it is neither black nor its own paint."""
MAX_COLOURS, MIN_BLACK_SHARE = 32, 0.05
"""A mask with more colours is soft or was compressed, and must then have some black."""
MIN_COVERED_SHARE = 0.5
"""A mask misses the change if it covers less of the changed pixels."""


def read_mask(file: bytes, origin: object, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return (H, W) uint8 at the file's size, with 255 where the edit is. Soft edges are kept.

    The edit may be marked in white, 1 or colours on black, as paint on a clear layer, or as a
    clear or black hole in the source. The pair settles which is meant.
    """
    image = _in_levels(open_image(file, origin), origin)
    if image.mode == "L" and image.format == "PNG" and not any(image.histogram()[1:255]):
        return np.asarray(image)
    if image.has_transparency_data:
        layer = np.asarray(image.convert("RGBA"))
        if (alpha := layer[..., 3]).min() <= alpha.max() // 2 < alpha.max():
            return _from_layer(layer, source, target)
        if not alpha.any():
            return np.full(alpha.shape, 255 * changed(source, target).any(), np.uint8)
    colours = stored_rgb(image.convert("RGB") if image.has_transparency_data else image)
    lossy = image.format in LOSSY and not image.getcolors(2)
    return _painted(colours, lossy, origin, source)


def misses_change(
    mask: np.ndarray, source: np.ndarray, target: np.ndarray, tolerance: Tolerance | None
) -> bool:
    if not (changed(source, target) & (mask == 0)).any():
        return False
    change = difference_mask(source, target, tolerance) > 0
    return bool(change.any() and (mask[change] > 0).mean() < MIN_COVERED_SHARE)


def _in_levels(image: Image.Image, origin: object) -> Image.Image:
    """Floats may run from 0 to 1, or from 0 to 255."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.asarray(image)
    if not (values >= 0).all() or not np.isfinite(peak := values.max()):
        raise InputError(f"{origin} holds values that no mask has. Save it as 8-bit.")
    scale = 1 if 1 < peak <= 255 or not peak else 255 / peak
    return Image.fromarray(
        (np.round if image.mode == "F" else np.ceil)(values * scale).clip(0, 255).astype(np.uint8)
    )


def _from_layer(layer: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Choose between the paint and the hole, since tools differ on which of them is the edit."""
    alpha = cv2.convertScaleAbs(layer[..., 3], alpha=255 / layer[..., 3].max())
    layer, opaque = np.dstack([layer[..., :3], alpha]), alpha > 127
    paint, hole = _over_black(layer), 255 - layer[..., 3]
    if _is_picture(layer[..., :3][opaque]):
        return hole
    if not (mask := _marked(paint)).any():
        mask = layer[..., 3]
    change = resize(changed(source, target).view(np.uint8), size_of(hole))
    marked = mask > 0 if (mask > 0)[opaque].any() else opaque
    return hole if change[~opaque].mean() > change[marked].mean() else mask


def _painted(colours: np.ndarray, lossy: bool, origin: object, source: np.ndarray) -> np.ndarray:
    peak, sampled = np.maximum.reduce(cv2.split(colours)), colours[::4, ::4].reshape(-1, 3)
    black = peak <= JPEG_NOISE_LEVELS * lossy
    if _is_picture(sampled):
        if source.ndim == 3 and black.any():
            differs = changed(resize(source, size_of(colours)), colours)
            if differs[~black].mean() < MIN_PICTURE_SHARE:
                return _full(black & differs)
        flat = len(np.unique(sampled, axis=0)) <= MAX_COLOURS
        if not flat and (black.mean() < MIN_BLACK_SHARE or not (lossy or is_grey(colours))):
            raise InputError(f"{origin} is no mask. Mark the edit in white or colour, on black.")
    if not black.any() and (unlike := _unlike_the_border(colours)).any():
        return _full(unlike)
    if lossy:  # which rings round every edge
        paint = np.median(peak[peak >= peak.max() // 2])
        return _full(peak > max(JPEG_NOISE_LEVELS, paint / 2))
    return _marked(colours)


def _unlike_the_border(colours: np.ndarray) -> np.ndarray:
    """Where nothing is black, as for red on white, the border's colour is the background."""
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    distance = np.abs(colours - np.median(border, axis=0)).max(2)
    return distance > max(JPEG_NOISE_LEVELS, distance.max() / 2)


def _marked(colours: np.ndarray) -> np.ndarray:
    """Light greys with steps between them are soft. Any other value but black is the edit."""
    peak = np.maximum.reduce(cv2.split(colours))
    soft = peak.max() > 127 and is_grey(colours) and ((peak > 0) & (peak < peak.max())).any()
    return peak if soft else _full(peak > 0)


def _is_picture(pixels: np.ndarray) -> bool:
    """Take (N, 3) colours. The paint is the median of those that are not black."""
    if not len(lit := pixels[pixels.max(1) > JPEG_NOISE_LEVELS].astype(np.int16)):
        return False
    unlike = np.abs(lit - np.median(lit, axis=0)).max(1) > JPEG_NOISE_LEVELS
    return int(unlike.sum()) >= MIN_PICTURE_SHARE * len(pixels)


def _over_black(layer: np.ndarray) -> np.ndarray:
    return cv2.multiply(layer[..., :3], cv2.merge([layer[..., 3]] * 3), scale=1 / 255)


def _full(marked: np.ndarray) -> np.ndarray:
    return marked.view(np.uint8) * np.uint8(255)
