"""Hide the seams within a fill and at its rim, in the gradient domain."""

import cv2
import numpy as np
from scipy import fft

from builders.scene.photo.filters import blurred, diffused, log_ratio, mixed, with_gain
from builders.scene.scene import window
from shards.images.pixels import size_of
from shards.masks import bounding_box

MAX_LOG_GAIN = 0.7
"""Blending and tinting scale a colour by at most the exponential of this."""
MAX_SHARPENING = 1.4
"""Fine detail is strengthened at most so many times."""
DETAIL_SIGMA = 1.5
"""Fine detail is what a Gaussian blur of so many pixels takes away."""
RIM_CELLS = 3
"""The rim of a hole lies within so many cells of the field."""
SEAM_REACH = 0.2
"""A step between two patches is spread over this share of the hole's side."""


def seam_offsets(
    field: np.ndarray, hole: np.ndarray, guide: np.ndarray, sources: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return the (H, W, 3) colours that, added to a field's patches, cancel the steps between them.

    Two neighbours of one class should differ as they do within either one's source. The offsets
    solve that screened Poisson equation, by a cosine transform. They go on over the rim, so
    that `meet_rim` sees them.
    """
    at = window(bounding_box(hole), RIM_CELLS)
    divergence = np.zeros((*hole.shape, 3), np.float32)
    for step in ((0, 1), (1, 0)):
        alike = (guide == np.roll(guide, -1, axis=step[1])) & np.roll(hole, -1, axis=step[1])
        here = np.argwhere(hole & alike)
        there, shift = here + step, np.array([0, *step])
        ours, theirs = field[tuple(here.T)], field[tuple(there.T)]
        places = [tuple(place.T) for place in (ours, theirs - shift, ours + shift, theirs)]
        a, b, c, d = (sources[place][:, :3] for place in places)
        real = np.all([labels[place] for place in places], axis=0)
        jump = (a - b + c - d) / 2 * real[:, None]
        divergence[tuple(there.T)] += jump
        divergence[tuple(here.T)] -= jump
    down, across = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in hole[at].shape)
    screen = 1 / (SEAM_REACH**2 * np.count_nonzero(hole))
    spectrum = fft.dctn(divergence[at], axes=(0, 1)) / (down[:, None] + across + screen)[..., None]
    divergence[at] = fft.idctn(spectrum, axes=(0, 1))
    return blurred(divergence, 0.8)


def meet_rim(
    filled: np.ndarray, pixels: np.ndarray, rim: np.ndarray, flat: np.ndarray
) -> np.ndarray:
    """Scale the fill smoothly to equal `pixels` on the `rim`, ground and uprights apart."""
    size = (rim.shape[1] + 1) // 2, (rim.shape[0] + 1) // 2
    difference = np.zeros_like(filled)
    difference[rim] = log_ratio(pixels[rim], np.maximum(filled[rim], 0)).clip(
        -MAX_LOG_GAIN, MAX_LOG_GAIN
    )

    def halved(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA)

    share, flat = halved(rim.astype(np.float32)), halved(flat)
    means = halved(difference) / np.maximum(share, 1e-6)[..., None]
    upright, ground = (diffused(means, share * part) for part in (flat < 0.1, flat > 0.9))
    return with_gain(filled, cv2.resize(mixed(upright, ground, flat), size_of(rim)))


def with_detail(
    filled: np.ndarray, wanted: np.ndarray, hole: np.ndarray, texture: np.ndarray
) -> np.ndarray:
    """Strengthen the fine detail of a fill, which averaging weakens.

    `texture` is the strength that the fill has, and `wanted` is that of its class around the hole.
    """
    reach = max(round(np.count_nonzero(hole) ** 0.5 / 4), 3)
    ours, theirs = (
        cv2.blur(strength * hole, (reach, reach)) + 1e-3 for strength in (texture, wanted)
    )
    gain = cv2.resize(np.clip(theirs / ours, 1, MAX_SHARPENING) - 1, size_of(filled))
    return filled + (filled - blurred(filled, DETAIL_SIGMA)) * gain[..., None]
