"""Random access to the samples of a split."""

from bisect import bisect_right
from collections.abc import Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from shards.errors import InputError
from shards.index import Index, index_tar
from shards.labels import LabelSpace
from shards.manifest import Manifest, SplitInfo
from shards.order import WINDOW_SHARDS
from shards.sample import Record, Sample
from shards.storage import ShardFile, is_url


class Split:
    """The samples of some shards, by position. A shard is indexed when it is first read."""

    def __init__(self, files: Sequence[ShardFile], space: LabelSpace | None) -> None:
        self.files, self.space = tuple(files), space
        self.counts = [file.info.samples if file.info else len(_index(file)[1]) for file in files]
        self._starts = [0, *accumulate(self.counts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, position: int) -> Sample:
        return self.record(position).decode()

    def __iter__(self) -> Iterator[Sample]:
        return (record.decode() for record in self.records())

    def record(self, position: int) -> Record:
        position = range(len(self))[position]
        shard = bisect_right(self._starts, position) - 1
        return next(self._read(shard, [position - self._starts[shard]]))

    def records(
        self, shard: int | None = None, only: Container[str] | None = None
    ) -> Iterator[Record]:
        """The records of one shard, or of all, in stored order, with all members or `only` some."""
        for number in range(len(self.files)) if shard is None else [shard]:
            yield from self._read(number, range(self.counts[number]), only)

    def find(self, key: str, shard: int) -> Record | None:
        """The record of `key`, if one shard holds it."""
        keys = _index(self.files[shard])[1].keys
        return next(self._read(shard, [keys.index(key)])) if key in keys else None

    def check(self) -> None:
        """Check every local shard's SHA-256. Remote ones are checked on arrival."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(ShardFile.check, (f for f in self.files if not is_url(f.location))))

    def _read(
        self, shard: int, positions: Sequence[int], only: Container[str] | None = None
    ) -> Iterator[Record]:
        file = self.files[shard]
        path, index = _index(file)
        with path.open("rb") as tar:
            for position in positions:
                members = {}
                for name, offset, size in index.members(position):
                    if only is None or name in only:
                        tar.seek(offset)
                        members[name] = tar.read(size)
                yield Record(index.keys[position], members, file.location, self.space)


def _index(file: ShardFile) -> tuple[Path, Index]:
    path = file.local()
    try:
        status = path.stat()
    except FileNotFoundError:
        file.check_size(path)
        raise
    return path, _cached_index(file, path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(2 * WINDOW_SHARDS)
def _cached_index(file: ShardFile, path: Path, version: tuple[int, ...]) -> Index:
    file.check_size(path)
    index = index_tar(path, file.location)
    if file.info and len(index) != file.info.samples:
        raise InputError(
            f"{file.location} holds {len(index)} samples, not the manifest's {file.info.samples}"
        )
    return index


@dataclass(frozen=True)
class ShardSet:
    """Some shards, by split, with the manifest of their build if they have one."""

    name: str
    splits: dict[str, Split]
    label_space: LabelSpace | None
    manifest: Manifest | None

    def split(self, name: str) -> Split:
        if name not in self.splits:
            raise InputError(f"{self.name} has no {name} split; it has {', '.join(self.splits)}")
        return self.splits[name]

    def whole(self, name: str) -> SplitInfo | None:
        """What the manifest says of a split, if all of its shards are here and no others."""
        stated = dict[str, SplitInfo](self.manifest.splits.items() if self.manifest else ()).get(
            name
        )
        here = {file.info for file in self.splits[name].files} if name in self.splits else set()
        return stated if stated and here == set(stated.shards) else None
