"""Count what shards hold. Of a large split, only some shards are read."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from itertools import combinations
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from builders.base import unit_random
from shards.images.pixels import pixel_digest, size_of
from shards.reader import ShardSet
from shards.sample import Meta, Record, content_fingerprint
from shards.support.console import tracked
from shards.support.pools import parallel_map
from shards.tasks import TASKS, TaskName
from timdata.inspect.report import Distribution, Overlap, ShardsReport, SplitReport, Wording

SAMPLES_READ = 50_000
SAMPLES_MEASURED = 1000
"""Both limits apply to each split."""
MIN_SHARDS_READ = 8
COMMONEST = 12
MASK_PERCENT_BINS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)
WORD_BINS = range(3, 34, 3)
NARRATIVE_WORD_BINS = range(10, 111, 10)

_WORD = re.compile(r"\w+(?:['-]\w+)*")


class Measured(NamedTuple):
    """This describes a sample whose pictures were decoded."""

    split: str
    position: int
    op: str
    object: str
    size: str
    mask_percent: float | None
    classes: tuple[str, ...] = ()


@dataclass
class Counts:
    """These counts cover one shard, or are the sum of several."""

    ops: Counter[str] = field(default_factory=Counter)
    objects: Counter[str] = field(default_factory=Counter)
    origins: Counter[str] = field(default_factory=Counter)
    scenes: Counter[str] = field(default_factory=Counter)
    pasted: Counter[str] = field(default_factory=Counter)
    pictures: set[bytes] = field(default_factory=set)
    instructions: Counter[str] = field(default_factory=Counter)
    words: Counter[str] = field(default_factory=Counter)
    lengths: Counter[int] = field(default_factory=Counter)
    measured: list[Measured] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)

    def add(self, other: "Counts") -> None:
        for name in (each.name for each in fields(self)):
            mine = getattr(self, name)
            (mine.extend if isinstance(mine, list) else mine.update)(getattr(other, name))


class _Job(NamedTuple):
    split: str
    shard: int
    measure: set[int]
    """The samples at these places in the shard are measured."""
    digest: bool


def survey_shards(
    data: ShardSet, everything: bool, seed: int, workers: int | None
) -> tuple[ShardsReport, list[Measured]]:
    """Return the report, and the random samples that were measured for it."""
    jobs = [job for name in data.splits for job in _plan(data, name, everything, seed)]
    totals = {name: Counts() for name in data.splits}
    results = tracked("Reading", parallel_map(partial(_read, data), jobs, workers), len(jobs))
    for job, counts in zip(jobs, results, strict=True):
        totals[job.split].add(counts)
    manifest = data.manifest
    splits = {name: _split_report(data, name, counts) for name, counts in totals.items()}
    report = ShardsReport(
        name=data.name,
        task=data.task,
        source=manifest.source if manifest else None,
        label_space=data.label_space.name if data.label_space else None,
        benchmark=manifest.benchmark if manifest and data.whole("test") else None,
        splits=splits,
        leakage=tuple(_overlap(pair, totals, splits) for pair in combinations(splits, 2)),
        rejections=manifest.rejections if manifest else {},
        notes=manifest.notes if manifest else (),
        recipe=manifest.recipe if manifest else {},
    )
    return report, [sample for counts in totals.values() for sample in counts.measured]


def mask_percent(mask: np.ndarray) -> float:
    return 100 * np.count_nonzero(mask) / mask.size


def _plan(data: ShardSet, name: str, everything: bool, seed: int) -> Iterator[_Job]:
    """Choose shards evenly across the split, because neighbours come from one city or source."""
    split, random = data.splits[name], unit_random(seed, name)
    for file in split.files:
        if not file.remote:
            file.check_size(file.local())
    filled = np.flatnonzero(split.counts)
    wanted = max(MIN_SHARDS_READ, -(-len(filled) * SAMPLES_READ // len(split)))
    taken = len(filled) if everything else min(wanted, len(filled))
    shards = filled[((np.arange(taken) + random.random()) * len(filled) / taken).astype(int)]
    sizes = np.take(split.counts, shards)
    chosen = random.choice(sizes.sum(), min(SAMPLES_MEASURED, sizes.sum()), replace=False)
    digest = name == "test" and taken == len(filled) and not data.whole(name)
    for shard, first, count in zip(shards.tolist(), sizes.cumsum() - sizes, sizes, strict=True):
        own = chosen[(chosen >= first) & (chosen < first + count)] - first
        yield _Job(name, shard, set(own.tolist()), digest)


def _read(data: ShardSet, job: _Job) -> Counts:
    split, counts = data.splits[job.split], Counts()
    first = sum(split.counts[: job.shard])
    text = TASKS[data.task].member("text", data.label_space)
    for place, record in enumerate(split.records(job.shard)):
        if len(data.splits) > 1:
            counts.pictures.update(_picture_digests(record, data))
        meta = record.meta()
        counts.ops[meta.op] += 1
        counts.objects[meta.object] += 1
        counts.origins[meta.origin] += 1
        counts.scenes[meta.scene] += 1
        counts.pasted.update(_donors(meta.extra))
        if text and (instruction := _text(record, text, data.task)):
            counts.instructions[instruction] += 1
            words = _WORD.findall(instruction.lower())
            counts.words.update(words)
            counts.lengths[len(words)] += 1
        if place in job.measure:
            counts.measured.append(_measure(data, job.split, first + place, meta))
    if job.digest:
        counts.digests.append(sum(split.item.read(r).digest() for r in split.records(job.shard)))
    return counts


def _picture_digests(record: Record, data: ShardSet) -> list[bytes]:
    """Hash a record's pictures. One build encodes equal pixels alike, so needs no decoding."""
    if data.task == "narratives":  # whose images are its scenes, and may be blank
        return []
    names = ("source", "target") if data.task == "edits" else ("photo",)
    if data.manifest:
        pictures = map(record.picture, names)
        return [hashlib.sha1(picture, usedforsecurity=False).digest() for picture in pictures]
    read = record.image if data.task == "edits" else record.rgb
    return [pixel_digest(read(name)) for name in names]


