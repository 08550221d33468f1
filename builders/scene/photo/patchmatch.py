"""PatchMatch (Barnes et al., 2009) over a stack of sources, guided by labels and perspective.

A field holds, for each pixel of the target, the source, row and column of the patch that goes
there. Images are float32 with four channels: RGB, and the strength of the local texture, without
which the search settles on flat patches (Newson et al., 2017).
Breaks in the field and reuse of a source cost extra, so that whole pieces are copied once each.
"""

import numpy as np
from numba import njit

RADIUS = 3
"""A patch reaches this many pixels from its centre. Every array has a margin at least as wide."""
STEPS = (0, 1), (1, 0), (0, -1), (-1, 0)
JUMPS = len(STEPS) + 2
"""After its neighbours' matches, a patch tries other sources up to this attempt."""
BREAK_COST = 1.0
"""A match that continues no neighbour's costs this share more, so that whole pieces are copied."""
REUSE_COST = 0.5
"""A source that is copied to two places costs this share more, since repeats catch the eye."""
BLOCK = 4
"""The uses of a source are counted in square blocks of this side."""


@njit(fastmath=True, forceinline=True)
def _patch_cost(
    target: np.ndarray,
    weights: np.ndarray,
    guide: np.ndarray,
    source: np.ndarray,
    labels: np.ndarray,
    label_costs: np.ndarray,
    at: tuple[int, int, int, int],
    limit: float,
) -> float:
    """Compare the target's patch with the source's, and give up once the cost passes `limit`."""
    y, x, row, column = at
    cost = np.float32(0)
    for dy in range(2 * RADIUS + 1):
        ty, sy = np.uint32(y + dy - RADIUS), np.uint32(row + dy - RADIUS)
        for dx in range(2 * RADIUS + 1):
            tx, sx = np.uint32(x + dx - RADIUS), np.uint32(column + dx - RADIUS)
            squares = np.float32(0)
            for channel in range(4):
                difference = target[ty, tx, channel] - source[sy, sx, channel]
                squares += difference * difference
            cost += weights[ty, tx] * squares + label_costs[guide[ty, tx], labels[sy, sx]]
        if cost >= limit:
            break
    return float(cost)


@njit(forceinline=True)
def _candidate(
    field: np.ndarray, y: int, x: int, attempt: int, radius: int, count: int, draw: int
) -> tuple[int, int, int]:
    """Return the match that a patch tries: its own, a neighbour's, or a random one."""
    dy, dx = STEPS[attempt - 1] if 0 < attempt <= len(STEPS) else (0, 0)
    source = int(field[y + dy, x + dx, 0])
    row, column = field[y + dy, x + dx, 1] - dy, field[y + dy, x + dx, 2] - dx
    if attempt <= len(STEPS):
        return source, row, column
    if attempt <= JUMPS:
        source, row, column = (draw >> 30) % count, y, x
        radius = 2 if attempt < JUMPS else radius
    span = 2 * radius + 1
    return (
        source,
        row + (draw & 0x7FFF) % span - radius,
        column + (draw >> 15 & 0x7FFF) % span - radius,
    )


@njit(forceinline=True)
def _breaks(field: np.ndarray, y: int, x: int, source: int, row: int, column: int) -> float:
    """Return the share of a patch's neighbours whose matches would not continue this one."""
    breaks = 0
    for dy, dx in STEPS:
        breaks += (
            field[y + dy, x + dx, 0] != source
            or field[y + dy, x + dx, 1] != row + dy
            or field[y + dy, x + dx, 2] != column + dx
        )
    return breaks / len(STEPS)


