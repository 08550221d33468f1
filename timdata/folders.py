"""Where a build goes: a folder on disk, or a prefix in an object store. Names are relative."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from shards.errors import InputError
from shards.files import sole_writer, write_atomically
from shards.manifest import ShardInfo
from shards.remote import request
from shards.storage import ShardFile
from shards.urls import Secrets, is_url, split_secrets
from shards.writer import write_shard
from timdata.lease import lease

R = TypeVar("R")
Samples = Iterable[tuple[str, Mapping[str, bytes]]]


@dataclass(frozen=True)
class LocalFolder:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def claim(self) -> AbstractContextManager[None]:
        return sole_writer(self.path)

    def names(self, folder: str = "") -> list[str]:
        if not (self.path / folder).is_dir():
            return []
        return sorted(Path(folder, path.name).as_posix() for path in (self.path / folder).iterdir())

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.path / name).read_bytes()
        return None

    def write(self, name: str, text: str) -> None:
        write_atomically(self.path / name, text)

    def write_shard(self, name: str, samples: Samples) -> ShardInfo | None:
        return write_shard(self.path, name, samples)

    def check(self, shard: ShardInfo) -> None:
        ShardFile(str(self.path / shard.path), shard).check()

    def move(self, old: str, new: str) -> None:
        (self.path / old).replace(self.path / new)

    def remove(self, folder: str, names: list[str]) -> None:
        """`folder` goes too, if that leaves it empty."""
        for name in names:
            (self.path / name).unlink()
        with suppress(OSError):
            (self.path / folder).rmdir()


@dataclass(frozen=True)
class RemoteFolder:
    """An object appears whole or not at all, so nothing needs a temporary name."""

    url: str
    secrets: Secrets

    def __str__(self) -> str:
        return self.url

    def claim(self) -> AbstractContextManager[None]:
        return lease(self.url, self.secrets)

    def names(self, folder: str = "") -> list[str]:
        with suppress(FileNotFoundError):
            paths = self._request(folder, lambda fs, path: fs.ls(path, detail=False), "read")
            own = [path.rpartition("/")[2] for path in paths]  # empty for a folder's own marker
            return sorted(Path(folder, name).as_posix() for name in own if name)
        return []

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._request(name, lambda fs, path: fs.cat_file(path), "read")
        return None

    def write(self, name: str, text: str) -> None:
        self._request(name, lambda fs, path: fs.pipe_file(path, text.encode()))

    def write_shard(self, name: str, samples: Samples) -> ShardInfo | None:
        with TemporaryDirectory(prefix="timdata-") as scratch:
            if shard := write_shard(Path(scratch), name, samples):
                self._request(name, lambda fs, path: fs.put_file(f"{scratch}/{name}", path))
        return shard

    def check(self, shard: ShardInfo) -> None:
        with TemporaryDirectory(prefix="timdata-") as scratch:
            ShardFile(f"{self.url}/{shard.path}", shard, self.secrets).download(Path(scratch, "x"))

    def move(self, old: str, new: str) -> None:
        self._request(old, lambda fs, path: fs.cp_file(path, path.removesuffix(old) + new))
        self.remove("", [old])

    def remove(self, folder: str, names: list[str]) -> None:
        """File by file, since fsspec's removal of many takes their names for patterns."""
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda n: self._request(n, lambda fs, path: fs.rm_file(path)), names))

    def _request(self, name: str, action: Callable[[Any, str], R], verb: str = "write") -> R:
        return request(f"{self.url}/{name}".rstrip("/"), action, self.secrets, verb=verb)


Folder = LocalFolder | RemoteFolder


def output_folder(out: str | os.PathLike[str]) -> Folder:
    location, secrets = split_secrets(os.fspath(out).removeprefix("file://"))
    if not is_url(location):
        return LocalFolder(Path(location).expanduser())
    if location.startswith(("http://", "https://")):
        raise InputError(f"cannot build to {location}. Name a folder, or a URL such as s3://a/b.")
    return RemoteFolder(location.rstrip("/"), secrets)
