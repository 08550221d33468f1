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
    """A few fixed words, by which rejections are counted."""
    culprit: str = ""
    """The input at fault, such as a table's row, where the user can mend it."""
    faulty: bool = True
    """False for a culprit that is merely outside the part of a dataset that the user has."""


class Map(Protocol):
    """An ordered map that the runner may spread over processes. `function` must pickle."""

    def __call__(
        self, function: Callable[[T], R], items: Sequence[T], title: str
    ) -> Iterator[R]: ...


@dataclass(frozen=True)
class Plan(Generic[Unit]):
    units: Mapping[SplitName, Sequence[Unit]]
    make: Callable[[SplitName, Unit], Iterable[Item | Rejection]]
    """Must pickle. It reaches each worker once, so it may carry large state."""
    samples_per_unit: Mapping[SplitName, float] | float = 1
    """An estimate, by which units are dealt into shards."""
    notes: Sequence[str] = ()
    """What the user should know, for the summary and the manifest."""


class Builder(Protocol[Unit]):
    """Making one checks the inputs, quickly. Slow preparation belongs in `plan`.

    `about` is read again after `plan`, which may settle its size and benchmark.
    """

    @property
    def about(self) -> About: ...

    def plan(self, map: Map) -> Plan[Unit]: ...


def stable_hash(*names: object) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(map(str, names)).encode()).digest()[:16])


def unit_random(seed: int, *unit: object) -> np.random.Generator:
    """The randomness of one unit, the same in any process."""
    return np.random.default_rng(stable_hash(seed, *unit))
