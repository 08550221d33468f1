"""The one training loop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import torch
from torch import nn

from shards.support.console import log, progress
from shards.support.errors import InputError
from timmodel.config import TrainConfig
from timmodel.ranks import ranks
from timmodel.runs import Run, RunInfo
from timmodel.training.checkpoint import Checkpoint, Position, diverged, save_checkpoint
from timmodel.training.journal import MetricsLogger
from timmodel.training.loader import Arrays, Loader
from timmodel.training.objective import Batch, Objective
from timmodel.training.step import Step, as_tensors

COMPILING_STEPS = 3
"""The time of the first steps goes on compilation. It is spent, but moves no schedule."""
LOG_SECONDS = 2
BAR_LENGTH = 1000
PREVIEWED_SAMPLES = 8192
PREVIEW_SHARE = 0.05
"""At most this share of a run's minutes goes on reading the previewed samples."""


@dataclass(frozen=True)
class Stage:
    name: str
    objective: Objective
    batch: int
    epochs: float
    share: float = 1
    """The stage takes this share of a run whose length is given in steps or minutes."""


@dataclass(frozen=True)
class Job:
    title: str
    info: RunInfo
    model: nn.Module
    """The run folder keeps this module. Objectives may hold more, such as a critic."""
    stages: Sequence[Stage]
    loader: Loader
    validate: Callable[[], tuple[dict[str, float], np.ndarray | None]]
    """This scores the model and pictures some samples, during the last stage."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """A new run folder needs these files too."""


class StageProgress:
    """Track how far a stage has come, whether its length is given in steps, minutes or epochs."""

    def __init__(
        self, config: TrainConfig, shares: Sequence[float], epoch_steps: float, position: Position
    ) -> None:
        """`shares` are those of the stages so far; `epoch_steps` is this one's length in epochs."""
        self._position, self._warm = position, position.step + COMPILING_STEPS
        until, since = (
            max(len(part), round(config.steps * sum(part))) for part in (shares, shares[:-1])
        )
        self._steps = max(1, until - since if config.steps else math.ceil(epoch_steps))
        self._deadline = 0 if config.steps else 60 * config.minutes
        self._later = (1 - sum(shares)) / shares[-1]  # the stages to come, in lengths of this one

    def advance(self, seconds: float) -> None:
        """Count a step that ended `seconds` into the run."""
        position = self._position
        position.step += 1
        position.total_steps += 1
        if not self._deadline:
            position.progress = position.step / self._steps
        elif seconds >= self._deadline:
            position.progress = 1
        elif position.step > self._warm:
            passed = (seconds - position.seconds) / (self._deadline - position.seconds)
            ahead = 1 - position.progress + self._later
            position.progress = min(1, position.progress + ahead * passed)
        position.seconds = seconds


