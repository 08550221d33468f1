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

VAL_SHARE = 0.05


@dataclass(frozen=True, slots=True)
class Rejection:
    reason: str
    """A few fixed words, by which rejections are counted."""
    culprit: str = ""
    """The input at fault, such as a table's row, where the user can mend it."""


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
    """Making one checks the inputs, quickly. Slow preparation belongs in `plan`."""

    @property
    def about(self) -> About: ...

    def plan(self, map: Map) -> Plan[Unit]: ...


def stable_hash(*names: object) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(map(str, names)).encode()).digest()[:16])


def unit_random(seed: int, *unit: object) -> np.random.Generator:
    """The randomness of one unit, the same in any process."""
    return np.random.default_rng(stable_hash(seed, *unit))


def held_out(scenes: Iterable[str]) -> set[str]:
    """About 5% of the training scenes, as `val` for a source that has none. No seed affects it."""
    ranked = sorted(set(scenes), key=stable_hash)
    return set(ranked[: round(len(ranked) * VAL_SHARE)])


def with_val(
    units: Mapping[SplitName, list[Unit]], scene_of: Callable[[Unit], str]
) -> Mapping[SplitName, list[Unit]]:
    """Move about 5% of the training scenes, each with all its units, unless `val` has some."""
    if units.get("val"):
        return units
    train = units.get("train", [])
    val = held_out(map(scene_of, train))
    return {
        **units,
        "train": [unit for unit in train if scene_of(unit) not in val],
        "val": [unit for unit in train if scene_of(unit) in val],
    }
