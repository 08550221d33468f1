"""Refuse a file that could not be written, before the work that would fill it."""

import os
from pathlib import Path
from tempfile import TemporaryFile

from shards.errors import InputError

PAGE_SUFFIXES = ".html", ".htm"


def check_writable(file: str | os.PathLike[str] | None, *suffixes: str) -> None:
    """With `suffixes`, a slip such as `--html data/*.tar` cannot replace a shard."""
    if not file:
        return
    path = Path(file)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if suffixes and path.suffix.lower() not in suffixes:
            raise InputError(f"{path} should be a file whose name ends in {suffixes[0]}")
        TemporaryFile(dir=next(filter(Path.exists, path.absolute().parents))).close()
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}). Choose another place.") from None
