"""Where a build goes: a folder on disk, or a prefix in an object store."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

from shards.manifest import ShardInfo
from shards.remote.requests import request
from shards.remote.urls import Secrets, is_url, split_secrets
from shards.shard_file import ShardFile
from shards.support.errors import InputError
from shards.support.files import PathLike, checksum, local_path
from shards.support.folders import LocalFolder
from shards.writer import write_shard
from timdata.build.lease import Lease

R = TypeVar("R")
Samples = Iterable[tuple[str, Mapping[str, bytes]]]


class DiskStore(LocalFolder):
    def write_shard(self, name: str, samples: Samples) -> ShardInfo | None:
        return write_shard(self.path, name, samples)

    def check(self, shard: ShardInfo) -> None:
        ShardFile(str(self.path / shard.path), shard).check()


@dataclass(frozen=True)
class ObjectStore:
    """This is a folder in an object store. Objects appear whole, so none needs a temporary name."""

    url: str
    secrets: Secrets
    lease: Lease

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> Self:
        return replace(self, url=f"{self.url}/{name}")

    def locked(self) -> AbstractContextManager[None]:
        return self.lease.held()

    def names(self) -> list[str]:
        return self._listed(lambda fs, path: fs.ls(path, detail=False))

    def walk(self) -> list[str]:
        return self._listed(lambda fs, path: fs.find(path))

    def exists(self, name: str) -> bool:
        return self._ask(name, lambda fs, path: fs.exists(path))

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._ask(name, lambda fs, path: fs.cat_file(path))
        return None

    def checksum(self, name: str) -> str | None:
        return None if (content := self.read(name)) is None else checksum(content)

    def write(self, name: str, content: bytes | str) -> None:
        data = content.encode() if isinstance(content, str) else content
        self._change([name], lambda fs, path: fs.pipe_file(path, data))

    def append(self, name: str, text: str) -> None:
        self.write(name, (self.read(name) or b"") + text.encode())

    def move(self, old: str, new: str) -> None:
        self._change([old], lambda fs, path: fs.cp_file(path, path.removesuffix(old) + new))
        self.remove([old])

    def remove(self, names: Iterable[str]) -> None:
        """Remove files one by one, since fsspec's removal of many takes names for patterns."""
        self._change(list(names), lambda fs, path: fs.rm_file(path))

    def write_shard(self, name: str, samples: Samples) -> ShardInfo | None:
        with TemporaryDirectory(prefix="timdata-") as scratch:
            if shard := write_shard(Path(scratch), name, samples):
                self._change([name], lambda fs, path: fs.put_file(f"{scratch}/{name}", path))
        return shard

    def check(self, shard: ShardInfo) -> None:
        with TemporaryDirectory(prefix="timdata-") as scratch:
            ShardFile(f"{self.url}/{shard.path}", shard, self.secrets).download(Path(scratch, "x"))

    def _listed(self, listing: Callable[[Any, str], list[str]]) -> list[str]:
        def names(fs: Any, path: str) -> list[str]:
            found = (name.removeprefix(path).removeprefix("/") for name in listing(fs, path))
            return sorted(name for name in found if name and not name.endswith("/"))

        with suppress(FileNotFoundError):
            return self._ask("", names)
        return []

    def _ask(self, name: str, action: Callable[[Any, str], R], verb: str = "read") -> R:
        return request(f"{self.url}/{name}".rstrip("/"), action, self.secrets, verb=verb)

    def _change(self, names: list[str], action: Callable[[Any, str], object]) -> None:
        if names:
            self.lease.check()
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda name: self._ask(name, action, "write"), names))


Store = DiskStore | ObjectStore


def open_store(out: PathLike) -> Store:
    location, secrets = split_secrets(os.fspath(out).removeprefix("file://"))
    if not is_url(location):
        return DiskStore(local_path(location))
    if location.startswith(("http://", "https://")):
        raise InputError(f"cannot build to {location}. Name a folder, or a URL such as s3://a/b.")
    url = location.rstrip("/")
    return ObjectStore(url, secrets, Lease(url, secrets))
