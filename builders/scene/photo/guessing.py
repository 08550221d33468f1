"""Make the first guess of a hole, which PatchMatch then rebuilds from real patches.

Each class's colour and texture are diffused into the hole. Edges that meet its rim are carried on
in the three directions that a street has: upright, level, and towards the vanishing point.
"""

import cv2
import numpy as np
from numba import njit

from builders.scene.classes import FLAT, TERRAIN, VEGETATION, among
from builders.scene.photo.filters import blurred, diffused

SHAPELESS = among(VEGETATION, TERRAIN)
"""The edges within these classes do not go on."""
GRAIN_PERCENTILE = 70
"""A class's texture is capped at this percentile, above which it is lane lines and other edges."""
EDGE_NOISE = 3.0
"""A squared gradient of about this many grey levels a pixel is noise, and no edge."""
EDGE_WEIGHT = 12.0
"""A clear edge at the distance of the hole's side counts so many times the diffused colour."""


def guessed(
    image: np.ndarray,
    hole: np.ndarray,
    known: np.ndarray,
    guide: np.ndarray,
    vanishing_point: tuple[float, float],
) -> np.ndarray:
    """Return the (H, W, 4) image with a guess, by `guide`'s labels, for what is not `known`."""
    guess = np.where(known[..., None], image, diffused(image, known))
    for label in np.unique(guide[hole]):
        part, own = ~known & (guide == label), known & (guide == label)
        if own.any():
            grain = np.percentile(image[own, 3], GRAIN_PERCENTILE)
            guess[part] = diffused(
                np.minimum(image, np.array([255, 255, 255, grain], np.float32)), own
            )[part]
    levels = np.ascontiguousarray(guess[..., 1])
    across, down = (
        cv2.Sobel(levels, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1))
    )
    inner = cv2.erode(known.view(np.uint8), np.ones((3, 3), np.uint8)) * ~SHAPELESS[guide]
    products = np.dstack([across * across, across * down, down * down, np.ones_like(down)])
    tensor = blurred(products * inner[..., None], 2)
    tensor = tensor[..., :3] / (tensor[..., 3:] + np.float32(0.05))
    weight = EDGE_WEIGHT * np.count_nonzero(hole) ** 0.5
    _carry_edges(guess, hole, known, guide, FLAT[guide], tensor, vanishing_point, weight)
    return guess


@njit(cache=True, fastmath=True)
def _carry_edges(
    guess: np.ndarray,
    hole: np.ndarray,
    known: np.ndarray,
    guide: np.ndarray,
    flat: np.ndarray,
    tensor: np.ndarray,
    vanishing_point: tuple[float, float],
    edge_weight: float,
) -> None:
    """Mix into each pixel of the hole the known colours whose structure `tensor` points at it."""
    height, width = hole.shape
    for y, x in np.argwhere(hole):
        ray_x, ray_y = x + 0.5 - vanishing_point[0], y + 0.5 - vanishing_point[1]
        length, total = np.hypot(ray_x, ray_y) + 1e-3, 1.0
        directions = (ray_x / length, ray_y / length), (1.0, 0.0), (0.0, 1.0)
        for turn in range(4 if flat[y, x] else 6):
            (dx, dy), sign = directions[turn // 2], 1 - 2 * (turn % 2)
            for step in range(1, height + width):
                row, column = int(y + 0.5 + sign * step * dy), int(x + 0.5 + sign * step * dx)
                if not (0 <= row < height and 0 <= column < width):
                    break
                if guide[row, column] != guide[y, x]:
                    break
                if known[row, column]:
                    xx, xy, yy = tensor[row, column]
                    along = xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy
                    clarity = max(xx + yy - 2 * along, 0) / (xx + yy + EDGE_NOISE)
                    weight = edge_weight * clarity**4 / (step + 2)
                    total += weight
                    for channel in range(guess.shape[2]):
                        change = guess[row, column, channel] - guess[y, x, channel]
                        guess[y, x, channel] += change * weight / total
                    break
