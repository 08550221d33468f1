"""One shard file, local or at a URL, checked against its manifest."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from io import BufferedReader
from pathlib import Path

from shards.manifest import ShardInfo
from shards.remote.cache import copy_path, fetch
from shards.remote.requests import OPENING_SECONDS, request
from shards.remote.urls import NO_SECRETS, Secrets, is_url
from shards.support.errors import InputError
from shards.support.files import file_sha256
from shards.support.settings import fingerprint

DOWNLOADS = 3
"""A shard that arrives damaged so many times is damaged where it lies."""


Stamp = tuple[int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns


class Damaged(InputError):
    """A shard is not as its manifest recorded it."""


@cache
def _version(url: str, secrets: Secrets) -> tuple[str, int]:
    """Return a name that changes with the file's size, date or ETag, and that size."""
    facts = request(url, lambda fs, path: fs.info(path), secrets, patience=OPENING_SECONDS)
    stable = {key: value for key, value in facts.items() if key not in ("name", "url")}
    return fingerprint([url, str(stable)]), facts["size"] or 0


@dataclass(frozen=True)
class ShardFile:
    location: str
    """The path or URL holds no credentials."""
    info: ShardInfo | None = None
    """Shards that came without a manifest have none."""
    secrets: Secrets = field(default=NO_SECRETS, compare=False)
    stamp: Stamp | None = field(default=None, compare=False)
    """This is a local file's state when it was first opened."""

    def __post_init__(self) -> None:
        if not self.remote:
            with suppress(OSError):
                object.__setattr__(self, "stamp", stamp_of(Path(self.location).stat()))

    @property
    def remote(self) -> bool:
        return is_url(self.location)

    @property
    def bytes(self) -> int:
        if self.info or self.remote:
            return self._cache_entry()[1]
        return Path(self.location).stat().st_size

    @property
    def sha256(self) -> str:
        return self.info.sha256 if self.info else file_sha256(self.local())

    def local(self) -> Path:
        """Return the file itself, or a cached copy that was checked on arrival."""
        return fetch(*self._cache_entry(), self.download) if self.remote else Path(self.location)

    def check(self) -> None:
        """Refuse a shard that is missing, or differs from its manifest. No copy stands in."""
        if self.remote:
            self._forget()
            self.local()
        else:
            self._compare(Path(self.location))

    def check_at_hand(self) -> None:
        """Check what is on this machine. A damaged copy is dropped, to be downloaded again."""
        if not self.remote:
            self.check()
            return
        try:
            self._compare(copy_path(self._cache_entry()[0]))
        except (Damaged, FileNotFoundError):
            self._forget()

    def check_unchanged(self, file: BufferedReader) -> None:
        """Refuse a local file that was replaced since it was opened, unless by the same bytes."""
        if stamp_of(os.fstat(file.fileno())) == self.stamp:
            return
        if not self.info or hashlib.file_digest(file, "sha256").hexdigest() != self.info.sha256:
            raise Damaged(f"{self.location} has changed since this command opened it. Start again.")

    def check_size(self, path: Path) -> None:
        if not path.is_file():
            raise self._fault("is missing")
        if self.info and (size := path.stat().st_size) != self.info.bytes:
            state = "is cut short" if size < self.info.bytes else "has grown"
            raise self._fault(f"{state}: {size:,} bytes, not the manifest's {self.info.bytes:,}")

    def download(self, path: Path) -> None:
        for _ in range(DOWNLOADS - 1):
            self._get(path)
            with suppress(Damaged):
                return self._compare(path)
        self._get(path)
        return self._compare(path)

    def _forget(self) -> None:
        copy_path(self._cache_entry()[0]).unlink(missing_ok=True)

    def _get(self, path: Path) -> None:
        request(self.location, lambda fs, there: fs.get_file(there, str(path)), self.secrets)

    def _compare(self, path: Path) -> None:
        self.check_size(path)
        if self.info and file_sha256(path) != self.info.sha256:
            raise self._fault("is damaged: its SHA-256 is not the manifest's")

    def _cache_entry(self) -> tuple[str, int]:
        info = self.info
        return (info.sha256, info.bytes) if info else _version(self.location, self.secrets)

    def _fault(self, problem: str) -> Damaged:
        return Damaged(f"{self.location} {problem}. Copy it again, or repeat the build.")
