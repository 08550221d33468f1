"""Measure the trainer against its targets, each row beside its baseline in the same run.

    python -m benchmarks.targets ROW... --shards DIR [--out DIR] [--set KEY=VALUE]...

step      the `paper` step, routed and softmax, and the default preset's, beside eager float32
learn     train the default preset by the command, cold; score it beside copying the source
versus    the same for `paper`, in the same time
sooner    the default preset in a tenth of that time
loader    samples a second, beside stock webdataset
edit      a warm edit from Python, with the run that `learn` left
commands  train, eval, edit and search, by the command and from Python, small and large
"""

import argparse
import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import timmodel
from benchmarks.behaviour import measure_behaviour
from benchmarks.latency import measure_commands, measure_edit
from benchmarks.loading import measure_loader
from benchmarks.scene_reader import SceneReader, scene_of
from benchmarks.step import measure_step
from benchmarks.timing import run_python
from shards.locate import open_shards
from shards.sample import Sample
from shards.support.settings import assignments
from timmodel.devices import keep_freed_memory, pick_device
from timmodel.editing.editor import Edit
from timmodel.runs import Run
from timmodel.training.journal import read_journal
from timmodel.training.launch import default_preset

SCORES = ("recall@1", "change_iou", "edit_accuracy")
JUDGED_SAMPLES = 3000
"""Samples for the measures that `eval` does not take."""


def learn(options: argparse.Namespace, name: str, preset: str, minutes: float) -> dict[str, Any]:
    run = options.out / name
    changes = [word for change in options.set for word in ("--set", change)]
    with TemporaryDirectory() as cold:
        run_python(
            *("-m", "timmodel", "train"),
            *("--shards", options.shards, "--out", run, "--preset", preset),
            *("--minutes", minutes, "--overwrite", *changes),
            env={"TORCHINDUCTOR_CACHE_DIR": cold, "TRITON_CACHE_DIR": cold},
        )
    report = timmodel.evaluate(run, options.shards, options.split, limit=options.limit)
    editor, split = timmodel.Editor(run), open_shards(options.shards).split(options.split)
    samples = [split[position] for position in split.spaced(JUDGED_SAMPLES)]
    edits = editor.apply([s.source for s in samples], [s.instruction for s in samples])
    model = report["model"]
    groups = {"all": model, **model["by_op"], **model["by_origin"], **model["by_wording"]}
    return {
        "preset": preset,
        "minutes": minutes,
        "steps": read_journal(Run(run))[-1]["step"],
        "gallery": report["protocol"]["gallery"],
        "copy": {score: report["copy"][score] for score in SCORES},
        **{group: {score: found[score] for score in SCORES} for group, found in groups.items()},
        **measure_behaviour(editor, samples, edits),
        **scenes_right(edits, samples, options.shards),
    }


@cache
def scene_reader(shards: str) -> SceneReader | None:
    data = open_shards(shards)
    of_shapes = data.manifest and data.manifest.source == "shapes"
    return SceneReader(data.split("train")) if of_shapes else None


def scenes_right(edits: list[Edit], samples: list[Sample], shards: str) -> dict[str, Any]:
    if not (reader := scene_reader(shards)):
        return {}
    pictures = {
        "model": [edit.image for edit in edits],
        "copy": [sample.source for sample in samples],
        "real": [sample.target for sample in samples],
    }
    scenes = list(map(scene_of, samples))
    return {"scenes_right": {k: reader.percent_right(v, scenes) for k, v in pictures.items()}}


def measure(row: str, options: argparse.Namespace) -> dict[str, Any]:
    preset, settings = default_preset(pick_device()), assignments(options.set)
    match row:
        case "step":
            paper = {"train.size": "192x144"} | settings
            return {
                "paper": measure_step(options.shards, "paper", paper),
                "softmax": measure_step(
                    options.shards, "paper", paper | {"model.operator": "softmax"}
                ),
                preset: measure_step(options.shards, preset, settings),
            }
        case "learn":
            return learn(options, row, preset, options.minutes)
        case "versus":
            return learn(options, row, "paper", options.minutes)
        case "sooner":
            return learn(options, row, preset, options.minutes / 10)
        case "loader":
            return measure_loader(options.shards, settings)
        case "edit":
            return measure_edit(options.out / "learn", options.shards)
    with TemporaryDirectory() as scratch:
        return measure_commands(options.out / "learn", options.shards, Path(scratch))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    rows = ["step", "learn", "versus", "sooner", "loader", "edit", "commands"]
    parser.add_argument("rows", nargs="+", choices=rows, metavar="ROW")
    parser.add_argument("--shards", required=True)
    parser.add_argument("--out", type=Path, default=Path("runs/targets"))
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--split", default="test")
    parser.add_argument("--limit", type=int, help="score only the split's first samples")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    keep_freed_memory()
    for row in options.rows:
        figures = json.dumps({row: measure(row, options)})
        print(json.dumps(json.loads(figures, parse_float=lambda x: round(float(x), 3))), flush=True)


if __name__ == "__main__":
    main()
