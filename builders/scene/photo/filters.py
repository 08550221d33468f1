"""These small image filters are shared by matting, shadows and blending."""

import cv2
import numpy as np

LOG_OFFSET = 8
"""This many grey levels are added before a logarithm, so that noise in the dark stays small."""


def grey(colours: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY).astype(np.float32)


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma)


def dilated(mask: np.ndarray, radius: float) -> np.ndarray:
    """Grow a bool mask by a disc, or shrink it if the radius is negative."""
    if radius < 0:
        return ~dilated(~mask, -radius)
    return distance_to(mask) <= radius


def distance_to(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from a bool mask, in pixels."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def ramp(values: np.ndarray, zero_at: float, one_at: float) -> np.ndarray:
    """Map values smoothly on to the range from 0 to 1."""
    share = np.clip((values - np.float32(zero_at)) / np.float32(one_at - zero_at), 0, 1)
    return share * share * (3 - 2 * share)


def mixed(under: np.ndarray, over: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Lay (h, w, 3) colours over others with an (h, w) alpha. The result is float32."""
    return under + (over.astype(np.float32, copy=False) - under) * alpha[..., None]


def as_bytes(values: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def diffused(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Spread the `known` values smoothly over the whole image, by a push-pull pyramid.

    The result approximates the membrane of Poisson blending. With nothing known, it is zero.
    """
    weights = known.astype(np.float32)
    planes = values.reshape(*known.shape, -1) * weights[..., None]
    levels: list[np.ndarray] = [np.dstack([planes, weights]).astype(np.float32, copy=False)]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1], borderType=cv2.BORDER_REPLICATE))
    top = levels.pop()
    spread = top / np.maximum(top[..., -1:], 1e-12)
    for level in reversed(levels):
        coarse = cv2.pyrUp(spread, dstsize=level.shape[1::-1])
        # A pixel whose footprint is half known trusts its own mean, so that edges are met closely.
        weight = level[..., -1:]
        spread = level / np.maximum(weight, 0.5) + coarse * np.maximum(1 - 2 * weight, 0)
    return spread[..., :-1].reshape(values.shape)


def log_ratio(colours: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.log((colours + np.float32(LOG_OFFSET)) / (others + np.float32(LOG_OFFSET)))


def with_gain(colours: np.ndarray, log_gain: np.ndarray) -> np.ndarray:
    """Undo `log_ratio`: scale the colours by the exponential of `log_gain`."""
    return (colours + np.float32(LOG_OFFSET)) * np.exp(log_gain) - LOG_OFFSET


def nearest(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Give each pixel the value of the nearest `known` one, of which there must be some."""
    _, ranks = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[known][ranks - 1]
