"""Time a Cityscapes build beside its floor, in one run, and see how it scales with the quota.

    python -m benchmarks.cityscapes_build ROOT [--frames N] [--edits-per-frame 7 70]

The floor is what no builder can avoid: one Pillow decode for each frame and three level-1 PNG
encodes for each sample, spread over the same cores. Its encodes are of the build's own pictures.
"""

import argparse
import io
import tempfile
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.timing import run_python, stopwatch
from builders.cityscapes.files import dataset_root, find
from builders.cityscapes.splits import is_official_test
from builders.files import File
from shards.locate import open_shards
from shards.support.pools import core_count, parallel_map

PICTURES = ("source.png", "target.png", "mask.png")
KEPT_SAMPLES = 300


def unavoidable(pictures: list[list[Image.Image]], work: tuple[File, range]) -> float:
    file, samples = work
    with stopwatch() as elapsed:
        Image.open(io.BytesIO(file.read())).load()
        for sample in samples:
            for picture in pictures[sample % len(pictures)]:
                picture.save(io.BytesIO(), "PNG", compress_level=1)
    return elapsed.cpu_seconds


def floor(files: list[File], out: Path) -> tuple[int, float, float]:
    """Return the number of samples in the build, and the floor's wall and CPU seconds."""
    splits = list(open_shards(out).splits.values())
    count, first = sum(map(len, splits)), splits[0]
    records = map(first.record, range(0, len(first), 1 + len(first) // KEPT_SAMPLES))
    pictures = [[Image.open(io.BytesIO(r.members[n])).copy() for n in PICTURES] for r in records]
    ends = [count * index // len(files) for index in range(len(files) + 1)]
    work = list(zip(files, map(range, ends, ends[1:]), strict=True))
    with stopwatch() as elapsed:
        cpu = sum(parallel_map(partial(unavoidable, pictures), work, chunk=16))
    return count, elapsed.seconds, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?")
    parser.add_argument("--frames", type=int, help="Use only so many, evenly spread.")
    parser.add_argument("--edits-per-frame", type=int, nargs="+", default=[7])
    options = parser.parse_args()
    root = dataset_root(options.root)
    found = find(root, "gtFine", "_instanceIds.png")
    files = {name: file for name, file in found.items() if not is_official_test(name, file)}

    with tempfile.TemporaryDirectory() as scratch:
        if options.frames:
            root = Path(scratch, "train")
            root.mkdir()
            step = max(len(files) // options.frames, 1)
            files = dict(list(files.items())[::step][: options.frames])
            for name, file in files.items():
                (root / f"{name}_gtFine_instanceIds.png").write_bytes(file.read())
        print(f"{len(files):,} frames on {core_count()} cores")
        for quota in options.edits_per_frame:
            out = Path(scratch, "out")
            words = "build", "cityscapes", root, "--out", out, "--edits-per-frame", quota
            used = run_python("-m", "timdata", *words, "--overwrite")
            wall, cpu, memory = used.seconds, used.cpu_seconds, used.peak_mib
            samples, floor_wall, floor_cpu = floor(list(files.values()), out)
            print(
                f"{quota} edits a frame: {samples:,} samples in {wall:.1f} s, floor "
                f"{floor_wall:.1f} s, {wall / floor_wall:.2f}x ({cpu / floor_cpu:.2f}x by CPU "
                f"time); {1000 * cpu / samples:.2f} CPU ms a sample; peak {memory:.0f} MiB"
            )


if __name__ == "__main__":
    main()
