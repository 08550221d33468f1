"""Copies of remote shards on disk. Any number of processes share them, within one bound."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from shards.support.errors import InputError
from shards.support.files import local_path

DEFAULT_GIB = 32
LIMIT_VARIABLE = "TIMDATA_CACHE_GIB"
ABANDONED_SECONDS = 600
"""A download that has not grown for so long belongs to a process that died."""


_COPY = re.compile(r"(?:[0-9a-f]{16}|[0-9a-f]{64})\.(?:tar|\d+\.partial)")
"""Copies are named by digest. Other files in the folder are the user's, and are never evicted."""


def cache_folder() -> Path:
    return local_path(os.environ.get("TIMDATA_CACHE") or "~/.cache/timdata")


def cache_limit() -> int:
    """Return the most bytes that the cache may hold."""
    given = os.environ.get(LIMIT_VARIABLE) or DEFAULT_GIB
    with suppress(ValueError, OverflowError):
        if (limit := int(float(given) * 2**30)) > 0:
            return limit
    raise InputError(f"${LIMIT_VARIABLE} must be a number above zero, not {given!r}")


def copy_path(name: str) -> Path:
    return cache_folder() / "shards" / f"{name}.tar"


def fetch(name: str, size: int, download: Callable[[Path], None]) -> Path:
    """Return the copy called `name`, marked as just used. One process downloads a missing one."""
    copy = copy_path(name)
    with suppress(FileNotFoundError):
        os.utime(copy)
        return copy

    from filelock import FileLock

    locks = copy.parent / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    # Its size is in its name, so that others count it in full from the start.
    partial, accounts = copy.with_suffix(f".{size}.partial"), FileLock(locks / "accounts")
    with FileLock(locks / name[:3]):
        if not copy.exists():
            try:
                with accounts:
                    partial.touch()
                    _evict(copy.parent)
                download(partial)
                with accounts:
                    partial.replace(copy)
            finally:
                partial.unlink(missing_ok=True)
    return copy


def _evict(folder: Path) -> None:
    """Remove the least recently used copies, until the rest and all downloads fit."""
    used, removable = 0, []
    for path in (path for path in folder.iterdir() if _COPY.fullmatch(path.name)):
        with suppress(FileNotFoundError):
            status, whole = path.stat(), path.suffix == ".tar"
            size = status.st_size if whole else int(path.suffixes[0][1:])
            used += size
            if whole or time.time() - status.st_mtime > ABANDONED_SECONDS:
                removable.append((status.st_mtime_ns, size, path))
    limit = cache_limit()
    for _, size, path in sorted(removable):
        if used <= limit:
            break
        path.unlink(missing_ok=True)
        used -= size
