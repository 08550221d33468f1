"""Endless batches from shards. Each sample is decoded once, and then kept as memory allows."""

import math
from collections.abc import Callable, Generator
from functools import partial

import numpy as np
import psutil

from shards.order import batch_order
from shards.reader import Split
from shards.remote.streaming import check_cache_holds, read_ahead
from shards.sample import Record
from shards.support.errors import InputError
from shards.support.pools import core_count, parallel_map
from timmodel.config import RuntimeConfig, TrainConfig
from timmodel.devices import pick_device
from timmodel.layers import STRIDE
from timmodel.ranks import ranks
from timmodel.text.tokens import PADDING

MAX_WORKERS = 16
Arrays = dict[str, np.ndarray]
Prepare = Callable[[Record], Arrays]
"""This picklable function decodes a record to arrays that are `ragged` or of a fixed shape."""
MIN_SIDE = 32


def ragged(row: np.ndarray) -> np.ndarray:
    """Wrap an array whose last axis may be longer for some records. A batch pads it to fit."""
    (holder := np.empty((), object))[()] = row
    return holder


class Loader:
    def __init__(self, split: Split, prepare: Prepare, seed: int, runtime: RuntimeConfig) -> None:
        self.split, self._prepare, self._seed = split, prepare, seed
        sharing = ranks().on_this_machine
        # Without a GPU, the cores are better spent on the step.
        spare = core_count() // sharing - 1 if pick_device(runtime.device).type == "cuda" else 0
        self._workers = runtime.workers or max(1, min(MAX_WORKERS, spare))
        self._window = runtime.window or split.window
        check_cache_holds(split, self._window)
        example = prepare(split.record(0))
        budget = runtime.cache_share * psutil.virtual_memory().total / sharing
        capacity = min(len(split), int(budget / sum(row.nbytes for row in example.values())))
        self._cache = {k: np.empty((capacity, *row.shape), row.dtype) for k, row in example.items()}
        self._cached = np.zeros(capacity + 1, bool)  # the last stands for all past the capacity
        self._uncached = len(split)

    @property
    def window_samples(self) -> int:
        """Estimate how many samples are shuffled together."""
        samples = len(self.split)
        return min(samples, math.ceil(samples * self._window / len(self.split.files)))

    def batches(
        self, size: int, start: int = 0, whole: bool = False
    ) -> Generator[Arrays, None, None]:
        """Yield batches from step `start` on: this rank's share, or with `whole` all of each."""
        rank, count = (0, 1) if whole else (ranks().rank, ranks().count)
        if size < count:
            raise InputError(
                f"a batch of {size} is too small for {count} ranks. Raise train.batch."
            )
        counts, seed, window = self.split.counts, self._seed, self._window
        order = partial(batch_order, counts, seed, size, rank=rank, ranks=count, window=window)
        if self._uncached:
            coming = read_ahead(self.split, order(start), size, window)
            requests = ((batch, ~self._cached.take(batch, mode="clip")) for batch in coming)
            decode = partial(_decode, self.split, self._prepare)
            for decoded in parallel_map(decode, requests, self._workers):
                yield _padded(self._assemble(*decoded))
                start += 1
                if not self._uncached:
                    break
        for positions in order(start):
            batch = {name: rows.take(positions, axis=0) for name, rows in self._cache.items()}
            yield _padded(batch)

    def _assemble(self, positions: np.ndarray, missing: np.ndarray, fresh: Arrays) -> Arrays:
        new = positions[missing]
        fits = new < len(self._cached) - 1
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
        self._uncached -= int((~self._cached[np.unique(new[fits])]).sum())
        self._cached[new[fits]] = True
        return batch


def _padded(batch: Arrays) -> Arrays:
    for name, rows in batch.items():
        if rows.dtype == object:
            longest = max(rows, key=lambda row: row.shape[-1])
            batch[name] = np.full((len(rows), *longest.shape), PADDING, longest.dtype)
            for padded, row in zip(batch[name], rows, strict=True):
                padded[..., : row.shape[-1]] = row
    return batch


def _decode(
    split: Split, prepare: Prepare, request: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, Arrays]:
    positions, missing = request
    rows = [prepare(split.record(position)) for position in positions[missing]]
    fresh = {name: np.stack([row[name] for row in rows]) for name in rows[0]} if rows else {}
    return positions, missing, fresh


def working_size(config: TrainConfig, native: tuple[float, float]) -> tuple[int, int]:
    """Scale `native` down to the pixel budget, with sides that the networks can halve thrice."""
    scale = min(1, (config.pixels / (native[0] * native[1])) ** 0.5)
    sides = config.size or [side * scale for side in native]
    width, height = (max(MIN_SIDE, int(side / STRIDE + 0.5) * STRIDE) for side in sides)
    return width, height
