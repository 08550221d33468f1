"""Run any builder: in parallel, resumably, and with the same bytes on any number of workers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any

from builders.base import Builder
from shards.manifest import FORMAT_VERSION, MANIFEST, SPLITS, About, Manifest, SplitInfo, SplitName
from shards.sample import content_fingerprint, member_kinds
from shards.support.errors import InputError, valid_text
from shards.support.files import PathLike
from shards.support.ownership import claim
from shards.support.settings import fingerprint
from shards.tasks import TASKS
from shards.writer import CARD, shard_path
from timdata.build.engines import Engine, EngineMap, started
from timdata.build.jobs import MAX_NAMED_REJECTIONS, Receipt, check_members, deal, perform
from timdata.build.stores import Store, open_store
from timdata.build.workspace import (
    BUILD,
    Workspace,
    carry_out,
    close,
    finish,
    is_intact,
    options_of,
    start,
    stored_manifest,
    stored_options,
)

MAX_FAULTS_OVERLOOKED = 10
"""Most inputs may be rejected only while the summary can still name each of them."""


def run_build(
    builder: Builder[Any],
    out: PathLike | None = None,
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
    store, options = open_store(out or default_out(builder.about.source)), options_of(builder.about)
    with claim(store, BUILD) as folder:
        workspace = folder.destination(options, stored_options, overwrite)
        with started(engine, address, workers) as spread:
            manifest = stored_manifest(workspace.folder)
            checks = partial(is_intact, workspace.folder)
            if manifest and not all(spread(checks, manifest.shards, "Checking")):
                workspace, manifest = folder.successor(options, stored_options), None
            manifest = manifest or _build(builder, folder, workspace, spread)
        close(workspace)
        if workspace is not folder:
            folder.promote()
    return manifest


def _build(
    builder: Builder[Any], folder: Workspace, workspace: Workspace, spread: EngineMap
) -> Manifest:
    """Fill `workspace`, which is `folder` itself or its successor."""
    plan = builder.plan(spread)
    about, jobs, store = builder.about, deal(plan), workspace.folder
    folder.check_free([CARD, MANIFEST, *(job.path for job in jobs)])
    start(workspace, options_of(about), jobs)
    work = partial(carry_out, store, partial(perform, plan.make, about.label_space, store))
    receipts = list(_naming_few(spread(work, jobs, "Building", chunk=1)))
    try:
        manifest = _assemble(about, plan.notes, store, receipts)
    except InputError:
        workspace.keep_only(())
        folder.discard_successor()
        raise
    finish(workspace, manifest)
    return manifest


def default_out(source: str) -> Path:
    return Path("data", source)


def _naming_few(receipts: Iterable[Receipt]) -> Iterator[Receipt]:
    """Keep the names of only the build's first rejections, so that memory stays bounded."""
    room = MAX_NAMED_REJECTIONS
    for receipt in receipts:
        yield receipt.model_copy(update={"rejected": receipt.rejected[:room]})
        room = max(0, room - len(receipt.rejected))


def _assemble(about: About, notes: Sequence[str], out: Store, receipts: list[Receipt]) -> Manifest:
    rejections = _merged(receipt.rejections for receipt in receipts)
    rejected = [line for receipt in receipts for line in receipt.rejected]
    samples = sum(receipt.shard.samples for receipt in receipts if receipt.shard)
    faults = sum(receipt.faults for receipt in receipts)
    if not samples or faults > max(samples, MAX_FAULTS_OVERLOOKED):
        mostly_faults = f"rejected {faults:,} inputs and kept only {samples:,}"
        outcome = mostly_faults if samples else "gave no samples"
        reasons = ", ".join(f"{reason} ({count})" for reason, count in rejections.items())
        example = f" The first: {rejected[0]}" if rejected else ""
        raise InputError(f"the build {outcome}. Rejected: {reasons or 'nothing'}.{example}")
    splits = {
        name: _split_info(name, out, written)
        for name in SPLITS
        if (written := [r for r in receipts if r.split == name and r.shard])
    }
    usual = TASKS[about.task].item.members(about.label_space)
    names = reduce(check_members, (receipt.members for receipt in receipts if receipt.shard))
    return Manifest(
        **dict(about),
        format_version=1 if names == list(usual) else FORMAT_VERSION,
        members=member_kinds(names, usual),
        recipe_fingerprint=fingerprint(about.recipe),
        notes=tuple(map(valid_text, notes)),
        rejections=rejections,
        rejected=tuple(rejected),
        splits=splits,
    )


def _split_info(split: SplitName, out: Store, receipts: list[Receipt]) -> SplitInfo:
    shards = []
    for number, shard in enumerate(receipt.shard for receipt in receipts if receipt.shard):
        path = shard_path(split, number)  # a job with no samples leaves no gap in a brace range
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
