"""Find each sample's members in a tar file.

`tarfile` takes longer over a header than Pillow takes over a small label map, and it reads a
tar that was cut at a header as if it were whole. So the headers are walked here.
"""

import re
from pathlib import Path

from shards.errors import InputError

BLOCK = 512
MAX_MEMBER_BYTES = 256 * 2**20

Index = list[tuple[str, dict[str, tuple[int, int]]]]
"""Per sample: its key, and the offset and size of each member."""

_DECODED = (".png", ".jpg", ".jpeg", ".txt", ".json")
_PAX_PATH = re.compile(rb"(?:^|\n)\d+ path=([^\n]*)\n")
_END = bytes(BLOCK)


def index_tar(path: Path, origin: object) -> Index:
    """Group members by key, wherever they lie. Hidden files and other types are passed over."""
    samples: dict[str, dict[str, tuple[int, int]]] = {}
    offset, long_name = 0, b""
    with path.open("rb", buffering=0) as file:
        while (header := file.read(BLOCK)) != _END:
            if len(header) < BLOCK:
                raise InputError(f"{origin} is cut short. Copy or build it again.")
            size, kind = _member_size(header, origin), header[156:157]
            offset += BLOCK
            if kind == b"L":
                long_name = file.read(size).rstrip(b"\0")
            elif kind == b"x":
                long_name = match[1] if (match := _PAX_PATH.search(file.read(size))) else b""
            else:
                name = (long_name or _name(header)).decode(errors="replace")
                folder, slash, base = name.removeprefix("./").rpartition("/")
                stem, _, member = base.partition(".")
                long_name = b""
                if stem and base.lower().endswith(_DECODED) and kind in b"0\0":
                    samples.setdefault(folder + slash + stem, {})[member.lower()] = offset, size
            offset += -(-size // BLOCK) * BLOCK
            file.seek(offset)
    return list(samples.items())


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
