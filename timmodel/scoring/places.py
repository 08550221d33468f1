"""What `timmodel eval` was asked to score and to write, checked before any work is done."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from shards.errors import InputError
from shards.files import local_path, naming
from shards.folders import LocalFolder
from shards.images import encode_png
from shards.outputs import PAGE_SUFFIXES, output_file
from shards.ownership import Contents, claim
from shards.reader import Split
from timmodel.ranks import ranks

Place = str | os.PathLike[str]
Save = Callable[[str, np.ndarray], None]
PREDICTIONS = Contents("saved predictions", among_others=True)


def named(methods: Place | Sequence[Place]) -> dict[Path, str]:
    """Each under its own name, or under its path where two share a name."""
    given = [methods] if isinstance(methods, str | os.PathLike) else methods
    if not (paths := list(dict.fromkeys(map(local_path, given)))):
        raise InputError("no run was named")
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Name a run, predictions or saved scores.")
    names = [path.resolve().name for path in paths]
    return {p: str(p) if names.count(n) > 1 else n for p, n in zip(paths, names, strict=True)}


def report_files(
    html: Place | None, out: Place | None, inputs: Collection[Path]
) -> tuple[Path | None, Path | None]:
    return (
        output_file(html, PAGE_SUFFIXES, inputs) if html else None,
        output_file(out, [".json"], inputs) if out else None,
    )


def save_folders(
    save: Place | None, makers: dict[Path, str], scored: Collection[Path]
) -> dict[Path, Path]:
    """Where each of `makers` saves its pictures: in `save`, or in a folder each if several do."""
    if not save:
        return {}
    if not makers:
        raise InputError("there are no new predictions for --save. Name a run.")
    saves = {
        path: Path(
            local_path(save), "-".join(Path(name).parts).strip("./-") if len(makers) > 1 else ""
        )
        for path, name in makers.items()
    }
    if taken := {path.resolve() for path in scored} & {f.resolve() for f in saves.values()}:
        raise InputError(f"{taken.pop()} is being scored. Choose another folder for --save.")
    return saves


@contextmanager
def saving(folder: Path | None, split: Split) -> Iterator[Save]:
    """Yield a function that saves predictions, which take their place once all are written.

    Those that we saved there before for this split are replaced, so no two methods are mixed.
    """
    if not folder or not ranks().leads:
        yield lambda key, picture: None
        return
    names = {f"{record.key}.png" for record in split.records(only=())}
    with (
        claim(LocalFolder(folder), PREDICTIONS) as owned,
        owned.replacing(lambda name: name not in names) as staged,
    ):

        def save(key: str, picture: np.ndarray) -> None:
            (file := staged.path / f"{key}.png").parent.mkdir(parents=True, exist_ok=True)
            with naming(file):
                file.write_bytes(encode_png(picture, split.space if picture.ndim == 2 else None))

        yield save


def saved(
    pictures: Iterable[np.ndarray], keys: Sequence[str], folder: Path | None, split: Split
) -> Iterator[np.ndarray]:
    """Pass photos or label maps through, and with a `folder` leave each there as `KEY.png`."""
    with saving(folder, split) as save:
        for place, picture in enumerate(pictures):
            if folder:
                save(keys[place], picture)
            yield picture
