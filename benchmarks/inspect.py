"""Time `sample-data`, `inspect` and `verify`, beside a stock webdataset loop over the same build.

    python -m benchmarks.inspect [BUILD]

Without BUILD, generated scenes are built. The million samples are hard links to the first
training shard, so they need no disk space and are read from the page cache.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import print_usage
from shards.locate import open_shards
from shards.manifest import MANIFEST
from shards.writer import shard_path

MILLION = 1_000_000
STOCK_LOOP = """
import glob, sys, webdataset
samples = webdataset.WebDataset(sorted(glob.glob(sys.argv[1] + "/*/*.tar")), shardshuffle=False)
for sample in samples.decode("pil"):
    pass
"""


def million(build: Path, out: Path) -> str:
    """Repeat the first training shard in `out`. Returns a key."""
    data = open_shards(build)
    assert data.manifest
    train = data.manifest.splits["train"]
    first = train.shards[0]
    copies = [
        first.model_copy(update={"path": shard_path("train", number)})
        for number in range(-(-MILLION // first.samples))
    ]
    shutil.copytree(build, out, ignore=shutil.ignore_patterns("train-*"))
    shutil.copy(build / first.path, out / first.path)
    for copy in copies[1:]:
        os.link(out / first.path, out / copy.path)
    train = train.model_copy(
        update={"shards": tuple(copies), "samples": first.samples * len(copies)}
    )
    manifest = data.manifest.model_copy(update={"splits": data.manifest.splits | {"train": train}})
    (out / MANIFEST).write_text(manifest.model_dump_json())
    return data.split("train").record(0).key


def main(scratch: Path) -> None:
    timdata = "-m", "timdata"
    print_usage("sample-data", *timdata, "sample-data", scratch / "streets")
    build = Path(sys.argv[1]) if sys.argv[1:] else scratch / "build"
    if not sys.argv[1:]:
        print_usage(
            "build cityscapes", *timdata, "build", "cityscapes", scratch / "streets", "--out", build
        )
    samples = sum(map(len, open_shards(build).splits.values()))
    key = million(build, scratch / "million")
    print_usage(f"{samples:,}: stock webdataset, decoding", "-c", STOCK_LOOP, build)
    for options in ([], ["--quick"]):
        print_usage(
            " ".join([f"{samples:,}: verify", *options]), *timdata, "verify", build, *options
        )
    for size, shards in ((samples, build), (MILLION, scratch / "million")):
        for options in ([], ["--html", str(scratch / "page.html")], ["--key", key]):
            title = " ".join([f"{size:,}: inspect", *options[:1]])
            print_usage(title, *timdata, "inspect", shards, *options)
    print_usage(f"{MILLION:,}: inspect --all", *timdata, "inspect", scratch / "million", "--all")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
