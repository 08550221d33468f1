"""Find the thumbnails, and the placements of them, that best continue what a photo shows."""

from dataclasses import dataclass

import numpy as np
from numba import njit

CHROMA_WEIGHT = np.float32(3)
"""A difference of hue counts so many times more than one of brightness, which shade explains."""


@dataclass(frozen=True, slots=True)
class Probes:
    """A query is a few hundred points of the photo, each with what a match should show there."""

    points: np.ndarray
    """The (P, 2) points are columns and rows of the photo."""
    colours: np.ndarray
    colour_weights: np.ndarray
    """A point whose colour is unknown has the weight 0."""
    label_costs: np.ndarray
    """Each of the (P, labels) costs is paid for finding that label at that point."""
    tint_weight: float
    """A colour difference that all points share counts this much, since blending removes it."""


def match_costs(
    thumbnails: np.ndarray, probes: Probes, affines: np.ndarray, priors: np.ndarray
) -> np.ndarray:
    """Return the (N, T) costs of N thumbnails in T placements.

    A thumbnail is (h, w, 4) uint8: RGB and a label, with label 0 on its rim. Each (2, 3) affine
    maps the photo into it. `priors` are added, and a pair that cannot beat the thumbnail's best
    is left at infinity.
    """
    count, height, width, _ = thumbnails.shape
    points = np.vstack([probes.points.T, np.ones(len(probes.points))]).astype(np.float32)
    columns, rows = (
        (affines[:, axis].astype(np.float32) @ points).clip(0, limit - 1).astype(np.int32)
        for axis, limit in enumerate((width, height))
    )
    costs = np.array(np.broadcast_to(priors, (count, len(affines))), np.float32, order="C")
    flat = np.ascontiguousarray(thumbnails).reshape(count, height * width, 4).view()
    flat.flags.writeable = False  # one compiled version then serves mapped files and arrays
    colours, weights, label_costs = (
        np.ascontiguousarray(values, np.float32)
        for values in (probes.colours, probes.colour_weights, probes.label_costs)
    )
    _add_costs(
        flat, rows * width + columns, colours, weights, label_costs, probes.tint_weight, costs
    )
    return costs


def sample_points(mask: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Return up to `count` (column, row) points, spread evenly over a mask."""
    cells = np.flatnonzero(mask)
    count = min(count, len(cells))
    chosen = cells[
        ((np.arange(count) + random.random(count)) * len(cells) / max(count, 1)).astype(int)
    ]
    return np.column_stack(np.divmod(chosen, mask.shape[1])[::-1])


@njit(cache=True)
def _add_costs(
    thumbnails: np.ndarray,
    cells: np.ndarray,
    colours: np.ndarray,
    weights: np.ndarray,
    label_costs: np.ndarray,
    tint_weight: float,
    costs: np.ndarray,
) -> None:
    for n in range(len(thumbnails)):
        thumbnail, best = thumbnails[n], np.inf
        for t in range(len(cells)):
            cost = costs[n, t]
            if cost < best:
                for p in range(len(weights)):
                    cost += label_costs[p, thumbnail[cells[t, p], 3]]
            if cost >= best:
                costs[n, t] = np.inf
                continue
            total = squares = red = green = blue = np.float32(0)
            for p in range(len(weights)):
                cell, weight = cells[t, p], weights[p]
                if weight > 0 and thumbnail[cell, 3]:
                    r = thumbnail[cell, 0] - colours[p, 0]
                    g = thumbnail[cell, 1] - colours[p, 1]
                    b = thumbnail[cell, 2] - colours[p, 2]
                    total += weight
                    r, b = g + CHROMA_WEIGHT * (r - g), g + CHROMA_WEIGHT * (b - g)
                    squares += weight * (r * r + g * g + b * b)
                    red, green, blue = red + weight * r, green + weight * g, blue + weight * b
            if total > 0:
                tint = (red * red + green * green + blue * blue) / (total * total)
                cost += np.sqrt(abs(squares / total - (1 - tint_weight) * tint) / 3)
            costs[n, t] = cost
            best = min(best, cost)
