"""Read files of gigabytes a piece at a time, and come back to a piece by its offset."""

import io
import json
import lzma
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any

import fsspec

from shards.support.errors import InputError

PACKED = (".gz", ".xz", ".bz2")
WINDOW_BYTES = 2**22

_BETWEEN = re.compile(r"[\s,]*")


def plain_name(path: Path) -> str:
    return path.stem if path.suffix in PACKED else path.name


def opened(path: Path) -> IO[bytes]:
    """Open a file for seeking. A compressed one cannot seek, so it is unpacked into memory."""
    if path.suffix in PACKED:
        return io.BytesIO(_unpacked(path, path.stat().st_mtime_ns))
    return path.open("rb", buffering=2**17)


@cache
def _unpacked(path: Path, version: int) -> bytes:
    unpack = fsspec.compression.compr[fsspec.utils.infer_compression(path.name)]
    try:
        with path.open("rb") as file:
            return unpack(file, mode="rb").read()
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Copy it again.") from None


def elements(path: Path, key: str) -> Iterator[tuple[Any, int, int]]:
    """Yield each object in the array `key` of a JSON file, with its offset and size in bytes."""
    opening, decode = re.compile(rf'"{key}"\s*:\s*\['), json.JSONDecoder().raw_decode
    text, base, at = "", 0, 0
    with opened(path) as file:

        def slide() -> None:
            nonlocal text, base, at
            if not (more := file.read(WINDOW_BYTES)):
                raise InputError(f"{path} has no whole list of {key}. Download it again.")
            # In Latin-1 a character is a byte, and no text that we read lies outside ASCII.
            text, base, at = text[at:] + more.decode("latin-1"), base + at, 0

        while not (found := opening.search(text)):
            at = max(0, len(text) - 256)
            slide()
        at = found.end()
        while True:
            at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
            if text.startswith("]", at):
                return
            try:
                value, end = decode(text, at)
            except ValueError:
                slide()
            else:
                yield value, base + at, end - at
                at = end
