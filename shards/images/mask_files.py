"""The one reader of masks, however people draw and save them."""

import cv2
import numpy as np
from PIL import Image

from shards.images.pixels import LOSSY, is_grey, open_image, resize, size_of, stored_rgb
from shards.masks import Tolerance, as_mask, changed, difference_mask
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
        alpha = layer[..., 3]
        if alpha.min() <= alpha.max() // 2 < alpha.max():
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
    """Convert a mask of floats or wide integers to 8 bits. Floats may run to 1, or to 255."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.asarray(image)
    if not (values >= 0).all() or not np.isfinite(peak := values.max()):
        raise InputError(f"{origin} holds values that no mask has. Save it as 8-bit.")
    scale = 1 if 1 < peak <= 255 or not peak else 255 / peak
    rounded = np.round if image.mode == "F" else np.ceil
    return Image.fromarray(rounded(values * scale).clip(0, 255).astype(np.uint8))


def _from_layer(layer: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Choose between the paint and the hole, since tools differ on which of them is the edit."""
    colours = layer[..., :3]
    alpha = cv2.convertScaleAbs(layer[..., 3], alpha=255 / layer[..., 3].max())
    opaque, hole = alpha > 127, 255 - alpha
    if _is_picture(colours[opaque]):
        return hole
    over_black = cv2.multiply(colours, cv2.merge([alpha] * 3), scale=1 / 255)
    if not (mask := _marked(over_black)).any():
        mask = alpha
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
                return as_mask(black & differs)
        flat = len(np.unique(sampled, axis=0)) <= MAX_COLOURS
        if not flat and (black.mean() < MIN_BLACK_SHARE or not (lossy or is_grey(colours))):
            raise InputError(f"{origin} is no mask. Mark the edit in white or colour, on black.")
    if not black.any() and (unlike := _unlike_the_border(colours)).any():
        return as_mask(unlike)
    if lossy:  # which rings round every edge
        paint = np.median(peak[peak >= peak.max() // 2])
        return as_mask(peak > max(JPEG_NOISE_LEVELS, paint / 2))
    return _marked(colours)


def _unlike_the_border(colours: np.ndarray) -> np.ndarray:
    """Mark what differs from the border's colour, for a mask with no black, as red on white."""
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    distance = np.abs(colours - np.median(border, axis=0)).max(2)
    return distance > max(JPEG_NOISE_LEVELS, distance.max() / 2)


def _marked(colours: np.ndarray) -> np.ndarray:
    """Mark all that is not black as the edit. Light greys with steps between them stay soft."""
    peak = np.maximum.reduce(cv2.split(colours))
    soft = peak.max() > 127 and is_grey(colours) and ((peak > 0) & (peak < peak.max())).any()
    return peak if soft else as_mask(peak > 0)


def _is_picture(pixels: np.ndarray) -> bool:
    """Tell whether (N, 3) colours stray from the paint, the median of those that are not black."""
    if not len(lit := pixels[pixels.max(1) > JPEG_NOISE_LEVELS].astype(np.int16)):
        return False
    unlike = np.abs(lit - np.median(lit, axis=0)).max(1) > JPEG_NOISE_LEVELS
    return int(unlike.sum()) >= MIN_PICTURE_SHARE * len(pixels)
