"""Local files: their paths, their checksums, and writing that survives a kill or a full disk."""

import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from shards.support.errors import InputError

PathLike = str | os.PathLike[str]


def local_path(given: PathLike) -> Path:
    """Read a path that a user gave. A tilde is the home folder, and a URL is refused."""
    text = os.fspath(given)
    if (url := re.match(r"(\w{2,}):/", text)) and not Path(url[0]).exists():
        raise InputError(f"this takes a file or folder on disk, not a {url[1]}:// URL")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise InputError(f"{text} cannot be the name of a file") from None
    return Path(os.path.expanduser(text))  # noqa: PTH111 - pathlib raises on an unknown user


def checksum(content: bytes | Path) -> str:
    """Name a file's whole content by its size and CRC-32, which is what a zip lists too."""
    if isinstance(content, bytes):
        return zip_checksum(len(content), zlib.crc32(content))
    with content.open("rb", buffering=0) as file:
        crc = 0
        while block := file.read(2**20):
            crc = zlib.crc32(block, crc)
        return zip_checksum(file.tell(), crc)


def zip_checksum(size: int, crc: int) -> str:
    return f"{size:x}-{crc:08x}"


def partial_name(name: str) -> str:
    """Return the hidden name under which a file is written."""
    folder, slash, own = name.rpartition("/")
    return f"{folder}{slash}.{own}.partial"


@contextmanager
def naming(path: Path, *aliases: Path) -> Iterator[None]:
    """Put `path` into an error that names no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.filename not in (None, *map(str, aliases)):  # about a file that is being read
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which takes the name `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(partial_name(path.name))
    try:
        with naming(path, partial):
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def json_lines(records: Iterable[object]) -> str:
    return "".join(f"{json.dumps(record)}\n" for record in records)


@contextmanager
def appending(path: Path) -> Iterator[IO[bytes]]:
    with naming(path), path.open("ab") as file:
        yield file


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
