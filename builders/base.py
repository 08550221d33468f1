"""What a builder is: it plans independent units of work, and turns one unit into samples."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from shards.manifest import About, SplitName
from shards.tasks import Item

Unit = TypeVar("Unit")
T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class Rejection:
    reason: str
    """The reason is a few fixed words, by which rejections are counted."""
    culprit: str = ""
    """This names the input at fault, such as a table's row, where the user can mend it."""
    faulty: bool = True
    """This is False for a culprit that merely lies outside the user's part of a dataset."""


class Map(Protocol):
    """The runner may spread this ordered map over processes, so `function` must pickle."""

    workers: int | None

    def __call__(
        self, function: Callable[[T], R], items: Sequence[T], title: str
    ) -> Iterator[R]: ...


@dataclass(frozen=True)
class Plan(Generic[Unit]):
    units: Mapping[SplitName, Sequence[Unit]]
    make: Callable[[SplitName, Unit], Iterable[Item | Rejection]]
    """This must pickle. It reaches each worker once, so it may carry large state."""
    samples_per_unit: Mapping[SplitName, float] | float = 1
    """Units are dealt into shards by this estimate."""
    notes: Sequence[str] = ()
    """These notes to the user appear in the summary and the manifest."""
    samples_per_shard: int = 1000


class Builder(Protocol[Unit]):
    """A builder checks its inputs quickly when it is made. Slow preparation belongs in `plan`.

    `about` is read again after `plan`, which may settle its size and benchmark.
    """

    @property
    def about(self) -> About: ...

    def plan(self, map: Map) -> Plan[Unit]: ...


def stable_hash(*names: object) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(map(str, names)).encode()).digest()[:16])


def unit_random(seed: int, *unit: object) -> np.random.Generator:
    """Return the random generator of one unit, which is the same in any process."""
    return np.random.default_rng(stable_hash(seed, *unit))
