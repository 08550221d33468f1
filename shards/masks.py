"""The mask of what changed between a source and its target."""

import cv2
import numpy as np

RGB_CHANGE = 12
"""An RGB pixel has changed when a channel moves by more than this."""

Box = tuple[int, int, int, int]
NO_BOX: Box = (0, 0, 0, 0)


def changed(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(H, W) bool: the plain difference, exact for label maps and thresholded for RGB."""
    if source.ndim == 2:
        return source != target
    still = cv2.inRange(cv2.absdiff(source, target), (0, 0, 0), (RGB_CHANGE,) * 3)
    return still == 0


def difference_mask(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(H, W) uint8: 255 where something changed, and 0 elsewhere."""
    return changed(source, target).view(np.uint8) * np.uint8(255)


def bounding_box(mask: np.ndarray) -> Box:
    """`x0 y0 x1 y1` of a bool or uint8 mask, end exclusive; zeros if it is empty."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x, y, x + width, y + height
