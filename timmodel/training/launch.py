"""What every training command does around the loop: claim the folder, then start or resume."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from shards.console import log
from shards.errors import InputError
from shards.files import sole_writer
from timmodel.config import RuntimeConfig, TrainConfig
from timmodel.devices import pick_device
from timmodel.presets import C, resolve_preset
from timmodel.ranks import ranks
from timmodel.runs import Run, RunInfo
from timmodel.training.journal import read_journal
from timmodel.training.loop import Job, Trainer


@dataclass(frozen=True)
class Trained:
    folder: Path
    steps: int
    seconds: float
    validation: dict[str, float]
    """The last scores on `val`, if there is one."""


def launch(
    run: Run,
    info: RunInfo,
    job: Job,
    config: TrainConfig,
    runtime: RuntimeConfig,
    *,
    overwrite: bool,
    started: float,
    on_start: Callable[[], None] = lambda: None,
) -> Trained:
    """`on_start` writes what else a new run folder needs. A finished run returns at once."""
    with sole_writer(run.folder) if ranks().leads else nullcontext():
        if ranks().leads and not run.resumes(info, overwrite):
            run.start(info)
            on_start()
        ranks().wait()
        trainer = Trainer(run, job, config, runtime, started)
        if not trainer.finished:
            log(f"Training {job.title}")
            trainer.fit()
    figures = {name: value for line in read_journal(run) for name, value in line.items()}
    scores = {name[4:]: value for name, value in figures.items() if name.startswith("val/")}
    return Trained(run.folder, trainer.position.total_steps, trainer.position.seconds, scores)


def default_preset(device: torch.device) -> str:
    return "fast" if device.type == "cuda" else "tiny"


def length_settings(steps: int | None, minutes: float | None) -> dict[str, Any]:
    """The settings that `--steps` and `--minutes` stand for."""
    if steps is not None and minutes is not None:
        raise InputError("give --steps or --minutes, not both")
    if steps is None and minutes is None:
        return {}
    if not (steps or minutes or 0) > 0:
        raise InputError("--steps and --minutes must be above zero")
    return {"train.steps": steps or 0, "train.minutes": minutes or 0}


def chosen_config(
    kind: type[C],
    presets: Mapping[str, Any],
    preset: str | None,
    steps: int | None,
    minutes: float | None,
    settings: Mapping[str, Any] | None,
) -> C:
    """The config that a training function's options stand for."""
    settings = length_settings(steps, minutes) | dict(settings or {})
    if "train.epochs" in settings:  # or the preset's own minutes would come first
        settings.setdefault("train.minutes", 0)
    preset = preset or default_preset(pick_device(settings.get("runtime.device")))
    return resolve_preset(kind, presets, preset, settings)
