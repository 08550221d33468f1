"""Pixel scores of one sample. Images are uint8: (H, W) label ids or (H, W, 3) RGB."""

import math

import cv2
import numpy as np

from shards.images.pixels import size_of
from shards.masks import changed

RGB_MATCH = 24
"""An RGB pixel has the target's value when each channel is within this of it."""
MASK_THRESHOLD = 0.5


def change_iou(source: np.ndarray, prediction: np.ndarray, target: np.ndarray) -> float:
    """Return the IoU of the pixels that did change and those that should, or 1 for none."""
    return iou(changed(source, prediction), changed(source, target))


def edit_accuracy(source: np.ndarray, prediction: np.ndarray, target: np.ndarray) -> float:
    """Return the share of the pixels that did or should change that end as the target has them."""
    either = changed(source, prediction) | changed(source, target)
    if source.ndim == 2:
        right = prediction == target
    else:
        right = cv2.inRange(cv2.absdiff(prediction, target), (0, 0, 0), (RGB_MATCH,) * 3) > 0
    return iou(right & either, either)


def mask_errors(
    prediction: np.ndarray, target: np.ndarray, mask: np.ndarray
) -> tuple[float, float]:
    """Return the error inside and outside `mask`, from 0 to 1, or NaN for an empty region.

    It is the share of wrong labels, or the mean absolute difference of RGB values.
    """
    if target.ndim == 2:
        error, worst = (prediction != target).view(np.uint8), 1
    else:
        error, worst = cv2.absdiff(prediction, target), 3 * 255
    inside, outside = (
        sum(np.ravel(cv2.mean(error, region.view(np.uint8)))) / worst if region.any() else math.nan
        for region in (mask > 0, mask == 0)
    )
    return inside, outside


def enlarged_mask(predicted: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Resize a model's `where` mask, 0 to 1 at any resolution, to the size of the image `like`."""
    return cv2.resize(predicted.astype(np.float32), size_of(like), interpolation=cv2.INTER_LINEAR)


def mask_iou(predicted: np.ndarray, mask: np.ndarray) -> float:
    """Return the IoU of a model's `where` mask with the sample's own."""
    return iou(enlarged_mask(predicted, mask) > MASK_THRESHOLD, mask > 0)


def class_overlaps(prediction: np.ndarray, target: np.ndarray, classes: int) -> np.ndarray:
    """Return (2, classes): each class's intersection and union in pixels, to sum over a set."""
    wrong = prediction != target
    wanted = cv2.calcHist([target], [0], None, [classes], [0, classes]).ravel().astype(np.int64)
    missed, invented = (np.bincount(x[wrong], minlength=classes) for x in (target, prediction))
    return np.stack([wanted - missed, wanted + invented])


def iou(a: np.ndarray, b: np.ndarray) -> float:
    union = np.count_nonzero(a | b)
    return float(np.count_nonzero(a & b) / union) if union else 1.0
