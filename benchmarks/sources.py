"""The CoDraw, CSS, shapes and folder builders, their masks, and export.

python -m benchmarks.sources masks
python -m benchmarks.sources codraw ROOT    (the JSON, Pngs/ and RenderedScenes/scenes.tsv)
python -m benchmarks.sources speed [--samples N] [--codraw ROOT]
"""

import csv
import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import typer
from PIL import Image

import timdata
from benchmarks.timing import median_seconds, run_python
from builders import codraw, shapes
from builders.base import Rejection
from builders.codraw.canvas import ClipArt
from builders.codraw.dialogues import dialogue_files, read_dialogues
from builders.codraw.pieces import HEIGHT, WIDTH, parse_scene
from builders.codraw.steps import StepRules, split_steps
from shards.masks import changed, difference_mask

app = typer.Typer()


@app.command()
def masks() -> None:
    """IoU with the edited solid's pixels in source and target, on jittered `val`."""
    builder = shapes.Shapes(shapes.Recipe(jitter=True))
    scores = defaultdict(list)
    for unit in builder.plan(_serial).units["val"]:
        source, target = builder.shots("val", unit)
        pair, truth = (source.pixels, target.pixels), source.subject | target.subject
        tolerant = difference_mask(*pair, builder.recipe.tolerance) > 0
        found = changed(*pair), difference_mask(*pair) > 0, tolerant
        row = [*((m & truth).sum() / (m | truth).sum() for m in found), tolerant[truth].mean()]
        edit = unit[1]
        resized = edit.before and edit.after and edit.before.size != edit.after.size
        for group in ("all", "make (size)" if resized else edit.op):
            scores[group].append(row)
    print(f"{'':12} pairs  plain  cleaned  tolerant  covered")
    for group, rows in sorted(scores.items()):
        print(f"{group:12} {len(rows):5}", *(f"{mean:7.3f}" for mean in np.mean(rows, 0)))


@app.command("codraw")
def codraw_counts(root: Path) -> None:
    """The error against the official renders, and what becomes of every round that adds."""
    painter, renders = ClipArt(root / "Pngs", (WIDTH, HEIGHT)), root / "RenderedScenes"
    errors = []
    for row in csv.DictReader((renders / "scenes.tsv").read_text().splitlines(), delimiter="\t"):
        official = np.asarray(Image.open(renders / row["file"]).convert("RGB"), int)
        errors.append(np.abs(painter.draw(parse_scene(row["scene"])).pixels - official).mean())
    print(f"{len(errors)} renders: mean error {np.mean(errors):.2f}/255, worst {max(errors):.2f}")

    units = codraw.CoDraw(root, None, codraw.Recipe()).plan(_serial).units
    for rules in (
        StepRules(),
        StepRules(corrected_rounds=False),
        StepRules(corrected_rounds=False, single_pieces=True),
    ):
        print(rules)
        for split, dialogues in units.items():
            steps = (step for d in dialogues for step in split_steps(d.rounds, rules))
            fates = Counter(s.reason if isinstance(s, Rejection) else "steps" for s in steps)
            print(f"  {split:5}", dict(fates))


@app.command()
def speed(samples: int = 200, codraw: Path | None = None) -> None:
    """Seconds through the command and through Python, on about `samples` triples."""
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        time_both = partial(_time_both, scratch / "out")
        sizes: dict[str, Any] = {"train_samples": samples // 2, "test_samples": samples // 2}
        words = ["build", "shapes", "--samples", samples // 2]
        time_both("shapes", words, partial(timdata.build_shapes, **sizes))
        time_both(
            "jitter", [*words, "--jitter"], partial(timdata.build_shapes, jitter=True, **sizes)
        )
        built = (scratch / "out").rename(scratch / "shapes")
        for format in ("parquet", "folders", "tim-gan"):
            export = partial(timdata.export, built, format=format)
            time_both(f"export {format}", ["export", built, "--format", format], export)
            root = (scratch / "out").rename(scratch / format)
            time_both(
                f"folder {format}", ["build", "folder", root], partial(timdata.build_folder, root)
            )
        root = _as_css(scratch / "tim-gan", scratch / "css")
        time_both("css", ["build", "css", root], partial(timdata.build_css, root))
        if codraw:
            root, art = _first_dialogues(codraw, samples, scratch / "codraw.json"), codraw / "Pngs"
            build = partial(timdata.build_codraw, root, art=art)
            time_both("codraw", ["build", "codraw", root, "--art", art], build)


def _time_both(out: Path, title: str, words: list[Any], call: Callable[..., object]) -> None:
    shutil.rmtree(out, ignore_errors=True)
    used = run_python("-m", "timdata", *words, "--out", out)
    shutil.rmtree(out)
    python = median_seconds(partial(call, out=out))
    command = f"{used.seconds:6.2f} s ({used.cpu_seconds:.1f} s of CPU)"
    print(f"{title:16} Python {python:6.2f} s   command {command}", flush=True)


def _as_css(export: Path, root: Path) -> Path:
    """Write the same pairs in CSS's layout, so that the real set is not needed."""
    (root / "images").mkdir(parents=True)
    data = {}
    for split in ("train", "test"):
        texts = np.load(export / f"{split}_text.npy").tolist()
        images = [f for side in "AB" for f in sorted((export / f"{split}_{side}").iterdir())]
        for number, image in enumerate(images):
            (root / f"images/css_{split}_{number:06}.png").hardlink_to(image)
        mods = [
            {"from": [i], "to": [i + len(texts)], "to_str": text, "type": text.split()[0]}
            for i, text in enumerate(texts)
        ]
        data[split] = {"mods": mods, "labels": list(range(len(images)))}
    np.save(root / "css_toy_dataset.npy", np.array(data))
    return root


def _first_dialogues(root: Path, samples: int, file: Path) -> Path:
    dialogues = [d for file in dialogue_files(root) for d in read_dialogues(file)]
    data = {
        name: {"dialog": [dict(zip(("msg_t", "abs_b", "abs_d"), r, strict=True)) for r in rounds]}
        for name, rounds in dialogues[: round(samples / codraw.STEPS_PER_DIALOGUE)]
    }
    file.write_text(json.dumps({"data": data}))
    return file


def _serial(function: Callable[[Any], Any], items: Any, title: str) -> Any:
    return map(function, items)


if __name__ == "__main__":
    app()
