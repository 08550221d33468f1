"""Give a `val` split to a source that has none."""

from collections.abc import Callable, Mapping

from builders.base import Unit, held_out
from shards.manifest import SplitName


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
