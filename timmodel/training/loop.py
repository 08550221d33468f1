"""The one training loop."""

import math
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

from torch import nn

from shards.console import log, progress
from timmodel.config import RuntimeConfig, TrainConfig
from timmodel.runs import Run
from timmodel.training.checkpoint import Checkpoint, Position, diverged, save_checkpoint
from timmodel.training.journal import Journal
from timmodel.training.loader import Loader
from timmodel.training.objective import Objective
from timmodel.training.signals import stop_requests
from timmodel.training.step import Step

LOG_SECONDS = 2
SEED_STRIDE = 0x9E3779B1
"""Keeps apart the step seeds of runs, even in the 32 bits that the CPU generator reads."""


@dataclass(frozen=True)
class Stage:
    name: str
    objective: Objective
    batch: int
    epochs: float
    share: float = 1
    """Its part of a run whose length is given in steps or minutes."""


@dataclass(frozen=True)
class Job:
    model: nn.Module
    """What the run folder keeps. Objectives may hold more, such as a critic."""
    stages: Sequence[Stage]
    loader: Loader
    validate: Callable[[int], dict[str, float]]
    """Given the step, scores the model and saves a sample grid. Used in the last stage."""


class Trainer:
    def __init__(
        self, run: Run, job: Job, config: TrainConfig, runtime: RuntimeConfig, started: float
    ) -> None:
        """`started` is when the command began, by `time.monotonic`: `minutes` counts from then."""
        self.run, self.job, self.config, self.runtime = run, job, config, runtime
        self.checkpoint = Checkpoint(run) if run.state.exists() else None
        self.position = self.checkpoint.position if self.checkpoint else Position()
        self._origin = started - self.position.seconds

    def fit(self) -> Position:
        """Train to the end, from the last checkpoint if there is one."""
        job, position = self.job, self.position
        if self.checkpoint:
            self.checkpoint.restore_model(job.model)
            log(f"Resuming {self.run.folder} at step {position.total_steps:,}")
        with closing(Journal(self.run, position.total_steps)) as journal:
            for stage in job.stages[position.stage :]:
                self._fit_stage(stage, journal)
                position.stage, position.step, position.progress = position.stage + 1, 0, 0
                position.seconds = self._now()
                save_checkpoint(self.run, job.model, position, None)
        return position

    def _fit_stage(self, stage: Stage, journal: Journal) -> None:
        job, position = self.job, self.position
        step = Step(stage.objective, self.config, self.runtime)
        if self.checkpoint and position.step:
            self.checkpoint.restore_step(step)
        self.checkpoint = None
        advance_position = self._pace(stage)
        checks = self.runtime.validations if stage is job.stages[-1] else 0
        logged = saved = self._now()
        shown = position.progress
        with (
            closing(job.loader.batches(stage.batch, position.step)) as batches,
            progress(stage.name.capitalize(), 1000, int(1000 * shown)) as advance,
            stop_requests() as stops,
        ):
            while position.progress < 1:
                before = position.progress
                step(next(batches), before, self.config.seed * SEED_STRIDE + position.total_steps)
                advance_position()
                now = position.seconds
                validate = int(position.progress * checks) > int(before * checks)
                save = bool(stops) or now - saved >= 60 * self.runtime.checkpoint_minutes
                if now - logged >= LOG_SECONDS or validate or save or position.progress == 1:
                    losses, logged = step.mean_losses(), now
                    if not all(map(math.isfinite, losses.values())):
                        raise diverged(self.run, position)
                    journal.write(position, stage.name, {f"loss/{k}": v for k, v in losses.items()})
                    status = "  ".join(f"{name} {value:.3f}" for name, value in losses.items())
                    advance(1000 * (position.progress - shown), f"step {position.step:,}  {status}")
                    shown = position.progress
                if validate:
                    scores = job.validate(position.total_steps)
                    stage.objective.train()
                    journal.write(position, stage.name, {f"val/{k}": v for k, v in scores.items()})
                if save and position.progress < 1:
                    save_checkpoint(self.run, job.model, position, step)
                    saved = self._now()
                    if stops:
                        log(f"Saved step {position.total_steps:,}. Repeat the command to go on.")
                        raise KeyboardInterrupt if stops[0] == signal.SIGINT else SystemExit(143)

    def _pace(self, stage: Stage) -> Callable[[], None]:
        """A function that moves the position on by one step."""
        config, position = self.config, self.position
        shares = [stage.share for stage in self.job.stages[: position.stage + 1]]
        steps = round(config.steps * sum(shares)) - round(config.steps * sum(shares[:-1]))
        if not config.steps:
            steps = math.ceil(stage.epochs * len(self.job.loader.split) / stage.batch)
        deadline = 60 * config.minutes * sum(shares)
        warm = position.step + 3  # until then the time goes on compiling, not on the schedule

        def advance() -> None:
            before, position.seconds = position.seconds, self._now()
            position.step += 1
            position.total_steps += 1
            if config.steps or not config.minutes:
                position.progress = position.step / max(steps, 1)
            elif position.seconds >= deadline:
                position.progress = 1
            elif position.step > warm:
                passed = (position.seconds - before) / (deadline - before)
                position.progress += (1 - position.progress) * passed

        return advance

    def _now(self) -> float:
        return time.monotonic() - self._origin
