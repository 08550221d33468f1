"""`timmodel train-renderer`: set up a generator and its critics, and hand them to the loop."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shards.images import resize
from shards.locate import Shards, open_shards
from shards.pairs import Pair
from shards.pictures import captioned_grid
from shards.reader import ShardSet
from shards.sample import Record
from timmodel.devices import pick_device
from timmodel.rendering.config import PRESETS, RenderConfig, RenderRunInfo
from timmodel.rendering.generator import PhotoGenerator
from timmodel.rendering.losses import Rendering
from timmodel.rendering.renderer import Renderer
from timmodel.runs import Data, Run
from timmodel.training.launch import Trained, chosen_config, launch
from timmodel.training.loader import Arrays, Loader
from timmodel.training.loop import Job, Stage
from timmodel.training.triples import data_fingerprint, working_size
from timmodel.training.validation import grid_rows, watched_split


def train_renderer(
    shards: Shards,
    out: Path | str | None = None,
    *,
    preset: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    started: float | None = None,
) -> Trained:
    """Train a renderer on a `photos` build, or resume it. The options are those of `train`."""
    started = started or time.monotonic()
    config = chosen_config(RenderConfig, PRESETS, preset, steps, minutes, settings)
    device, options = pick_device(config.runtime.device), config.train
    data = open_shards(shards, "photos")
    split, space = data.split("train"), data.label_space
    assert space
    split.check()
    size = working_size(options, split[0].size)
    learnt = Data(fingerprint=data_fingerprint(split), label_space=space, size=size, tokens=0)
    run = Run(out or Path("runs", f"renderer-{config.preset}"))
    torch.manual_seed(options.seed)
    generator = PhotoGenerator(config.model, len(space)).to(device)
    job = Job(
        title=f"{config.preset} on {len(split):,} pairs at {size[0]}x{size[1]}, on {device}",
        model=generator,
        stages=[Stage("rendering", Rendering(generator, config), options.batch, options.epochs)],
        loader=Loader(split, partial(prepare_pair, size), options.seed, config.runtime),
        validate=Validation(
            Renderer.around(generator, space, size), data, config.runtime.validation_samples, run
        ),
    )
    info = RenderRunInfo(config=config, data=learnt)
    return launch(run, info, job, options, config.runtime, overwrite=overwrite, started=started)


def prepare_pair(size: tuple[int, int], record: Record) -> Arrays:
    pair = Pair.read(record)
    return {"labels": resize(pair.labels, size), "photo": resize(pair.photo, size)}


class Validation:
    """The mean error of a pixel on `val`, and a grid."""

    def __init__(self, renderer: Renderer, data: ShardSet, count: int, run: Run) -> None:
        self._renderer, self._run = renderer, run
        split, self._scored = watched_split(data)
        self._pairs = [prepare_pair(renderer.size, split.record(n)) for n in split.spaced(count)]

    def __call__(self, step: int) -> dict[str, float]:
        pairs, paint = self._pairs, self._renderer.label_space.paint
        drawn = self._renderer.draw([pair["labels"] for pair in pairs])
        rows = [
            ("", [paint(pair["labels"]), photo, pair["photo"]])
            for pair, photo in grid_rows(list(zip(pairs, drawn, strict=True)))
        ]
        self._run.save_grid(step, captioned_grid(rows, ["labels", "model", "photo"]))
        errors = np.abs(np.subtract(drawn, [pair["photo"] for pair in pairs], dtype=np.float32))
        return {"pixel_error": float(errors.mean())} if self._scored else {}
