"""Endless batches from shards. Each sample is decoded once, and then kept as memory allows."""

from collections.abc import Callable, Generator
from functools import partial

import numpy as np
import psutil

from shards.order import batch_order
from shards.parallel import parallel_map
from shards.reader import Split
from shards.sample import Record

Arrays = dict[str, np.ndarray]
Prepare = Callable[[Record], Arrays]
"""Decodes a record to arrays whose shapes are the same for every record. Must pickle."""


class Loader:
    def __init__(
        self, split: Split, prepare: Prepare, seed: int, workers: int, cache_share: float
    ) -> None:
        self.split, self._prepare, self._seed, self._workers = split, prepare, seed, workers
        example = prepare(split.record(0))
        budget = cache_share * psutil.virtual_memory().total
        capacity = min(len(split), int(budget / sum(row.nbytes for row in example.values())))
        self._cache = {k: np.empty((capacity, *row.shape), row.dtype) for k, row in example.items()}
        self._held = np.zeros(capacity + 1, bool)  # the last stands for all past the capacity
        self._lacking = len(split)

    def batches(self, size: int, start: int = 0) -> Generator[Arrays, None, None]:
        """The batches of steps `start`, `start + 1` and so on."""
        order = partial(batch_order, self.split.counts, self._seed, size)
        if self._lacking:
            requests = ((batch, ~self._held.take(batch, mode="clip")) for batch in order(start))
            decode = partial(_decode, self.split, self._prepare)
            for decoded in parallel_map(decode, requests, self._workers):
                yield self._assemble(*decoded)
                start += 1
                if not self._lacking:
                    break
        for positions in order(start):
            yield {name: rows.take(positions, axis=0) for name, rows in self._cache.items()}

    def _assemble(self, positions: np.ndarray, missing: np.ndarray, fresh: Arrays) -> Arrays:
        new = positions[missing]
        fits = new < len(self._held) - 1
        batch = {}
        for name, rows in self._cache.items():
            if missing.all():
                batch[name] = fresh[name]
            else:
                batch[name] = rows.take(positions, axis=0, mode="clip")
                if fresh:
                    batch[name][missing] = fresh[name]
            if fits.any():
                rows[new[fits]] = fresh[name] if fits.all() else fresh[name][fits]
        self._lacking -= int((~self._held[np.unique(new[fits])]).sum())
        self._held[new[fits]] = True
        return batch


def _decode(
    split: Split, prepare: Prepare, request: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, Arrays]:
    positions, missing = request
    rows = [prepare(split.record(position)) for position in positions[missing]]
    fresh = {name: np.stack([row[name] for row in rows]) for name in rows[0]} if rows else {}
    return positions, missing, fresh
