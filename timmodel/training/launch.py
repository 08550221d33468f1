"""What every training command does around the loop: claim the folder, then start or resume."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

import torch

from shards.locate import Shards, open_shards
from shards.reader import ShardSet, Split
from shards.support.console import log
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path
from shards.support.folders import LocalFolder
from shards.support.ownership import SUCCESSOR, claim
from shards.support.settings import fingerprint, flatten
from timmodel.config import resolve_preset
from timmodel.devices import pick_device
from timmodel.ranks import ranks
from timmodel.runs import RUN, Run, RunInfo, resumable_options, run_options
from timmodel.training.journal import read_journal
from timmodel.training.loop import Job, Trainer

GRID_ROWS = 8

T = TypeVar("T")


class TrainOptions(TypedDict, total=False):
    preset: str | None
    steps: int | None
    minutes: float | None
    settings: Mapping[str, Any] | None
    overwrite: bool
    started: float | None


@dataclass(frozen=True)
class Trainable:
    """This describes one kind of model to the training command."""

    info: type[RunInfo]
    presets: Mapping[str, Any]
    job: Callable[[ShardSet, Any, Run | None], Job]
    """This sets up the training from the shards, the config, and the resumed run, if any."""
    name: str = ""
    """The default folder's name begins with this, or else with the data's source."""


@dataclass(frozen=True)
class Trained:
    folder: Path
    steps: int
    seconds: float
    validation: dict[str, float]
    """These are the last scores on `val`, if there is such a split."""


def launch(
    model: Trainable, shards: Shards, out: PathLike | None, **options: Unpack[TrainOptions]
) -> Trained:
    """Train `model` into `out`, or resume it. A finished run returns at once."""
    if unknown := options.keys() - TrainOptions.__annotations__:
        raise TypeError(f"training has no option {min(unknown)!r}")
    started, config = options.get("started") or time.monotonic(), _config(model, options)
    pick_device(config.runtime.device)
    data = open_shards(shards, model.info.model_fields["task"].default)
    data.split("train").check()
    name = model.name or (data.manifest.source if data.manifest else data.task)
    folder = local_path(out or Path("runs", f"{name}-{config.preset}"))
    wanted = run_options(config, data_fingerprint(data))
    with _opened(folder, model.info, wanted, options.get("overwrite", False)) as (run, resumes):
        with _own_torch_state():
            job = model.job(data, config, run if resumes else None)
            trainer = Trainer(run, job, started)
            if not trainer.finished:
                if ranks().leads:
                    run.start(job.info, {} if resumes else job.files)
                ranks().wait()
                log(f"Training {job.title}")
                trainer.fit()
        metrics = {name: value for line in read_journal(run) for name, value in line.items()}
    scores = {name[4:]: value for name, value in metrics.items() if name.startswith("val/")}
    return Trained(folder, trainer.position.total_steps, trainer.position.seconds, scores)


def data_fingerprint(data: ShardSet) -> str:
    """Name the training shards by content, so that a run resumes wherever they have moved."""
    return fingerprint([file.sha256 for file in data.split("train").files])


def default_preset(device: torch.device) -> str:
    return "fast" if device.type == "cuda" else "tiny"


def length_settings(steps: int | None, minutes: float | None) -> dict[str, Any]:
    """Return the settings that `--steps` and `--minutes` stand for."""
    if steps is not None and minutes is not None:
        raise InputError("give --steps or --minutes, not both")
    if steps is None and minutes is None:
        return {}
    if not (steps or minutes or 0) > 0:
        raise InputError("--steps and --minutes must be above zero")
    return {"train.steps": steps or 0, "train.minutes": minutes or 0}


def _config(model: Trainable, options: TrainOptions) -> Any:
    settings = length_settings(options.get("steps"), options.get("minutes"))
    settings |= dict(flatten(options.get("settings") or {}))
    if "train.epochs" in settings:  # or the preset's own minutes would come first
        settings.setdefault("train.minutes", 0)
    preset = options.get("preset") or default_preset(pick_device(settings.get("runtime.device")))
    kind: Any = model.info.model_fields["config"].annotation
    return resolve_preset(kind, model.presets, preset, settings)


@contextmanager
def _opened(
    folder: Path, info: type[RunInfo], options: dict[str, Any], overwrite: bool
) -> Iterator[tuple[Run, bool]]:
    """Yield the run to train, and whether it resumes. One that it replaces stands until the end."""
    with ExitStack() as stack:
        target, replacing = None, False
        if ranks().leads:
            owned = stack.enter_context(claim(LocalFolder(folder), RUN))
            target = owned.destination(options, lambda at: resumable_options(at, info), overwrite)
            if replacing := target is not owned:
                log(f"The run in {folder} stands until its successor, in {target}, has finished.")
        path = folder / SUCCESSOR if ranks().gathered(replacing)[0] else folder
        if len(set(ranks().gathered(resumes := Run(path).state.exists()))) > 1:
            raise InputError(
                f"not every node has the checkpoint in {path}. Put --out on a disk that all "
                "nodes share, or copy that folder from the first node to the others."
            )
        yield Run(path, target), resumes
        ranks().wait()
        if replacing:
            owned.promote()


@contextmanager
def _own_torch_state() -> Iterator[None]:
    """Give the caller back its random state and cuDNN setting, which training changes."""
    benchmark = torch.backends.cudnn.benchmark
    on_one_gpu = torch.cuda.is_initialized() and ranks().count == 1
    with torch.random.fork_rng([torch.cuda.current_device()] if on_one_gpu else []):
        try:
            yield
        finally:
            torch.backends.cudnn.benchmark = benchmark


def grid_rows(items: list[T]) -> list[T]:
    """Pick the few evenly spaced items that a sample grid shows."""
    return items[:: max(1, len(items) // GRID_ROWS)][:GRID_ROWS]


def validation_split(data: ShardSet) -> tuple[Split, bool]:
    """Return the split to validate on, and whether to score it: `train` gives only a grid."""
    if "val" not in data.splits:
        return data.split("train"), False
    (split := data.split("val")).check()
    return split, True
