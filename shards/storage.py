"""One shard file, local or at a URL, checked against its manifest."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from shards.errors import InputError
from shards.manifest import ShardInfo
from shards.settings import fingerprint
from shards.writer import file_sha256


def is_url(location: str) -> bool:
    return "://" in location and not Path(location).exists()


def cache_folder() -> Path:
    return Path(os.environ.get("TIMDATA_CACHE", Path.home() / ".cache" / "timdata"))


@contextmanager
def remote(url: str) -> Iterator[tuple[Any, str]]:
    """The fsspec file system of `url`, and the path in it. What it raises names `url`."""
    import fsspec

    try:
        yield fsspec.url_to_fs(url)
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "Not found, or out of reach", url) from None
    except Exception as error:  # each protocol's library has errors of its own
        raise InputError(f"cannot read {url}: {error}") from None


def read_location(location: str) -> bytes:
    if not is_url(location):
        return Path(location).read_bytes()
    with remote(location) as (filesystem, path):
        return filesystem.cat_file(path)


@cache
def _version(url: str) -> str:
    """Changes with the file's size, date or ETag, so that no stale copy stands in for it."""
    with remote(url) as (filesystem, path):
        return fingerprint([url, str(filesystem.info(path))])


@dataclass(frozen=True)
class ShardFile:
    location: str
    info: ShardInfo | None = None
    """None for shards that came without a manifest."""

    def local(self) -> Path:
        """The file itself, or a cached copy that was checked on arrival."""
        if not is_url(self.location):
            return Path(self.location)
        name = self.info.sha256 if self.info else _version(self.location)
        copy = cache_folder() / "shards" / f"{name}.tar"
        if not copy.exists():
            self._download(copy)
        return copy

    def check(self, path: Path | None = None) -> None:
        """Refuse a shard that is missing, or differs from what its manifest recorded."""
        path = path or self.local()
        self.check_size(path)
        if self.info and file_sha256(path) != self.info.sha256:
            raise self._fault("is damaged: its SHA-256 is not the manifest's")

    def check_size(self, path: Path) -> None:
        if not path.is_file():
            raise self._fault("is missing")
        if self.info and (size := path.stat().st_size) != self.info.bytes:
            state = "is cut short" if size < self.info.bytes else "has grown"
            raise self._fault(f"{state}: {size:,} bytes, not the manifest's {self.info.bytes:,}")

    def _download(self, copy: Path) -> None:
        from filelock import FileLock

        from shards.files import atomic

        copy.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(copy.with_suffix(".lock")):
            if copy.exists():
                return
            with atomic(copy) as partial:
                with remote(self.location) as (filesystem, path):
                    filesystem.get_file(path, str(partial))
                self.check(partial)

    def _fault(self, problem: str) -> InputError:
        return InputError(f"{self.location} {problem}. Copy it again, or repeat the build.")
