"""Run any builder: in parallel, resumably, and with the same bytes on any number of workers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from builders.base import Builder
from shards.errors import InputError
from shards.manifest import SPLITS, About, Manifest, SplitInfo, SplitName
from shards.sample import content_fingerprint
from shards.settings import fingerprint
from shards.tasks import TASKS
from shards.writer import shard_path
from timdata.engines import Engine, started
from timdata.folders import Folder, output_folder
from timdata.tasks import MAX_NAMED_REJECTIONS, Receipt, deal, perform
from timdata.workspace import Workspace


def run_build(
    builder: Builder[Any],
    out: Path | str | None = None,
    *,
    workers: int | None = None,
    engine: Engine = "local",
    address: str | None = None,
    overwrite: bool = False,
) -> Manifest:
    """Build into `out` (`data/<source>` by default), or finish a build that was interrupted.

    `out` is a folder, or a URL such as `s3://bucket/build`. The engine `ray` starts Ray on this
    machine, or joins the cluster at `address`.
    """
    about = builder.about
    folder = output_folder(out or default_out(about.source))
    workspace = Workspace(folder, about)
    with folder.claim():
        manifest = workspace.finished(overwrite)
        with started(engine, address, workers) as spread:
            if manifest and all(spread(workspace.is_intact, manifest.shards, "Checking")):
                return manifest
            plan = builder.plan(spread)
            workspace.start(overwrite)
            work = partial(perform, plan.make, about.label_space, folder)
            done = spread(partial(workspace.carry_out, work), deal(plan), "Building", chunk=1)
            receipts = list(_naming_few(done))
        try:
            manifest = _assemble(about, plan.notes, folder, receipts)
        except InputError:
            workspace.abandon()
            raise
        workspace.finish(manifest)
        return manifest


def default_out(source: str) -> Path:
    return Path("data", source)


def _naming_few(receipts: Iterable[Receipt]) -> Iterator[Receipt]:
    """Only the build's first rejections keep their names, so that memory stays bounded."""
    room = MAX_NAMED_REJECTIONS
    for receipt in receipts:
        yield receipt.model_copy(update={"rejected": receipt.rejected[:room]})
        room = max(0, room - len(receipt.rejected))


def _assemble(about: About, notes: Sequence[str], out: Folder, receipts: list[Receipt]) -> Manifest:
    rejections = _merged(receipt.rejections for receipt in receipts)
    rejected = [line for receipt in receipts for line in receipt.rejected]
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


def _split_info(split: SplitName, out: Folder, receipts: list[Receipt]) -> SplitInfo:
    shards = []
    for number, shard in enumerate(receipt.shard for receipt in receipts if receipt.shard):
        path = shard_path(split, number)  # a task with no samples leaves no gap in a brace range
        if path != shard.path:
            out.move(shard.path, path)
        shards.append(shard.model_copy(update={"path": path}))
    return SplitInfo(
        samples=sum(shard.samples for shard in shards),
        ops=_merged(receipt.ops for receipt in receipts),
        fingerprint=None if split == "train" else content_fingerprint(r.digest for r in receipts),
        shards=tuple(shards),
    )


def _merged(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(sorted(sum(map(Counter, counts), Counter()).items()))
