"""Write a shard, whose bytes depend on its samples alone, and a build's dataset card."""

import io
import tarfile
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

from shards.index import MAX_MEMBER_BYTES
from shards.labels import kind_of_images
from shards.manifest import Manifest, ShardInfo, SplitName
from shards.support.errors import InputError
from shards.support.files import atomic, file_sha256
from shards.tasks import TASKS

CARD = "README.md"
_KEEP_IDS = """
Label maps are palette PNGs whose index is the label id. webdataset's `pil` and `l8`
decoders turn ids into colours or greys, so open them unconverted:

```python
import glob, io
import numpy, PIL.Image, webdataset

def keep_ids(name, data):
    if name.endswith(".png"):
        return numpy.array(PIL.Image.open(io.BytesIO(data)))

files = sorted(glob.glob("{split}/*.tar"))
samples = webdataset.WebDataset(files, shardshuffle=False).decode(keep_ids)
```
"""


def shard_path(split: SplitName, number: int) -> str:
    return f"{split}/{split}-{number:06}.tar"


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


def dataset_card(manifest: Manifest) -> str:
    files = "".join(f"  - split: {name}\n    path: {name}/*.tar\n" for name in manifest.splits)
    rows = "".join(
        f"| {name} | {split.samples:,} | {len(split.shards)} | {split.fingerprint or ''} |\n"
        for name, split in manifest.splits.items()
    )
    space = manifest.label_space
    size = "{}x{}".format(*manifest.size) if manifest.size else "mixed sizes"
    benchmark = f" The test split is `{manifest.benchmark}`." if manifest.benchmark else ""
    return f"""\
---
task_categories:
- image-to-image
tags:
- webdataset
configs:
- config_name: default
  data_files:
{files}---

# {manifest.task.capitalize()} built by `timdata build {manifest.source}`

{TASKS[manifest.task].content.capitalize()}: {kind_of_images(space)}, {size}.
`manifest.json` holds the recipe ({manifest.recipe_fingerprint}) and checksums.{benchmark}

- **Origin:** {manifest.credit}
- **Licence:** {manifest.licence}

| Split | Samples | Shards | Fingerprint |
|---|---|---|---|
{rows}
Each sample has the members {", ".join(f"`{name}`" for name in manifest.members)}.
{_KEEP_IDS.format(split=next(iter(manifest.splits))) if space else ""}"""