@njit(cache=True, fastmath=True)
def search(
    field: np.ndarray,
    centres: np.ndarray,
    springs: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    guide: np.ndarray,
    sources: np.ndarray,
    labels: np.ndarray,
    label_costs: np.ndarray,
    reach: int,
    seed: int,
) -> np.ndarray:
    """Improve the field in one sweep over `centres`, and return each patch's cost.

    Random offsets start at `reach` and halve. Each centre's three `springs` are the costs of an
    offset's dy², dy·dx and dx².
    """
    count, height, width = labels.shape
    state, costs = np.uint64(seed), np.zeros(len(centres), np.float32)
    uses = np.zeros((count, height // BLOCK + 1, width // BLOCK + 1), np.int32)
    for y, x in centres:
        uses[field[y, x, 0], field[y, x, 1] // BLOCK, field[y, x, 2] // BLOCK] += 1
    for n, (y, x) in enumerate(centres):
        uses[field[y, x, 0], field[y, x, 1] // BLOCK, field[y, x, 2] // BLOCK] -= 1
        best = 1e30
        for attempt in range(JUMPS + 2 + int(np.log2(reach))):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            radius, draw = (
                reach >> max(attempt - JUMPS - 1, 0),
                int(np.int64(state >> np.uint64(24))),
            )
            source, row, column = _candidate(field, y, x, attempt, radius, count, draw)
            row = min(max(row, RADIUS), height - RADIUS - 1)
            column = min(max(column, RADIUS), width - RADIUS - 1)
            if attempt and (source, row, column) == (
                field[y, x, 0],
                field[y, x, 1],
                field[y, x, 2],
            ):
                continue
            dy, dx = row - y, column - x
            cost = springs[n, 0] * dy * dy + springs[n, 1] * dy * dx + springs[n, 2] * dx * dx
            reuse = max(uses[source, row // BLOCK, column // BLOCK] / BLOCK**2 - 1, 0)
            factor = 1 + REUSE_COST * reuse + BREAK_COST * _breaks(field, y, x, source, row, column)
            limit = best / factor - cost
            if limit > 0:
                at = y, x, row, column
                cost += _patch_cost(
                    target, weights, guide, sources[source], labels[source], label_costs, at, limit
                )
            if cost * factor < best:
                best = cost * factor
                field[y, x, 0], field[y, x, 1], field[y, x, 2] = source, row, column
        costs[n] = best
        uses[field[y, x, 0], field[y, x, 1] // BLOCK, field[y, x, 2] // BLOCK] += 1
    return costs


@njit(cache=True, fastmath=True)
def vote(
    field: np.ndarray,
    trust: np.ndarray,
    wanted: np.ndarray,
    sources: np.ndarray,
    labels: np.ndarray,
    scale: int,
    reach: float,
    image: np.ndarray,
    corner: tuple[int, int],
) -> None:
    """Set the `wanted` pixels of `image` to the mean of the patches that cover them.

    The image starts at the column and row `corner` of the sources, and both are `scale` times as
    fine as the field. A patch counts by its `trust`, and fades out `reach` cells from its centre.
    Pixels with the label 0 are never copied.
    """
    _, height, width, channels = sources.shape
    total, cells = np.zeros(channels, np.float32), int(reach + 0.49)
    for v, u in np.ndindex(wanted.shape):
        if not wanted[v, u]:
            continue
        total[:], weights, x, y = 0, 0.0, u + corner[0], v + corner[1]
        for i in range(max(y // scale - cells, 0), min(y // scale + cells + 1, len(field))):
            down = reach - abs((y + 0.5) / scale - i - 0.5)
            for j in range(max(x // scale - cells, 0), min(x // scale + cells + 1, field.shape[1])):
                across = reach - abs((x + 0.5) / scale - j - 0.5)
                source = field[i, j, 0]
                row, column = y + (field[i, j, 1] - i) * scale, x + (field[i, j, 2] - j) * scale
                inside = 0 <= row < height and 0 <= column < width
                if down > 0 and across > 0 and inside and labels[source, row, column]:
                    weight = trust[i, j] * down * across
                    weights += weight
                    for channel in range(channels):
                        total[channel] += weight * sources[source, row, column, channel]
        if weights > 0:
            for channel in range(channels):
                image[v, u, channel] = total[channel] / weights
