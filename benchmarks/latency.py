"""How long a user waits: a warm edit from Python, and whole commands with their start-up."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import timmodel
from benchmarks.timing import median_seconds, run_python
from shards.images.pixels import encode_png, resize
from shards.locate import open_shards

LARGE = (2048, 1024)


def measure_edit(run: Path, shards: str) -> dict[str, float]:
    """Return the milliseconds of `Editor.apply`, from arrays and text to arrays."""
    editor, split = timmodel.Editor(run), open_shards(shards).split("test")
    samples = [split[number] for number in range(16)]
    times = {}
    for name, count, size in ("one", 1, editor.size), ("16", 16, editor.size), ("large", 1, LARGE):
        inputs = (
            [resize(s.source, size) for s in samples[:count]],
            [s.instruction for s in samples[:count]],
        )
        times[f"{name}_ms"] = 1000 * median_seconds(partial(editor.apply, *inputs), 31)
    return times


def measure_commands(run: Path, shards: str, scratch: Path) -> dict[str, dict[str, float]]:
    """Return the seconds through the command, and through Python once the imports are done."""
    data = open_shards(shards)
    sample, out = data.split("test")[0], scratch / "edited.png"
    text, small, large = sample.instruction, scratch / "small.png", scratch / "large.png"
    small.write_bytes(encode_png(sample.source, data.label_space))
    large.write_bytes(encode_png(resize(sample.source, LARGE), data.label_space))
    cases: dict[str, tuple[list[object], Callable[[], object]]] = {}
    for image in small, large:
        cases[f"edit {image.stem}"] = (
            ["edit", run, image, text, "--out", out],
            lambda image=image: timmodel.edit(run, image, text, out),
        )
    for limit in 100, len(data.split("test")):
        cases[f"eval {limit}"] = (
            ["eval", run, "--shards", shards, "--limit", limit],
            lambda limit=limit: timmodel.evaluate(run, shards, limit=limit),
        )
    for split in "val", "test":
        cases[f"search {len(data.split(split))}"] = (
            ["search", run, small, text, "--shards", shards, "--split", split],
            lambda split=split: timmodel.search(run, small, text, shards, split=split),
        )
    trained = scratch / "run"
    for steps in 1, 100:
        cases[f"train {steps}"] = (
            ["train", "--shards", shards, "--out", trained, "--steps", steps, "--overwrite"],
            lambda steps=steps: timmodel.train(shards, trained, steps=steps, overwrite=True),
        )
    timmodel.edit(run, small, text, out)
    times = {}
    for name, (words, call) in cases.items():
        command = run_python("-m", "timmodel", *words).seconds
        times[name] = {"command_s": command, "python_s": median_seconds(call)}
    return times
