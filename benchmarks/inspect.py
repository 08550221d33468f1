"""Time `sample-data`, `inspect` and `verify`, beside a stock webdataset loop over the same build.

    python -m benchmarks.inspect [BUILD]

Without BUILD, generated scenes are built. The million samples are hard links to the first
training shard, so they need no disk space and are read from the page cache.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def timed(title: str, *arguments: object) -> None:
    """Print the wall time of `python ARGUMENTS`, and the peak memory of its largest process."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{title:<44}{seconds:6.1f} s {cpu:6.1f} s of CPU {usage.ru_maxrss / 1024:5.0f} MiB")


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
    timed("sample-data", *timdata, "sample-data", scratch / "streets")
    build = Path(sys.argv[1]) if sys.argv[1:] else scratch / "build"
    if not sys.argv[1:]:
        timed(
            "build cityscapes", *timdata, "build", "cityscapes", scratch / "streets", "--out", build
        )
    samples = sum(map(len, open_shards(build).splits.values()))
    key = million(build, scratch / "million")
    timed(f"{samples:,}: stock webdataset, decoding", "-c", STOCK_LOOP, build)
    for options in ([], ["--quick"]):
        timed(" ".join([f"{samples:,}: verify", *options]), *timdata, "verify", build, *options)
    for size, shards in ((samples, build), (MILLION, scratch / "million")):
        for options in ([], ["--html", str(scratch / "page.html")], ["--key", key]):
            title = " ".join([f"{size:,}: inspect", *options[:1]])
            timed(title, *timdata, "inspect", shards, *options)
    timed(f"{MILLION:,}: inspect --all", *timdata, "inspect", scratch / "million", "--all")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
