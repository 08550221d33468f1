"""Check that shards are whole, that every sample decodes, and that the manifest is true."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from shards.locate import Shards, open_shards
from shards.manifest import SplitInfo
from shards.reader import ShardSet
from shards.sample import Record, content_fingerprint
from shards.support.console import tracked
from shards.support.errors import InputError
from shards.support.pools import parallel_map
from shards.tasks import TASKS, Item

FAULTS_SHOWN = 20


@dataclass(frozen=True)
class Verified:
    shards: int
    samples: int
    checksums: int
    """This many of the shards had a SHA-256 in a manifest to be compared with."""


@dataclass
class _Findings:
    faults: list[str] = field(default_factory=list)
    ops: Counter[str] = field(default_factory=Counter)
    digest: int = 0


def verify(shards: Shards, *, quick: bool = False, workers: int | None = None) -> Verified:
    """Read everything, and raise one `InputError` that lists what is wrong.

    `quick` checks sizes, checksums and tar structure, and decodes no sample.
    """
    data = open_shards(shards, task=None)
    jobs = data.numbered_shards()
    found: dict[str, list[_Findings]] = {name: [] for name in data.splits}
    results = parallel_map(partial(_check_shard, data, quick), jobs, workers)
    for (name, _), findings in zip(jobs, tracked("Verifying", results, len(jobs)), strict=True):
        found[name].append(findings)

    faults = [fault for split in found.values() for shard in split for fault in shard.faults]
    if not faults:
        for name, findings_by_shard in found.items():
            if info := data.whole(name):
                faults += _strays(data, name)
                faults += [] if quick else _untruths(data, name, info, findings_by_shard)
    if len(faults) == 1:
        raise InputError(faults[0])
    if faults:
        listed = "".join(f"\n  {fault}" for fault in faults[:FAULTS_SHOWN])
        more = f"\n  and {len(faults) - FAULTS_SHOWN:,} more" if faults[FAULTS_SHOWN:] else ""
        raise InputError(f"{data.name} has {len(faults):,} faults:{listed}{more}")
    splits = data.splits.values()
    checksums = sum(bool(file.info) for split in splits for file in split.files)
    return Verified(len(jobs), sum(map(len, splits)), checksums)


def _check_shard(data: ShardSet, quick: bool, job: tuple[str, int]) -> _Findings:
    name, number = job
    split, findings = data.splits[name], _Findings()
    bad_samples = []
    try:
        split.files[number].check()
        for record in split.records(number, only=() if quick else None):
            if quick:
                continue
            try:
                sample = _decoded(record, data)
            except InputError as error:
                bad_samples.append(str(error))
                continue
            findings.ops[sample.meta.op] += 1
            findings.digest += 0 if name == "train" else sample.digest()
    except (InputError, OSError) as error:
        findings.faults.append(str(error))
    if bad_samples:
        others = f" ({len(bad_samples) - 1:,} more in that shard)" if bad_samples[1:] else ""
        findings.faults.append(bad_samples[0] + others)
    return findings


def _decoded(record: Record, data: ShardSet) -> Item:
    sample, manifest = TASKS[data.task].item.read(record), data.manifest
    if manifest and (missing := manifest.members.keys() - record.members.keys()):
        raise InputError(f"{record} has no {min(missing)}")
    if manifest and manifest.size not in (None, size := sample.size):
        raise InputError("{} is {}x{}, not the manifest's size".format(record, *size))
    if data.task == "edits":
        sample.meta.cues(record)
    return sample


def _untruths(data: ShardSet, name: str, info: SplitInfo, found: list[_Findings]) -> Iterator[str]:
    ops = dict(sum((shard.ops for shard in found), Counter()))
    fingerprint = info.fingerprint and content_fingerprint(shard.digest for shard in found)
    for what, stated, actual in (
        ("count", info.samples, len(data.splits[name])),
        ("operations", info.ops, ops),
        ("fingerprint", info.fingerprint, fingerprint),
    ):
        if stated != actual:
            yield (
                f"the manifest of {data.name} gives the {what} of {name} as {stated}, but the "
                f"shards give {actual}. Build it again with --overwrite."
            )


def _strays(data: ShardSet, name: str) -> Iterator[str]:
    """Report tars that the manifest omits, which other tools would read through `SPLIT/*.tar`."""
    files = data.splits[name].files
    if not files[0].remote:
        listed = {Path(file.location) for file in files}
        for stray in sorted({*Path(files[0].location).parent.glob("[!.]*.tar")} - listed):
            yield f"{stray} is not in the manifest. Move it out of the build."
