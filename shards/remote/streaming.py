"""Download remote shards shortly before their samples are wanted, in the order of first use."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice
from queue import SimpleQueue
from threading import Event, Thread

import numpy as np

from shards.reader import Split
from shards.remote.cache import LIMIT_VARIABLE, cache_limit
from shards.shard_file import ShardFile
from shards.support.errors import InputError

DOWNLOAD_THREADS = 6


def check_cache_holds(split: Split, window: int) -> None:
    """Refuse a cache that cannot hold two windows, as nearly every sample would cost a download."""
    sizes = np.cumsum(sorted((file.bytes for file in split.files if file.remote), reverse=True))
    if not len(sizes) or (needed := sizes[: 2 * window][-1]) <= (limit := cache_limit()):
        return
    fitting = np.searchsorted(sizes, limit, "right") // 2
    narrower = f", or shuffle fewer at once with --set runtime.window={fitting}" if fitting else ""
    raise InputError(
        f"shuffling {min(window, len(split.files))} shards at once needs a cache of "
        f"{1.01 * needed / 2**30:.3g} GiB. Raise ${LIMIT_VARIABLE} to that{narrower}."
    )


def read_ahead(
    split: Split, batches: Iterator[np.ndarray], batch: int, window: int
) -> Generator[np.ndarray, None, None]:
    """Pass on `batches`, while threads fetch the shards of the next half window.

    `batch` counts the samples of all ranks. A failed download is left to the reader to repeat.
    """
    if not split.remote:
        yield from batches
        return
    windows = -(-len(split.files) // window)
    ahead = max(1, len(split) // windows // batch // 2)
    ends, last_seen = np.cumsum(split.counts), np.full(len(split.files), -np.inf)
    wanted, closed = SimpleQueue[ShardFile | None](), Event()

    def announced() -> Iterator[np.ndarray]:
        for step, positions in enumerate(batches):
            for shard in np.searchsorted(ends, positions, "right").tolist():
                if step - last_seen[shard] > ahead:
                    wanted.put(split.files[shard])
                last_seen[shard] = step
            yield positions

    def download() -> None:
        while (file := wanted.get()) and not closed.is_set():
            with suppress(InputError, OSError):
                file.local()

    for _ in range(DOWNLOAD_THREADS):
        Thread(target=download, daemon=True).start()  # a slow server must not hold up the exit
    try:
        coming = announced()
        waiting = deque(islice(coming, ahead))
        for positions in coming:
            waiting.append(positions)
            yield waiting.popleft()
        yield from waiting
    finally:
        closed.set()
        for _ in range(DOWNLOAD_THREADS):
            wanted.put(None)
