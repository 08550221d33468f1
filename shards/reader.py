"""Random access to the samples of a split."""

import os
from bisect import bisect_right
from collections.abc import Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from io import BufferedReader
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from shards.index import Index, index_tar
from shards.labels import LabelSpace
from shards.manifest import Manifest, SplitInfo
from shards.order import WINDOW_SHARDS, window_for
from shards.sample import Record
from shards.shard_file import ShardFile, stamp_of
from shards.support.errors import InputError
from shards.tasks import TASKS, TaskName

SPACED_SHARDS = 24


class Split:
    """A split gives its samples by position. Each shard is indexed when it is first read."""

    def __init__(
        self, files: Sequence[ShardFile], space: LabelSpace | None, task: TaskName = "edits"
    ) -> None:
        self.files, self.space, self.item = tuple(files), space, TASKS[task].item
        self.counts = [file.info.samples if file.info else len(_index(file)) for file in files]
        self._starts = [0, *accumulate(self.counts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, position: int) -> Any:
        """Return a `Sample`, or the item of whichever other task the shards were opened for."""
        return self.item.read(self.record(position))

    def __iter__(self) -> Iterator[Any]:
        return map(self.item.read, self.records())

    @property
    def remote(self) -> bool:
        return any(file.remote for file in self.files)

    @property
    def window(self) -> int:
        """Return how many shards are shuffled together. It is the same wherever they lie."""
        return window_for([file.bytes for file in self.files])

    def record(self, position: int) -> Record:
        position = range(len(self))[position]
        shard = bisect_right(self._starts, position) - 1
        return next(self._read(shard, [position - self._starts[shard]]))

    def records(
        self, shard: int | None = None, only: Container[str] | None = None
    ) -> Iterator[Record]:
        """Yield one shard's records, or all, in stored order, with all members or `only` some."""
        for number in range(len(self.files)) if shard is None else [shard]:
            yield from self._read(number, range(self.counts[number]), only)

    def spaced(self, count: int) -> list[int]:
        """Pick up to `count` evenly spaced positions, in few shards, as each may be a download."""
        filled = np.flatnonzero(self.counts)
        shards = filled[:: -(-len(filled) // SPACED_SHARDS)]
        held = np.concatenate([np.arange(*self._starts[s : s + 2]) for s in shards])
        return held[np.linspace(0, len(held) - 1, min(count, len(held))).astype(int)].tolist()

    def find(self, key: str, shard: int) -> Record | None:
        """Return the record of `key`, if the given shard holds it."""
        keys = _index(self.files[shard]).keys
        return next(self._read(shard, [keys.index(key)])) if key in keys else None

    def check(self) -> None:
        """Check the SHA-256 of every local or cached shard. The rest are checked on arrival."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(ShardFile.check_at_hand, self.files))

    def _read(
        self, shard: int, positions: Sequence[int], only: Container[str] | None = None
    ) -> Iterator[Record]:
        file = self.files[shard]
        tar, index = _open(file)
        built = bool(file.info)
        with tar:
            for position in positions:
                members = {}
                for name, offset, size in index.members(position):
                    if only is None or name in only:
                        tar.seek(offset)
                        members[name] = tar.read(size)
                yield Record(index.keys[position], members, file.location, self.space, built)


def _index(file: ShardFile) -> Index:
    tar, index = _open(file)
    tar.close()
    return index


def _open(file: ShardFile) -> tuple[BufferedReader, Index]:
    """Open and index a shard, which can then be read to the end even if evicted or replaced."""
    while True:
        path = file.local()
        try:
            if file.remote and file.info and path.stat().st_size != file.info.bytes:
                path.unlink()
            with ExitStack() as unless_indexed:
                tar = unless_indexed.enter_context(path.open("rb"))
                # A copy is named by its content, and its date says when it was last used.
                version = path if file.remote else (file.stamp, stamp_of(os.fstat(tar.fileno())))
                index = _cached_index(_Opened(file, version, tar))
                unless_indexed.pop_all()
                return tar, index
        except FileNotFoundError:
            if not file.remote:
                file.check_size(path)
                raise


@dataclass(frozen=True)
class _Opened:
    file: ShardFile
    version: object
    tar: BufferedReader = field(compare=False)


@lru_cache(2 * WINDOW_SHARDS)
def _cached_index(opened: _Opened) -> Index:
    file = opened.file
    if not file.remote:
        file.check_unchanged(opened.tar)
        file.check_size(Path(file.location))
    index = index_tar(opened.tar, file.location)
    if file.info and len(index) != file.info.samples:
        raise InputError(
            f"{file.location} holds {len(index)} samples, not the manifest's {file.info.samples}"
        )
    return index


@dataclass(frozen=True)
class ShardSet:
    """This groups shards by split, with the manifest of their build if they have one."""

    name: str
    splits: dict[str, Split]
    label_space: LabelSpace | None
    manifest: Manifest | None
    task: TaskName = "edits"
    mirrorable: bool = False
    """This is set if the manifest of every build among them allows mirroring."""
    shift_fraction: float = 0
    """This is the least shift within a pair that any build among them allows for."""

    def expect(self, task: TaskName | None) -> "ShardSet":
        if task not in (None, self.task):
            held = TASKS[self.task]
            raise InputError(
                f"{self.name} holds {held.content}, for `{held.trainer}`. "
                f"Here, {TASKS[task].content} are needed."
            )
        return self

    def numbered_shards(self) -> list[tuple[str, int]]:
        """List every shard as the name of its split and its number in that split."""
        return [(name, n) for name, split in self.splits.items() for n in range(len(split.files))]

    def split(self, name: str) -> Split:
        if name not in self.splits:
            raise InputError(f"{self.name} has no {name} split; it has {', '.join(self.splits)}")
        return self.splits[name]

    def whole(self, name: str) -> SplitInfo | None:
        """Return the manifest's entry for a split, if all of its shards are here and no others."""
        if not self.manifest or name not in self.splits:
            return None
        stated = dict[str, SplitInfo](self.manifest.splits.items()).get(name)
        here = {file.info for file in self.splits[name].files}
        return stated if stated and here == set(stated.shards) else None
