"""Time a Cityscapes build beside its floor, in one run, and see how it scales with the quota.

    python -m benchmarks.cityscapes_build ROOT [--photos] [--frames N] [--edits-per-frame 7 70]

The floor is what no builder can avoid: one Pillow decode for each input file and one encode for
each of a sample's pictures, spread over the same cores. Its encodes are of the build's own
pictures, as level-1 PNG or as the build's JPEG. A photo build's time includes indexing its objects.
"""

import argparse
import io
import tempfile
from functools import partial
from itertools import chain
from pathlib import Path

from PIL import Image

from benchmarks.timing import run_python, stopwatch
from builders.cityscapes.files import dataset_root
from builders.cityscapes.frames import find_frames
from builders.cityscapes.recipe import PhotoRecipe
from builders.cityscapes.splits import is_official_test
from builders.files import File
from shards.locate import open_shards
from shards.support.pools import core_count, parallel_map

ENCODERS = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": {"format": "JPEG", "quality": PhotoRecipe().jpeg_quality, "subsampling": 0},
}
KEPT_SAMPLES = 100


def unavoidable(pictures: list[dict[str, Image.Image]], work: tuple[list[File], range]) -> float:
    files, samples = work
    with stopwatch() as elapsed:
        for file in files:
            Image.open(io.BytesIO(file.read())).load()
        for sample in samples:
            for name, picture in pictures[sample % len(pictures)].items():
                picture.save(io.BytesIO(), **ENCODERS[name[-4:]])
    return elapsed.cpu_seconds


def floor(frames: list[list[File]], out: Path) -> tuple[int, float, float]:
    """Return the number of samples in the build, and the floor's wall and CPU seconds."""
    splits = list(open_shards(out).splits.values())
    count, first = sum(map(len, splits)), splits[0]
    records = map(first.record, range(0, len(first), 1 + len(first) // KEPT_SAMPLES))
    pictures = [
        {
            n: Image.open(io.BytesIO(file)).copy()
            for n, file in r.members.items()
            if n[-4:] in ENCODERS
        }
        for r in records
    ]
    ends = [count * index // len(frames) for index in range(len(frames) + 1)]
    work = list(zip(frames, map(range, ends, ends[1:]), strict=True))
    with stopwatch() as elapsed:
        cpu = sum(parallel_map(partial(unavoidable, pictures), work, chunk=16))
    return count, elapsed.seconds, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?")
    parser.add_argument("--photos", action="store_true")
    parser.add_argument("--frames", type=int, help="Use only so many, evenly spread.")
    parser.add_argument("--edits-per-frame", type=int, nargs="+", default=[7])
    options = parser.parse_args()
    root = dataset_root(options.root)
    files = [
        [frame.instances, frame.photo] if options.photos else [frame.instances]
        for name, frame in find_frames(root).items()
        if not is_official_test(name, frame.instances)
    ]

    with tempfile.TemporaryDirectory() as scratch:
        if options.frames:
            root = Path(scratch, "train")
            root.mkdir()
            step = max(len(files) // options.frames, 1)
            files = files[::step][: options.frames]
            for file in chain(*files):
                (root / file.place.name).write_bytes(file.read())
        print(f"{len(files):,} frames on {core_count()} cores")
        for quota in options.edits_per_frame:
            out = Path(scratch, "out")
            words = "build", "cityscapes", root, "--out", out, "--edits-per-frame", quota
            flags = ["--overwrite", *["--photos"] * options.photos]
            used = run_python("-m", "timdata", *words, *flags, env={"TIMDATA_CACHE": scratch})
            wall, cpu, memory = used.seconds, used.cpu_seconds, used.peak_mib
            samples, floor_wall, floor_cpu = floor(files, out)
            print(
                f"{quota} edits a frame: {samples:,} samples in {wall:.1f} s, floor "
                f"{floor_wall:.1f} s, {wall / floor_wall:.2f}x ({cpu / floor_cpu:.2f}x by CPU "
                f"time); {1000 * cpu / samples:.2f} CPU ms a sample; peak {memory:.0f} MiB"
            )


if __name__ == "__main__":
    main()
