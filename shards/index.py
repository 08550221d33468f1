"""Find each sample's members in a tar file.

`tarfile` takes longer over a header than Pillow takes over a small label map, and it reads a
tar that was cut at a header as if it were whole. So the headers are walked here.
"""

import re
import sys
from array import array
from collections.abc import Iterator
from itertools import accumulate
from typing import IO

from shards.support.errors import InputError

BLOCK = 512
MAX_MEMBER_BYTES = 256 * 2**20

Span = tuple[int, int]
"""A span is the offset and size of a member of a tar."""

_DECODED = (".png", ".jpg", ".jpeg", ".txt", ".json")
_SIDE_FILES = {"txt", "json"}
_PAX_PATH = re.compile(rb"(?:^|\n)\d+ path=([^\n]*)\n")
_PAX_LINK = re.compile(rb"(?:^|\n)\d+ linkpath=([^\n]*)\n")
_END = bytes(BLOCK)


class Index:
    """An index packs each sample's key and members, since every loader process keeps hundreds."""

    def __init__(self, samples: dict[str, dict[str, Span]]) -> None:
        self.keys = list(samples)
        self._firsts = array("q", accumulate(map(len, samples.values()), initial=0))
        self._names = [sys.intern(name) for spans in samples.values() for name in spans]
        self._offsets = array("q", [s[0] for spans in samples.values() for s in spans.values()])
        self._sizes = array("q", [s[1] for spans in samples.values() for s in spans.values()])

    def __len__(self) -> int:
        return len(self.keys)

    def members(self, position: int) -> Iterator[tuple[str, int, int]]:
        """Yield the name, offset and size of each member of one sample."""
        own = slice(self._firsts[position], self._firsts[position + 1])
        return zip(self._names[own], self._offsets[own], self._sizes[own], strict=True)


def index_tar(file: IO[bytes], origin: object) -> Index:
    """Group members by key, wherever they lie.

    Hidden files, other types and side files such as a lone `README.txt` are passed over.
    """
    samples: dict[str, dict[str, Span]] = {}
    file.seek(0)
    for name, span in _files(file, origin):
        folder, slash, base = name.removeprefix("./").rpartition("/")
        stem, _, member = base.partition(".")
        if stem and base.lower().endswith(_DECODED):
            spans = samples.setdefault(folder + slash + stem, {})
            if spans.setdefault(member.lower(), span) != span:
                raise InputError(f"{origin} holds {name} twice. Give each sample its own key.")
    return Index({key: spans for key, spans in samples.items() if not spans.keys() <= _SIDE_FILES})


def _files(file: IO[bytes], origin: object) -> Iterator[tuple[str, Span]]:
    """Yield each file's name and span, reading past end marks so that joined tars lose nothing."""
    seen: dict[bytes, Span] = {}
    offset, ended, long_name, long_link = 0, False, b"", b""
    while len(header := file.read(BLOCK)) == BLOCK:
        offset += BLOCK
        if ended := header == _END:
            continue
        size, kind = _member_size(header, origin), header[156:157]
        if kind == b"L":
            long_name = file.read(size).rstrip(b"\0")
        elif kind == b"K":
            long_link = file.read(size).rstrip(b"\0")
        elif kind == b"x":
            records = file.read(size)
            long_name = match[1] if (match := _PAX_PATH.search(records)) else b""
            long_link = match[1] if (match := _PAX_LINK.search(records)) else b""
        else:
            name = long_name or _name(header)
            if kind in b"0\0":
                seen[name] = offset, size
                yield name.decode(errors="replace"), (offset, size)
            elif kind == b"1" and (span := seen.get(long_link or header[157:257].rstrip(b"\0"))):
                yield name.decode(errors="replace"), span
            long_name = long_link = b""
        offset += -(-size // BLOCK) * BLOCK
        file.seek(offset)
    if not ended:
        raise InputError(f"{origin} is cut short, or is no tar file. Copy or build it again.")


def _member_size(header: bytes, origin: object) -> int:
    digits = header[124:136].strip(b" \0")
    if header[257:262] != b"ustar" or digits.strip(b"01234567"):
        raise InputError(f"{origin} is damaged, or is not an uncompressed tar file")
    if (size := int(digits or b"0", 8)) > MAX_MEMBER_BYTES:
        raise InputError(f"{origin} has a member of {size:,} bytes; the limit is 256 MiB")
    return size


def _name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        return header[345:500].partition(b"\0")[0] + b"/" + name
    return name
