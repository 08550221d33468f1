"""`timmodel train-renderer`: set up a generator and its critics, and hand them to the loop."""

from functools import partial
from typing import Unpack

import numpy as np
import torch

from shards.images.pixels import resize
from shards.images.sheets import captioned_grid
from shards.locate import Shards
from shards.reader import ShardSet
from shards.sample import Record
from shards.support.files import PathLike
from shards.tasks.photos import Pair
from timmodel.devices import pick_device
from timmodel.inference import Parts
from timmodel.rendering.config import PRESETS, RenderConfig, RenderRunInfo
from timmodel.rendering.losses import Rendering
from timmodel.rendering.network import PhotoGenerator
from timmodel.rendering.renderer import Renderer
from timmodel.runs import Run, TrainingData
from timmodel.training.launch import (
    Trainable,
    Trained,
    TrainOptions,
    data_fingerprint,
    grid_rows,
    launch,
    validation_split,
)
from timmodel.training.loader import Arrays, Loader, working_size
from timmodel.training.loop import Job, Stage


def train_renderer(
    shards: Shards, out: PathLike | None = None, **options: Unpack[TrainOptions]
) -> Trained:
    """Train a renderer on a `photos` build, or resume it. The options are those of `train`."""
    return launch(Trainable(RenderRunInfo, PRESETS, _job, "renderer"), shards, out, **options)


def _job(data: ShardSet, config: RenderConfig, resumed: Run | None) -> Job:
    split, space = data.split("train"), data.label_space
    options, runtime = config.train, config.runtime
    assert space
    size, device = working_size(options, split[0].size), pick_device(runtime.device)
    surveyed = TrainingData(
        fingerprint=data_fingerprint(data), label_space=space, size=size, tokens=0
    )
    torch.manual_seed(options.seed)
    generator = PhotoGenerator(config.model, len(space)).to(device)
    val, scored = validation_split(data)
    pairs = [prepare_pair(size, val.record(n)) for n in val.spaced(runtime.validation_samples)]
    return Job(
        title=f"{config.preset} on {len(split):,} pairs at {size[0]}x{size[1]}, on {device}",
        info=RenderRunInfo(config=config, data=surveyed),
        model=generator,
        stages=[Stage("rendering", Rendering(generator, config), options.batch, options.epochs)],
        loader=Loader(split, partial(prepare_pair, size), options.seed, runtime),
        validate=partial(_validate, Renderer(Parts(generator, surveyed)), pairs, scored),
    )


def prepare_pair(size: tuple[int, int], record: Record) -> Arrays:
    pair = Pair.read(record)
    return {"labels": resize(pair.labels, size), "photo": resize(pair.photo, size)}


def _validate(
    renderer: Renderer, pairs: list[Arrays], scored: bool
) -> tuple[dict[str, float], np.ndarray]:
    """Return the mean error of a pixel on `val`, and a grid of samples."""
    drawn = renderer.draw([pair["labels"] for pair in pairs])
    rows = [
        ("", [renderer.label_space.paint(pair["labels"]), photo, pair["photo"]])
        for pair, photo in grid_rows(list(zip(pairs, drawn, strict=True)))
    ]
    errors = np.abs(np.subtract(drawn, [pair["photo"] for pair in pairs], dtype=np.float32))
    scores = {"pixel_error": float(errors.mean())} if scored else {}
    return scores, captioned_grid(rows, ["labels", "model", "photo"])
