"""The dataset card, whose header lets `datasets.load_dataset` find the shards."""

from shards.manifest import Manifest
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


def dataset_card(manifest: Manifest) -> str:
    files = "".join(f"  - split: {name}\n    path: {name}/*.tar\n" for name in manifest.splits)
    rows = "".join(
        f"| {name} | {split.samples:,} | {len(split.shards)} | {split.fingerprint or ''} |\n"
        for name, split in manifest.splits.items()
    )
    space = manifest.label_space
    kind = f"{space.name} label maps" if space else "RGB images"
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

{TASKS[manifest.task].content.capitalize()}: {kind}, {size}.
`manifest.json` holds the recipe ({manifest.recipe_fingerprint}) and checksums.{benchmark}

- **Origin:** {manifest.credit}
- **Licence:** {manifest.licence}

| Split | Samples | Shards | Fingerprint |
|---|---|---|---|
{rows}
Each sample has the members {", ".join(f"`{name}`" for name in manifest.members)}.
{_KEEP_IDS.format(split=next(iter(manifest.splits))) if space else ""}"""
