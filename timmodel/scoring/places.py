"""What `timmodel eval` was asked to score and to write, checked before any work is done."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from shards.errors import InputError
from shards.files import write_atomically
from shards.images import encode_png
from shards.labels import LabelSpace
from shards.outputs import PAGE_SUFFIXES, check_writable

Place = str | os.PathLike[str]


def named(methods: Place | Sequence[Place]) -> dict[Path, str]:
    """Each under its own name, or under its path where two share a name."""
    given = [methods] if isinstance(methods, str | os.PathLike) else methods
    if not (paths := list(dict.fromkeys(map(Path, given)))):
        raise InputError("no run was named")
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Name a run, predictions or saved scores.")
    names = [path.resolve().name for path in paths]
    return {p: str(p) if names.count(n) > 1 else n for p, n in zip(paths, names, strict=True)}


def check_reports(html: Place | None, out: Place | None) -> None:
    check_writable(html, *PAGE_SUFFIXES)
    check_writable(out, ".json")


def save_folders(
    save: Place | None, makers: dict[Path, str], scored: Collection[Path]
) -> dict[Path, Path]:
    """Where each of `makers` saves its pictures: in `save`, or in a folder each if several do."""
    if not save:
        return {}
    if not makers:
        raise InputError("there are no new predictions for --save. Name a run.")
    saves = {
        path: Path(save, "-".join(Path(name).parts).strip("./-") if len(makers) > 1 else "")
        for path, name in makers.items()
    }
    if taken := {path.resolve() for path in scored} & {f.resolve() for f in saves.values()}:
        raise InputError(f"{taken.pop()} is being scored. Choose another folder for --save.")
    for folder in saves.values():
        check_writable(folder / "KEY.png")
    return saves


def saved(
    pictures: Iterable[np.ndarray], keys: Sequence[str], folder: Path | None, space: LabelSpace
) -> Iterator[np.ndarray]:
    """Photos or label maps pass through, and with a `folder` each is left there as `KEY.png`."""
    for place, picture in enumerate(pictures):
        if folder:
            file = encode_png(picture, space if picture.ndim == 2 else None)
            write_atomically(folder / f"{keys[place]}.png", file)
        yield picture
