"""The one rule from a name to a split, for tables, Parquet files, folders and tars."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from shards.manifest import SplitName
from shards.support.console import log
from shards.support.errors import InputError

SPLIT_WORDS: dict[SplitName, str] = {
    "train": "train training trainval trainextra",
    "val": "val valid validation validate dev development minival",
    "test": "test tests testing testdev devtest eval evaluation holdout heldout",
}
"""As on Hugging Face, `dev` is `val` and `eval` is `test`."""

_SPLITS = {word: split for split, words in SPLIT_WORDS.items() for word in words.split()}
_WORD = re.compile(r"(?i:h[eo]ld[\W_]out)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ENDING = re.compile(r"(set|data|dataset|split)$")


def split_named(name: str) -> SplitName | None:
    """Return the split that a whole name is, such as `Validation`, `val2017` or `test_set`."""
    return _SPLITS.get(_ENDING.sub("", "".join(filter(str.isalpha, name.lower()))))


def splits_mentioned(name: str) -> list[SplitName]:
    """List the splits that the words of a name stand for, in their order."""
    return list(filter(None, map(split_named, _WORD.findall(name))))


def split_of(file: PurePath, root: PurePath) -> SplitName | None:
    """Return the split that a file's path from `root` names, if it names one.

    Of several such words the last counts, as in `train_station_test.csv`, but data that may be
    held out is never given to `train`. Failing those, the file's folder may be a split by its
    whole name. It is not searched for words, since it may be a project's or a user's.
    """
    within = file.relative_to(root) if file != root else PurePath(file.name)
    if named := splits_mentioned(str(within.with_suffix(""))):
        if named[-1] == "train" and (other := next((s for s in named if s != "train"), None)):
            raise InputError(
                f"the name of {within}, in {root}, says both {other} and train. Rename it, so that "
                "it says one."
            )
        return named[-1]
    return split_named(file.parent.name) or split_named(root.name)


def splits_of(files: Sequence[PurePath], root: PurePath) -> list[SplitName]:
    """Give each of the files in `root` its split. One that names none is `train`.

    Beside files that do say `train`, such a name may be a split that we do not know.
    """
    named = [split_of(file, root) for file in files]
    for file in (file for file, split in zip(files, named, strict=True) if not split):
        if "train" in named:
            raise InputError(
                f"{file} names no split, though files beside it say train. Put train, val or test "
                "in its name, or move it away."
            )
        if held_out := _held_out_above(file):
            log(f"Note: {file} is read as train. If it is {held_out}, say so in its own name.")
            break
    return [split or "train" for split in named]


def _held_out_above(file: PurePath) -> SplitName | None:
    """Find a split in a short name of one of the nearest folders, such as `test_seen`."""
    names = (folder.name for folder in file.parents[:2] if len(_WORD.findall(folder.name)) <= 2)
    mentioned = (split for name in names if name != "dev" for split in splits_mentioned(name))
    return next((split for split in mentioned if split != "train"), None)
