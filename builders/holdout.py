"""Hold out `val` so that it shares nothing with `train`, and count what given splits share."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from builders.base import Unit, stable_hash
from shards.manifest import SPLITS, SplitName
from shards.splits import splits_mentioned

VAL_SHARE = 0.05
MAX_VAL_SHARE = 0.25
"""A group that would take `val` past this share of the units stays in `train`."""


def says_held_out(name: str) -> bool:
    return any(split != "train" for split in splits_mentioned(name))


def held_out(groups: Iterable[Hashable]) -> set[Hashable]:
    """Choose about 5% of the groups, each of which is listed once for each of its units."""
    sizes, chosen = Counter(groups), set[Hashable]()
    room, wanted = MAX_VAL_SHARE * sizes.total(), round(len(sizes) * VAL_SHARE)
    for group in sorted(sizes, key=stable_hash):
        if len(chosen) < wanted and sizes[group] <= room:
            chosen.add(group)
            room -= sizes[group]
    return chosen


def linked_groups(links: Sequence[Sequence[Hashable]]) -> list[Hashable]:
    """Name the group of each unit. Units that share a link, even through others, are one group.

    A group is named by the first link of one of its units, whatever the units' order.
    """
    parents: dict[Hashable, Hashable] = {}

    def root(link: Hashable) -> Hashable:
        while (parent := parents.setdefault(link, link)) != link:
            parents[link] = link = parents[parent]
        return link

    for first, *others in links:
        for other in others:
            parents[root(other)] = root(first)
    names: dict[Hashable, Hashable] = {}
    for first in sorted({own[0] for own in links}, key=str):
        names.setdefault(root(first), first)
    return [names[root(own[0])] for own in links]


def with_val(
    units: Mapping[SplitName, list[Unit]], links: Callable[[Unit], Sequence[Hashable]]
) -> dict[SplitName, list[Unit]]:
    """Move about 5% of `train` to `val`, unless `val` has units already. No seed affects it.

    `links` names a unit's scene and pictures. Units that have one in common stay together.
    """
    if units.get("val"):
        return dict(units)
    train = units.get("train", [])
    groups = linked_groups(list(map(links, train)))
    val, paired = held_out(groups), list(zip(train, groups, strict=True))
    return {
        **units,
        "train": [unit for unit, group in paired if group not in val],
        "val": [unit for unit, group in paired if group in val],
    }


def shared_pictures(
    units: Mapping[SplitName, list[Unit]],
    pictures: Callable[[Unit], Iterable[Hashable]],
    place: Callable[[Unit], str],
    noun: str = "picture",
) -> Iterator[str]:
    """Yield a note for each two splits that have pictures in common."""
    held = {split: {p for unit in units.get(split, ()) for p in pictures(unit)} for split in SPLITS}
    for one, other in combinations(SPLITS, 2):
        if shared := held[one] & held[other]:
            first = next(unit for unit in units[other] if not shared.isdisjoint(pictures(unit)))
            yield (
                f"{one} and {other} share {len(shared):,} {noun}{'s' * (len(shared) > 1)}, which "
                f"flatters scores. The first in {other}: {place(first)}."
            )
