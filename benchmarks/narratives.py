"""The narratives builder on simulated traces: what the HMM gains, and how fast a build is.

python -m benchmarks.narratives tags SHARDS [--split test]
python -m benchmarks.narratives layouts RUN SHARDS [--split test]
python -m benchmarks.narratives build SHARDS COCO [--narratives N] [--workers N]
python -m benchmarks.narratives pairs SHARDS OUT

SHARDS is a build of the TRECS authors' tags. The words and masks are real, and the traces are
not: each narrative is given an image that has all its tags, over which a mouse is simulated.
"""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import cycle, groupby, islice
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from scipy.signal import lfilter

from benchmarks.timing import run_python, stopwatch
from builders.narratives import RECIPES
from builders.narratives.tagging import Corpus, hull_tags
from shards.labels import UNLABELLED, coco_stuff
from shards.locate import open_shards
from shards.tasks.narratives import NARRATED, WORDS_ONLY, Narrative, tagged_words
from shards.tasks.traces import Recording

HERTZ = 60
WORD_SECONDS = (0.15, 1.0)
TARGET_SECONDS = 0.25
"""How often the mouse heads for another pixel of the class being described."""
MICE = {"careful": (0.3, 0.01), "ordinary": (0.8, 0.04), "sloppy": (1.5, 0.08)}
"""The most seconds by which the mouse leads or trails the voice, and its aim's deviation."""

app = typer.Typer()

PairedNarrative = tuple[str, list[str], np.ndarray, Narrative]
"""A narrative's split, words and tags, and the image that it was given."""


def matched(shards: str) -> Iterator[PairedNarrative]:
    splits, random = open_shards(shards, "narratives").splits, np.random.default_rng(0)
    records = [(name, record) for name, split in splits.items() for record in split.records()]
    masked = {r.meta().scene: r for _, r in records if r.meta().op != WORDS_ONLY}
    images = list(map(Narrative.read, masked.values()))
    shown = np.array([np.bincount(image.layout.ravel(), minlength=256) > 0 for image in images])
    for split, record in records:
        words, tags = tagged_words(record)
        if words and len(fitting := np.flatnonzero(shown[:, tags].all(1))):
            yield split, words, tags, images[random.choice(fitting)]


def simulated(
    paired: PairedNarrative, mouse: str, random: np.random.Generator
) -> dict[str, object]:
    """A line of Localized Narratives."""
    (_, words, tags, image), (lag, deviation) = paired, MICE[mouse]
    edges = np.append(0, random.uniform(*WORD_SECONDS, len(words)).cumsum()).round(1)
    moments = np.arange(0, edges[-1] + TARGET_SECONDS, TARGET_SECONDS)
    spoken = edges[1:-1].searchsorted(moments + random.uniform(-lag, lag), "right")
    aims = []
    for tag, run in groupby(tags[spoken]):
        pixels = random.choice(np.flatnonzero(image.layout == tag), len(list(run)))
        aims.append(np.column_stack(np.divmod(pixels, image.size[0])[::-1]) / image.size)
    aim = np.concatenate(aims) + random.normal(0, deviation, (len(moments), 2))
    times = np.arange(0, edges[-1], 1 / HERTZ)
    wanted = aim[(times / TARGET_SECONDS).astype(int)] - 0.5
    path = 0.5 + lfilter([0.15], [1, -0.85], wanted, axis=0)  # a hand has inertia
    points = np.column_stack([path, times]).round(4).tolist()
    return {
        "dataset_id": "mscoco_train2017",
        "image_id": image.meta.scene,
        "caption": " ".join(words),
        "timed_caption": [
            {"utterance": word, "start_time": start, "end_time": end}
            for word, start, end in zip(words, edges.tolist(), edges[1:].tolist(), strict=False)
        ],
        "traces": [[{"x": x, "y": y, "t": t} for x, y, t in points]],
    }


@app.command()
def tags(shards: str, split: str = "test") -> None:
    """The share of words that get their released tag back. The HMM is never shown those tags."""
    narratives = list(matched(shards))
    recipes = {"HMM": RECIPES["default"], "HMM, paper": RECIPES["paper"]}
    print(f"{len(narratives):,} narratives; scored by split: {Counter(n[0] for n in narratives)}")
    for mouse in MICE:
        random, corpus, scored = np.random.default_rng(0), Corpus(), []
        for paired in narratives:
            part, words, truth, image = paired
            recording = Recording.model_construct(**simulated(paired, mouse, random))  # type: ignore[arg-type]
            noisy = hull_tags(recording, image.layout)
            labels = np.flatnonzero(np.bincount(image.layout.ravel())[:UNLABELLED])
            corpus.add(words, noisy, labels)
            scored += [(truth, words, noisy, labels)] if part == split else []
        truth = np.concatenate([row[0] for row in scored])
        found = {"hulls": [row[2] for row in scored]}
        for name, recipe in recipes.items():
            hmm = corpus.fit(recipe)
            found[name] = [hmm.tag(*row[1:]) for row in scored]
        said = [word for row in scored for word in row[1]]
        naming = np.array([_names(word, tag) for word, tag in zip(said, truth, strict=True)])
        for name, guesses in found.items():
            right = np.concatenate(guesses) == truth
            print(
                f"simulated {mouse:<8} {name:<10}  {right.mean():.1%} of {len(right):,} words, "
                f"{right[naming].mean():.1%} of the {naming.sum():,} that name their class"
            )


