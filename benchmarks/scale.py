"""How building, inspecting and streaming scale with the number of samples and of workers.

    python -m benchmarks.scale sizes [SAMPLES...]    20,000, 200,000 and a million by default
    python -m benchmarks.scale workers ROOT          Cityscapes on each engine, then at 10x

`sizes` repeats 64 samples that are already encoded, at 64x32, so it times all but the builder:
tar, checksums, receipts, index, shuffle and cache. A million take 6 GB of disk.
"""

import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from threading import Thread
from typing import Any
from unittest.mock import patch

from benchmarks.timing import print_usage
from builders.base import Map
from shards.order import batch_order
from shards.remote.streaming import check_cache_holds, read_ahead
from timdata import About, Meta, Plan, cityscapes, open_shards, run_build

SIZES = (20_000, 200_000, 1_000_000)
BATCH = 64
REMOTE_WINDOW = 8


@dataclass(frozen=True)
class Encoded:
    members: dict[str, bytes]
    meta: Meta

    def encode(self, space: object) -> dict[str, bytes]:
        return self.members


class Repeats:
    about = About(
        source="repeats", credit="", licence="", label_space=cityscapes(), size=(64, 32), recipe={}
    )

    def __init__(self, count: int) -> None:
        from tests.toy import toy_sample

        samples = [toy_sample(unit=unit, size=(64, 32)) for unit in range(64)]
        self.count, self.samples = count, [Encoded(s.encode(cityscapes()), s.meta) for s in samples]

    def plan(self, map: Map) -> Plan[int]:
        return Plan({"train": range(self.count)}, self.make)

    def make(self, split: str, unit: int) -> list[Any]:
        return [self.samples[unit % len(self.samples)]]


def build(out: str, count: str) -> None:
    run_build(Repeats(int(count)), out, workers=2)


def stream(shards: str, window: str = "") -> None:
    """Read one shuffled epoch of records, as the trainer's loader reads them."""
    split = open_shards(shards).split("train")
    width = int(window or split.window)
    check_cache_holds(split, width)
    split.check()
    order = islice(batch_order(split.counts, 0, BATCH, window=width), len(split) // BATCH)
    for batch in read_ahead(split, order, BATCH, width):
        deque(map(split.record, batch), 0)


@contextmanager
def served(folder: Path) -> Iterator[str]:
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with (
        patch.object(SimpleHTTPRequestHandler, "log_message"),
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
    ):
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def sizes(*counts: str) -> None:
    this = "-m", "benchmarks.scale"
    for count in map(int, counts or SIZES):
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "build")
            print_usage(f"{count:,}: build", *this, "build", out, count)
            print_usage(f"{count:,}: inspect", "-m", "timdata", "inspect", out)
            print_usage(f"{count:,}: a shuffled epoch from disk", *this, "stream", out)
            cache = {"TIMDATA_CACHE": f"{scratch}/cache", "TIMDATA_CACHE_GIB": "0.125"}
            with served(out) as url:
                title = f"{count:,}: over HTTP, 128 MiB cache"
                print_usage(title, *this, "stream", url, REMOTE_WINDOW, env=cache)


def workers(root: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "build")
        for engine, count, quota in (
            ("local", 1, 7),
            ("local", 2, 7),
            ("ray", 2, 7),
            ("local", 2, 70),
        ):
            options = "--engine", engine, "--workers", count, "--edits-per-frame", quota
            words = "timdata", "build", "cityscapes", root, "--out", out, *options
            print_usage(" ".join(map(str, options)), "-m", *words)
            print(f"  {sum(map(len, open_shards(out).splits.values())):,} samples")
            shutil.rmtree(out)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizes, workers, build, stream)}
    parts[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else sys.exit(__doc__)
