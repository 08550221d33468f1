"""Assign frames to splits. Official `val` is our `test`, and our `val` is training cities."""

from collections import Counter
from collections.abc import Mapping

from builders.base import stable_hash
from builders.files import File
from builders.holdout import VAL_SHARE, held_out
from shards.manifest import SplitName
from shards.splits import split_named

OFFICIAL_VAL_CITIES = {"frankfurt", "lindau", "munster"}
OFFICIAL_TEST_CITIES = {"berlin", "bielefeld", "bonn", "leverkusen", "mainz", "munich"}


def city(frame: str) -> str:
    return frame.partition("_")[0]


def is_official_test(frame: str, file: File) -> bool:
    """Recognise the official test frames by name, which saves decoding 1,525 empty maps."""
    return official_split(file) == "test" and city(frame) in OFFICIAL_TEST_CITIES


def assign_splits(files: Mapping[str, File]) -> dict[str, SplitName]:
    """Assign by folder. In a flat folder the city decides, if that leaves any to train on."""
    test = {frame for frame, file in files.items() if official_split(file) in ("val", "test")}
    with_cities = {frame for frame in files if official_folder(frame, files[frame]) != "train"}
    if len(with_cities) < len(files):
        test = with_cities
    val = _validation_frames([frame for frame in files if frame not in test])
    return {f: "test" if f in test else "val" if f in val else "train" for f in files}


def official_split(file: File) -> str | None:
    """Return the split in a path such as `{split}/{city}/{file}` or `{split}/{file}`."""
    return next(filter(None, map(split_named, file.place.parts[-2:-4:-1])), None)


def official_folder(frame: str, file: File) -> str:
    """Return the split that Cityscapes keeps a frame under. In a flat folder the city tells."""
    return official_split(file) or ("val" if city(frame) in OFFICIAL_VAL_CITIES else "train")


def _validation_frames(frames: list[str]) -> set[str]:
    """Hold out whole cities, if some come to about the right share, or else single frames."""
    sizes, wanted = Counter(map(city, frames)), len(frames) * VAL_SHARE
    cities, total = set(), 0
    for name in sorted(sizes, key=stable_hash):
        if total < 0.8 * wanted and total + sizes[name] <= 1.5 * wanted:
            cities.add(name)
            total += sizes[name]
    if total < 0.6 * wanted:
        return set(map(str, held_out(frames)))
    return {frame for frame in frames if city(frame) in cities}