def _text(record: Record, member: str, task: TaskName) -> str:
    """Read a record's text. An edit must have an instruction, but an image may lack a narrative."""
    if task == "edits":
        return record.instruction(member).strip()
    return record.members.get(member, b"").decode("utf-8-sig", "replace").strip()


def _measure(data: ShardSet, split: str, position: int, meta: Meta) -> Measured:
    record, space = data.splits[split].record(position), data.label_space
    measured = partial(Measured, split, position, meta.op, meta.object)
    if data.task == "edits":
        mask = record.stored_mask()
        mask = record.decode().mask if mask is None else mask
        return measured("{}x{}".format(*size_of(mask)), mask_percent(mask))
    if not (space and (member := TASKS[data.task].member("labels", space))):
        return measured("{}x{}".format(*data.splits[split].item.read(record).size), None)
    labels = record.image(member.partition(".")[0])
    classes = tuple(space.classes[n] for n in np.flatnonzero(np.bincount(labels.ravel())))
    return measured("{}x{}".format(*size_of(labels)), None, classes)


def _donors(extra: dict[str, Any]) -> Iterator[str]:
    """Yield where each pasted object came from: the edited one, and any bystanders."""
    bystanders = extra.get("bystanders")
    for pasted in (extra, *(bystanders if isinstance(bystanders, list) else ())):
        if isinstance(pasted, dict) and pasted.get("donor"):
            yield str(pasted["donor"])


def _split_report(data: ShardSet, name: str, counts: Counts) -> SplitReport:
    split, info, read = data.splits[name], data.whole(name), counts.ops.total()

    def scaled(counter: Counter[str]) -> dict[str, int]:
        return {key: round(count * len(split) / read) for key, count in counter.most_common()}

    areas = defaultdict(list)
    for sample in counts.measured:
        if sample.mask_percent is not None:
            areas[sample.op].append(sample.mask_percent)
    percents = [percent for own in areas.values() for percent in own]
    computed = content_fingerprint(counts.digests) if counts.digests else None
    return SplitReport(
        samples=len(split),
        shards=len(split.files),
        whole=bool(info),
        read=read,
        measured=len(counts.measured),
        ops=info.ops if info else scaled(counts.ops),
        objects=scaled(counts.objects),
        origins=scaled(counts.origins),
        scenes=len(_named(counts.scenes)),
        sizes=dict(Counter(sample.size for sample in counts.measured).most_common()),
        classes_shown=dict(Counter(c for s in counts.measured for c in s.classes).most_common()),
        mask_percent=Distribution.of(percents, MASK_PERCENT_BINS, "%") if percents else None,
        median_mask_percent_by_op={op: round(median(areas[op]), 3) for op in sorted(areas)},
        empty_masks=percents.count(0),
        wording=_wording(counts, data.task) if counts.instructions else None,
        fingerprint=info.fingerprint if info else computed,
    )


def _wording(counts: Counts, task: TaskName) -> Wording:
    bins = NARRATIVE_WORD_BINS if task == "narratives" else WORD_BINS
    return Wording(
        distinct=len(counts.instructions),
        vocabulary=len(counts.words),
        words=Distribution.of(list(counts.lengths.elements()), bins),
        commonest_words=dict(counts.words.most_common(COMMONEST)),
        commonest_instructions=dict(counts.instructions.most_common(COMMONEST)),
    )


def _overlap(
    pair: tuple[str, str], totals: Mapping[str, Counts], splits: Mapping[str, SplitReport]
) -> Overlap:
    def shared(one: Counter[str], other: Counter[str]) -> list[str] | None:
        ours, theirs = _named(one), _named(other)
        return sorted(ours & theirs) if ours and theirs else None

    a, b = (totals[name] for name in pair)
    scenes, pasted = shared(a.scenes, b.scenes), shared(a.pasted, b.pasted)
    return Overlap(
        splits=pair,
        pictures=len(a.pictures & b.pictures) if a.pictures else None,
        scenes=None if scenes is None else len(scenes),
        pasted_objects=None if pasted is None else len(pasted),
        examples=(*(scenes or [])[:3], *(pasted or [])[:3]),
        complete=all(splits[name].read == splits[name].samples for name in pair),
    )


def _named(counts: Counter[str]) -> set[str]:
    return counts.keys() - {""}
