"""Write one shard, atomically. The same samples always give the same bytes."""

import hashlib
import io
import tarfile
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

from shards.errors import InputError
from shards.files import atomic
from shards.index import MAX_MEMBER_BYTES
from shards.manifest import ShardInfo, SplitName


def shard_path(split: SplitName, number: int) -> str:
    return f"{split}/{split}-{number:06}.tar"


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_shard(
    folder: Path, path: str, samples: Iterable[tuple[str, Mapping[str, bytes]]]
) -> ShardInfo | None:
    """Write (key, members) pairs to `folder / path`. With no samples there is no file."""
    samples = iter(samples)
    if (first := next(samples, None)) is None:
        return None
    file, count = folder / path, 0
    with atomic(file) as partial, tarfile.open(partial, "w", format=tarfile.USTAR_FORMAT) as tar:
        for key, members in chain([first], samples):
            count += 1
            for name, data in members.items():
                if len(data) > MAX_MEMBER_BYTES:
                    raise InputError(
                        f"{key}.{name} takes {len(data):,} bytes; the limit is 256 MiB. "
                        "Build at a smaller --size."
                    )
                header = tarfile.TarInfo(f"{key}.{name}")
                header.size = len(data)
                tar.addfile(header, io.BytesIO(data))
    return ShardInfo(path=path, bytes=file.stat().st_size, samples=count, sha256=file_sha256(file))
