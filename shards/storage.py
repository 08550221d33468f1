"""One shard file, local or at a URL, checked against its manifest."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from shards.errors import InputError
from shards.manifest import ShardInfo
from shards.settings import fingerprint
from shards.writer import file_sha256


def is_url(location: str) -> bool:
    return "://" in location and not Path(location).exists()


def cache_folder() -> Path:
    return Path(os.environ.get("TIMDATA_CACHE", Path.home() / ".cache" / "timdata"))


@contextmanager
def open_location(location: str) -> Iterator[IO[bytes]]:
    if not is_url(location):
        with Path(location).open("rb") as file:
            yield file
        return
    import fsspec

    try:
        filesystem, path = fsspec.url_to_fs(location)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open {location}: {error}") from None
    with filesystem.open(path, "rb") as file:
        yield file


@dataclass(frozen=True)
class ShardFile:
    location: str
    info: ShardInfo | None = None
    """None for shards that came without a manifest."""

    def local(self) -> Path:
        """The file itself, or a cached copy that was checked on arrival."""
        if not is_url(self.location):
            return Path(self.location)
        name = self.info.sha256 if self.info else fingerprint(self.location)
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
        import shutil

        from filelock import FileLock

        from shards.files import atomic

        copy.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(copy.with_suffix(".lock")):
            if copy.exists():
                return
            with atomic(copy) as partial:
                with open_location(self.location) as remote, partial.open("wb") as file:
                    shutil.copyfileobj(remote, file)
                self.check(partial)

    def _fault(self, problem: str) -> InputError:
        return InputError(f"{self.location} {problem}. Copy it again, or repeat the build.")
