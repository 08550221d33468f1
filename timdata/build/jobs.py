"""A job turns a run of consecutive units into one shard. It is the unit of work and of retry."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from builders.base import Plan, Rejection
from shards.labels import LabelSpace
from shards.manifest import SPLITS, ShardInfo, SplitName
from shards.support.errors import InputError, valid_text
from shards.support.settings import Settings
from shards.tasks import Item
from shards.writer import shard_path
from timdata.build.stores import Store

MIN_SAMPLES_PER_SHARD = 100
MIN_SHARDS = 16
"""A small split is cut into smaller shards, so that it too keeps several cores busy."""
MAX_NAMED_REJECTIONS = 1000


@dataclass(frozen=True)
class ShardJob:
    split: SplitName
    number: int
    first_unit: int
    units: Sequence[Any]

    @property
    def path(self) -> str:
        return shard_path(self.split, self.number)


class Receipt(Settings):
    """A receipt records what a finished job wrote and rejected."""

    split: SplitName
    shard: ShardInfo | None
    members: list[str]
    ops: dict[str, int]
    digest: int
    rejections: dict[str, int]
    rejected: list[str]
    faults: int
    """This many of the rejections were the fault of an input."""


def deal(plan: Plan[Any]) -> list[ShardJob]:
    """Cut a plan into jobs, in a way that no worker count affects."""
    jobs = []
    for split in SPLITS:
        units, rate = plan.units.get(split, ()), plan.samples_per_unit
        rate = max(rate.get(split, 1) if isinstance(rate, Mapping) else rate, 1e-3)
        samples = min(
            plan.samples_per_shard, max(MIN_SAMPLES_PER_SHARD, len(units) * rate / MIN_SHARDS)
        )
        step = max(1, round(samples / rate))
        for number, first in enumerate(range(0, len(units), step)):
            jobs.append(ShardJob(split, number, first, units[first : first + step]))
    return jobs


def perform(
    make: Callable[[SplitName, Any], Iterable[Item | Rejection]],
    space: LabelSpace | None,
    out: Store,
    job: ShardJob,
) -> Receipt:
    ops: Counter[str] = Counter()
    rejections: Counter[str] = Counter()
    rejected, faults, digests, names = [], [], [], list[str]()

    def encoded() -> Iterator[tuple[str, dict[str, bytes]]]:
        for unit_number, unit in enumerate(job.units, job.first_unit):
            kept = 0
            for made in make(job.split, unit):
                if isinstance(made, Rejection):
                    rejections[made.reason] += 1
                    if made.culprit:
                        rejected.append(valid_text(f"{made.reason}: {made.culprit}"))
                        faults.append(made.faulty)
                    continue
                ops[made.meta.op] += 1
                if job.split != "train":
                    digests.append(made.digest())
                members = made.encode(space)
                names[:] = check_members(names, list(members))
                yield f"{job.split}_{unit_number:07}_{kept:03}", members
                kept += 1

    shard = out.write_shard(job.path, encoded())
    return Receipt(
        split=job.split,
        shard=shard,
        members=names,
        ops=ops,
        digest=sum(digests),
        rejections=rejections,
        rejected=rejected[:MAX_NAMED_REJECTIONS],
        faults=sum(faults),
    )


def check_members(earlier: list[str], names: list[str]) -> list[str]:
    """Other tools take the members of the first samples for those of all."""
    if earlier and names != earlier:
        raise InputError(f"some samples have the members {earlier}, and others {names}")
    return names
