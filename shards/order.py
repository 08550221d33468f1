"""The order of samples: a function of seed and epoch, and of nothing else."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

WINDOW_SHARDS, MIN_WINDOW_SHARDS = 256, 16
WINDOW_BYTES = 4 * 2**30


def window_for(sizes: Sequence[int]) -> int:
    """Count how many shards of these sizes make `WINDOW_BYTES`, so that a cache can hold them."""
    return min(WINDOW_SHARDS, max(MIN_WINDOW_SHARDS, WINDOW_BYTES * len(sizes) // sum(sizes)))


def epoch_order(
    counts: Sequence[int], seed: int, epoch: int, window: int = WINDOW_SHARDS
) -> Iterator[np.ndarray]:
    """Yield each position once, a window of shards at a time. `counts` are the shards' sizes.

    Shards are shuffled, then samples within each window, so that only a window is needed at
    once. A set that fits the window is shuffled whole.
    """
    random = np.random.default_rng([seed % 2**64, epoch])
    starts = np.cumsum([0, *counts])
    for shards in np.array_split(random.permutation(len(counts)), -(-len(counts) // window)):
        yield random.permutation(np.concatenate([np.arange(*starts[s : s + 2]) for s in shards]))


def batch_order(
    counts: Sequence[int],
    seed: int,
    batch: int,
    start: int = 0,
    rank: int = 0,
    ranks: int = 1,
    window: int = WINDOW_SHARDS,
) -> Iterator[np.ndarray]:
    """Yield this rank's share of each batch of positions, from step `start` on, without end.

    Batches run on across epochs, so no sample is dropped and every batch is full.
    """
    first_epoch, skip = divmod(start * batch, sum(counts))
    waiting = np.empty(0, np.int64)
    for epoch in count(first_epoch):
        for positions in epoch_order(counts, seed, epoch, window):
            waiting = np.concatenate([waiting, positions[skip:]])
            skip = max(0, skip - len(positions))
            while len(waiting) >= batch:
                yield waiting[rank:batch:ranks]
                waiting = waiting[batch:]