class Trainer:
    def __init__(self, run: Run, job: Job, started: float) -> None:
        """`started` is when the command began, by `time.monotonic`: `minutes` counts from then."""
        self.run, self.job = run, job
        self.config, self.runtime = job.info.config.train, job.info.config.runtime
        self.checkpoint = Checkpoint(run) if run.state.exists() else None
        self.position = self.checkpoint.position if self.checkpoint else Position()
        self._origin = started - self.position.seconds
        if self.checkpoint and ranks().leads:
            self.checkpoint.mend_weights(run)

    @property
    def finished(self) -> bool:
        return self.position.stage == len(self.job.stages)

    def fit(self) -> None:
        """Train to the end, from the last checkpoint if there is one."""
        job, position = self.job, self.position
        if self.checkpoint:
            self.checkpoint.restore_model(job.model)
            log(f"Resuming {self.run.folder} at step {position.total_steps:,}")
        logger = MetricsLogger(self.run, position.total_steps)
        with stop_requests() as stops:
            for stage in job.stages[position.stage :]:
                if not position.step:
                    self._preview(stage)
                step = Step(
                    stage.objective, stage.batch, self.config, self.runtime, job.info.data.tokens
                )
                if self.checkpoint and position.step:
                    self.checkpoint.restore_step(step)
                self.checkpoint = None
                stop = self._fit_stage(stage, step, logger, stops)
                position.stage, position.step, position.progress = position.stage + 1, 0, 0
                self._save(None)
                if stop and not self.finished:
                    self._exit_on(stop)
        ranks().wait()

    def _preview(self, stage: Stage) -> None:
        """Show the objective the stage's first samples, which the loader then caches."""
        loader = self.job.loader
        samples = min(PREVIEWED_SAMPLES, loader.window_samples)
        count = min(math.ceil(samples / stage.batch), self.config.steps or samples)
        torch.manual_seed(self.config.seed)
        timed = 0 if self.config.steps else 60 * self.config.minutes
        deadline = time.monotonic() + (PREVIEW_SHARE * timed or math.inf)

        def first_batches() -> Iterator[Batch]:
            with closing(loader.batches(stage.batch, whole=True)) as batches:
                for arrays in islice(batches, count):
                    yield as_tensors(arrays)
                    if time.monotonic() > deadline:
                        return

        stage.objective.preview(first_batches())

    def _fit_stage(
        self, stage: Stage, step: Step, logger: MetricsLogger, stops: list[int]
    ) -> float:
        """Train one stage, and return the number of a signal that came in its last step, or 0."""
        job, position, leads = self.job, self.position, ranks().leads
        shares = [earlier.share for earlier in job.stages[: position.stage + 1]]
        epoch_steps = stage.epochs * len(job.loader.split) / stage.batch
        tracker = StageProgress(self.config, shares, epoch_steps, position)
        validations = self.runtime.validations if stage is job.stages[-1] else 0
        logged = saved = position.seconds
        stop = 0.0
        shown = int(BAR_LENGTH * position.progress)
        with (
            closing(job.loader.batches(stage.batch, position.step)) as batches,
            progress(stage.name.capitalize(), BAR_LENGTH, shown) as bar,
        ):
            while position.progress < 1:
                before = position.progress
                step(self._next(batches, step), before, position.total_steps)
                now, stop = ranks().highest(time.monotonic() - self._origin, max(stops, default=0))
                tracker.advance(now)
                last = position.progress == 1
                validate = int(position.progress * validations) > int(before * validations)
                save = not last and (stop or now - saved >= 60 * self.runtime.checkpoint_minutes)

                if now - logged >= LOG_SECONDS or validate or save or last:
                    losses, logged = step.mean_losses(), now
                    if not all(map(math.isfinite, losses.values())):
                        raise diverged(self.run, position)
                    logger.write(position, stage.name, "loss", losses)
                    status = "  ".join(f"{name} {loss:.3f}" for name, loss in losses.items())
                    moved = int(BAR_LENGTH * position.progress) - shown
                    bar(moved, f"step {position.step:,}  {status}")
                    shown += moved
                if validate and leads:
                    scores, grid = job.validate()
                    logger.write(position, stage.name, "val", scores)
                    if grid is not None:
                        self.run.save_grid(position.total_steps, grid)
                    stage.objective.train()
                if save:
                    self._save(step)
                    saved = now
                    if stop:
                        self._exit_on(stop)
        return stop

    def _next(self, batches: Iterator[Arrays], step: Step) -> Arrays:
        """A shard that cannot be read ends the run, but costs it no step."""
        try:
            return next(batches)
        except (InputError, OSError):
            if self.position.step:
                self._save(step)
            raise

    def _exit_on(self, stop: float) -> None:
        log(f"Saved step {self.position.total_steps:,}. Run again to go on.")
        ranks().wait()
        raise KeyboardInterrupt if stop == signal.SIGINT else SystemExit(128 + signal.SIGTERM)

    def _save(self, step: Step | None) -> None:
        save_checkpoint(self.run, self.job.model, self.position, step)


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Note a Ctrl-C or SIGTERM, so that the step can finish. A second Ctrl-C acts at once.

    SIGTERM often comes twice, from a scheduler and from torchrun, so its repeat is no order.
    """
    stops: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    if threading.current_thread() is not threading.main_thread():
        yield stops
        return

    def note(number: int, frame: object) -> None:
        stops.append(number)
        signal.signal(signal.SIGINT, usual[signal.SIGINT])

    usual = {number: signal.signal(number, note) for number in numbers}
    try:
        yield stops
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