def _names(word: str, tag: int) -> bool:
    name = coco_stuff().classes[tag].removesuffix("-other")
    return word.removesuffix("s") in re.split("[ -]", name) or word == name


@app.command()
def layouts(run: Path, shards: str, split: str = "test") -> None:
    """Layout IoU of narratives whose own image is at hand, by how the mouse is simulated."""
    from timmodel import Narrator
    from timmodel.narration.scoring import layout_iou

    narrator, random = Narrator(run), np.random.default_rng(0)
    records = open_shards(shards, "narratives").split(split).records()
    items = [Narrative.read(record) for record in records if record.meta().op == NARRATED]
    items = [item for item in items if np.isin(item.tags, item.layout).all()]
    for mouse in None, *MICE:
        traces = [
            Recording.model_validate(simulated((split, n.words, n.tags, n), mouse, random)).trace()
            if mouse
            else n.trace
            for n in items
        ]
        with stopwatch() as elapsed:
            drawn = list(map(narrator.follow, (n.words for n in items), traces))
        each = 1000 * elapsed.cpu_seconds / len(items)
        iou = np.mean([layout_iou(d.labels, n.layout) for d, n in zip(drawn, items, strict=True)])
        print(f"{mouse or 'no'} mouse: {iou:.3f} on {len(items)}, {each:.0f} ms of CPU each")


@app.command()
def build(shards: str, coco: Path, narratives: int = 2000, workers: int = 2) -> None:
    """Time the command, beside merely parsing its input. Every narrative has its own image."""
    random = np.random.default_rng(0)
    kinds = [simulated(paired, "ordinary", random) for paired in islice(matched(shards), 500)]
    photos = {int(path.stem): path for path in coco.resolve().rglob("*.jpg")}
    with tempfile.TemporaryDirectory() as scratch:
        lines, images = Path(scratch, "narratives.jsonl"), Path(scratch, "coco")
        images.mkdir()
        maps = _native_maps(coco, Path(scratch), {int(str(line["image_id"])) for line in kinds})
        with lines.open("w") as file:
            for number, line in enumerate(islice(cycle(kinds), narratives)):
                image = int(str(line["image_id"]))
                (images / f"{number:012}.jpg").symlink_to(photos[image])
                (images / f"{number:012}.png").symlink_to(maps[image])
                print(json.dumps(line | {"image_id": str(number)}), file=file)
        with stopwatch() as elapsed, lines.open() as file:
            for text in file:
                json.loads(text)
        print(f"json.loads alone: {elapsed.cpu_seconds:.1f} s of CPU")
        command = ["timdata", "build", "narratives", lines, "--coco", images, "--workers", workers]
        used = run_python("-m", *command, "--out", f"{scratch}/out")
        print(
            f"{narratives:,} narratives, {lines.stat().st_size >> 20:,} MiB: {used.seconds:.0f} s, "
            f"{1000 * used.cpu_seconds / narratives:.1f} ms of CPU each, "
            f"largest process {used.peak_mib:.0f} MiB"
        )


def _native_maps(coco: Path, folder: Path, wanted: set[int]) -> dict[int, Path]:
    from builders.narratives.images import Images

    images = Images(coco, (640, 480))
    images.index(lambda function, items, title: map(function, items))  # type: ignore[arg-type]
    for image in wanted:
        _save_map(images.masks(image)[0], folder / f"{image}.png")
    return {image: folder / f"{image}.png" for image in wanted}


def _save_map(layout: np.ndarray, path: Path) -> None:
    Image.fromarray(np.where(layout == UNLABELLED, np.uint8(255), layout)).save(path)


@app.command()
def pairs(shards: str, out: Path) -> None:
    """Write the training images as `timdata build photos` reads them, for a renderer."""
    out.mkdir(parents=True, exist_ok=True)
    for record in open_shards(shards, "narratives").split("train").records():
        if (meta := record.meta()).op != WORDS_ONLY:
            _save_map(record.image("layout"), out / f"{meta.scene:0>12}.png")
            (out / f"{meta.scene:0>12}.jpg").write_bytes(record.members["photo.jpg"])


if __name__ == "__main__":
    app()
