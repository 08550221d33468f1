"""Run any builder: in parallel, resumably, and with the same bytes on any number of workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from builders.base import Builder
from shards.console import progress
from shards.errors import InputError
from shards.files import sole_writer
from shards.manifest import SPLITS, About, Manifest, SplitInfo, SplitName
from shards.parallel import parallel_map
from shards.sample import content_fingerprint
from shards.settings import fingerprint
from shards.tasks import TASKS
from shards.writer import shard_path
from timdata.tasks import MAX_NAMED_REJECTIONS, Receipt, Task, deal, perform
from timdata.workspace import Workspace

T = TypeVar("T")
R = TypeVar("R")


def run_build(
    builder: Builder[Any],
    out: Path | str | None = None,
    *,
    workers: int | None = None,
    overwrite: bool = False,
) -> Manifest:
    """Build into `out` (`data/<source>` by default), or finish a build that was interrupted."""
    about = builder.about
    out = Path(out or default_out(about.source))
    spread = partial(_spread, workers)
    with sole_writer(out):
        workspace = Workspace(out, about)
        if manifest := workspace.finished(overwrite):
            return manifest
        plan = builder.plan(spread)
        workspace.start(overwrite)
        tasks = deal(plan)
        receipts = {task.path: receipt for task in tasks if (receipt := workspace.receipt(task))}
        todo = [task for task in tasks if task.path not in receipts]
        work = partial(
            _perform_and_record, partial(perform, plan.make, about.label_space, out), workspace
        )
        for task, receipt in zip(todo, spread(work, todo, "Building", chunk=1), strict=True):
            receipts[task.path] = receipt
        try:
            manifest = _assemble(about, plan.notes, out, [receipts[task.path] for task in tasks])
        except InputError:
            workspace.abandon()
            raise
        workspace.finish(manifest)
        return manifest


def default_out(source: str) -> Path:
    return Path("data", source)


def _perform_and_record(
    work: Callable[[Task], Receipt], workspace: Workspace, task: Task
) -> Receipt:
    """In the worker, so that a shard counts as done even while an earlier one is still running."""
    receipt = work(task)
    workspace.record(task, receipt)
    return receipt


def _spread(
    workers: int | None,
    function: Callable[[T], R],
    items: Sequence[T],
    title: str,
    chunk: int | None = None,
) -> Iterator[R]:
    chunk = chunk or min(32, 1 + len(items) // 128)
    with progress(title, len(items)) as advance:
        for result in parallel_map(function, items, workers, chunk):
            advance()
            yield result


def _assemble(about: About, notes: Sequence[str], out: Path, receipts: list[Receipt]) -> Manifest:
    rejections = _merged(receipt.rejections for receipt in receipts)
    rejected = [line for receipt in receipts for line in receipt.rejected][:MAX_NAMED_REJECTIONS]
    splits = {
        name: _split_info(name, out, written)
        for name in SPLITS
        if (written := [r for r in receipts if r.split == name and r.shard])
    }
    if not splits:
        reasons = ", ".join(f"{reason} ({count})" for reason, count in rejections.items())
        example = f" The first: {rejected[0]}" if rejected else ""
        raise InputError(f"the build gave no samples. Rejected: {reasons or 'nothing'}.{example}")
    return Manifest(
        **dict(about),
        members=TASKS[about.task].item.members(about.label_space),
        recipe_fingerprint=fingerprint(about.recipe),
        notes=tuple(notes),
        rejections=rejections,
        rejected=tuple(rejected),
        splits=splits,
    )


def _split_info(split: SplitName, out: Path, receipts: list[Receipt]) -> SplitInfo:
    shards = []
    for number, shard in enumerate(receipt.shard for receipt in receipts if receipt.shard):
        path = shard_path(split, number)  # a task with no samples leaves no gap in a brace range
        (out / shard.path).replace(out / path)
        shards.append(shard.model_copy(update={"path": path}))
    return SplitInfo(
        samples=sum(shard.samples for shard in shards),
        ops=_merged(receipt.ops for receipt in receipts),
        fingerprint=None if split == "train" else content_fingerprint(r.digest for r in receipts),
        shards=tuple(shards),
    )


def _merged(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(sorted(sum(map(Counter, counts), Counter()).items()))
