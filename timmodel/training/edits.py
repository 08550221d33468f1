"""`timmodel train`: set up an editing network and its stages, and hand them to the loop."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from shards.console import log
from shards.errors import InputError
from shards.files import sole_writer
from shards.locate import Shards, open_shards
from shards.parallel import core_count
from timmodel.config import Config
from timmodel.devices import pick_device
from timmodel.editor import Editor
from timmodel.nets.network import EditNetwork
from timmodel.presets import preset_config
from timmodel.pretrained import describe_bert, described_bert, fetch_bert
from timmodel.runs import EditRunInfo, Run
from timmodel.training.checkpoint import Checkpoint, Position
from timmodel.training.edit_losses import Autoencoding, Painting, Redrawing
from timmodel.training.journal import read_journal
from timmodel.training.loader import Loader
from timmodel.training.loop import Job, Stage, Trainer
from timmodel.training.triples import PrepareTriple, survey
from timmodel.training.validation import Validation

MAX_WORKERS = 12


@dataclass(frozen=True)
class Trained:
    folder: Path
    steps: int
    seconds: float
    validation: dict[str, float]
    """The last scores on `val`, if there is one."""


def train(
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
    """Train an editor into the folder `out`, or resume the run that is there.

    `preset` is `fast` on a GPU and `tiny` elsewhere. `settings` change its cells by dotted key.
    `minutes` counts from `started` (by `time.monotonic`; now by default), compilation included.
    """
    started = started or time.monotonic()
    settings = dict(settings or {})
    device = pick_device(settings.get("runtime.device"))
    preset = preset or ("fast" if device.type == "cuda" else "tiny")
    config = preset_config(preset, length_settings(steps, minutes) | settings)
    data = open_shards(shards)
    split = data.split("train")
    split.check()
    run = Run(out or Path("runs", f"{data.manifest.source if data.manifest else 'edits'}-{preset}"))

    with sole_writer(run.folder):
        described = run.state.exists() and not overwrite and _same_text_encoder(run, config)
        bert, tokenizer = described_bert(run.text) if described else fetch_bert(config.model)
        info = EditRunInfo(config=config, data=survey(split, config.train, tokenizer))
        mirror = config.train.mirror and bool(data.manifest and data.manifest.mirrorable)
        torch.manual_seed(config.train.seed)
        network = EditNetwork(config.model, split.space, bert).to(device)
        stages = edit_stages(network, config, mirror)
        workers = config.runtime.workers or default_workers(device)
        prepare = PrepareTriple(info.data, tokenizer, mirror)
        loader = Loader(split, prepare, config.train.seed, workers, config.runtime.cache_share)
        validation = Validation(Editor.around(network, tokenizer, info), data, run)
        if not run.resumes(info, overwrite):
            run.start(info)
            describe_bert(bert, tokenizer, run.text)
        elif (position := Checkpoint(run).position).stage == len(stages):
            return trained(run, position)
        width, height = info.data.size
        log(f"Training {preset} on {len(split):,} samples at {width}x{height}, on {device}")
        job = Job(network, stages, loader, validation)
        return trained(run, Trainer(run, job, config.train, config.runtime, started).fit())


def length_settings(steps: int | None, minutes: float | None) -> dict[str, Any]:
    if steps is not None and minutes is not None:
        raise InputError("give --steps or --minutes, not both")
    if steps is None and minutes is None:
        return {}
    if not (steps or minutes or 0) > 0:
        raise InputError("--steps and --minutes must be above zero")
    return {"train.steps": steps or 0, "train.minutes": minutes or 0}


def default_workers(device: torch.device) -> int:
    """On a CPU the cores are better spent on the step."""
    return max(1, min(MAX_WORKERS, core_count() - 1)) if device.type == "cuda" else 1


def edit_stages(network: EditNetwork, config: Config, mirror: bool) -> list[Stage]:
    options = config.train
    if config.model.backbone == "painter":
        return [Stage("editing", Painting(network, config, mirror), options.batch, options.epochs)]
    share = (
        1
        if config.model.method == "autoencoder"
        else options.autoencoder_share * bool(options.autoencoder_epochs)
    )
    stages = [
        Stage(
            "autoencoder",
            Autoencoding(network, config),
            options.autoencoder_batch,
            options.autoencoder_epochs,
            share,
        ),
        Stage(
            "editing", Redrawing(network, config, mirror), options.batch, options.epochs, 1 - share
        ),
    ]
    return [stage for stage in stages if stage.share]


def trained(run: Run, position: Position) -> Trained:
    scores = {
        k.removeprefix("val/"): v
        for line in read_journal(run)
        for k, v in line.items()
        if k.startswith("val/")
    }
    return Trained(run.folder, position.total_steps, position.seconds, scores)


def _same_text_encoder(run: Run, config: Config) -> bool:
    """Then the checkpoint holds its weights, and resuming needs no download."""
    return run.info(EditRunInfo).config.model == config.model
