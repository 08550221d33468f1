"""Time retrieval beside a dense product, then a whole `eval`.

python -m benchmarks.scoring SHARDS [--split test] [--limit N] [--run RUN]
"""

import math
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import typer

from benchmarks.timing import median_seconds, run_python, stopwatch
from shards.images.pixels import encode_png, size_of
from shards.locate import open_shards
from shards.sample import Sample
from timmodel.editing.scoring.targets import ScoredSplit, Targets
from timmodel.metrics.embeddings import Embedding, pixel_embedding

QUERIES = 256


def near_miss(sample: Sample) -> np.ndarray:
    """Return the right edit, shifted by a few pixels."""
    where, what = (np.roll(x, 3, axis=1) for x in (sample.mask > 0, sample.target))
    image = sample.source.copy()
    image[where] = what[where]
    return image


def noisy(sample: Sample) -> np.ndarray:
    """Shuffle half the target's pixels. Such fine detail is the worst case for the bound."""
    random, image = np.random.default_rng(0), sample.target.copy()
    where = random.random(image.shape[:2]) < 0.5
    image[where] = random.permutation(image[where])
    return image


def dense_seconds(embedding: Embedding, images: Sequence[np.ndarray], gallery: int) -> float:
    """Return a query's share of the float32 product, timed on one block of the gallery."""
    block = np.zeros((len(images), math.prod(embedding.grid)), np.float32)
    for row, vector in zip(block, embedding.embed(images), strict=True):
        row[slice(None) if vector.at is None else vector.at] = vector.values
    queries = block.copy()
    return median_seconds(lambda: queries @ block.T) * gallery / len(images) ** 2


def time_eval(scored: Path, trial: ScoredSplit) -> None:
    command = ["eval", str(scored), "--shards", trial.shards.name, "--split", trial.name]
    used = run_python("-m", "timmodel", *command, "--limit", trial.count)
    print(f"timmodel eval: {used.seconds:.1f} s, at most {used.peak_mib / 1024:.2f} GiB")


def time_retrieval(trial: ScoredSplit) -> None:
    embedding = pixel_embedding(size_of(trial.example), len(trial.space or ()) or None)
    targets = Targets(trial, embedding)
    samples = [record.decode() for record in islice(trial.records(), QUERIES)]
    dense = dense_seconds(embedding, [sample.target for sample in samples], targets.count)
    gibibytes = 4 * targets.count * math.prod(embedding.grid) / 2**30
    print(f"dense product: {1000 * dense:.2f} ms a query, on a gallery of {gibibytes:.1f} GiB")
    for name, query in {"copy": lambda s: s.source, "near miss": near_miss, "noisy": noisy}.items():
        images = list(map(query, samples))
        with stopwatch() as elapsed:
            targets.ranks(images, range(len(images)))
        print(f"{name}: {1000 * elapsed.seconds / len(images):.2f} ms a query")


def main(
    shards: str, split: str = "test", limit: int | None = None, run: Path | None = None
) -> None:
    """With no run, `eval` scores a folder of near misses, so that no network is in the time."""
    trial = ScoredSplit(open_shards(shards), split, limit)
    print("{:,} samples at {}x{}".format(trial.count, *size_of(trial.example)))
    with tempfile.TemporaryDirectory() as folder:
        for record in () if run else trial.records():
            png = encode_png(near_miss(record.decode()), trial.space)
            Path(folder, f"{record.key}.png").write_bytes(png)
        time_eval(run or Path(folder), trial)
    time_retrieval(trial)


if __name__ == "__main__":
    typer.run(main)
