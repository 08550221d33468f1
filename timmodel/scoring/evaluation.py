"""What `timmodel eval` does for any model: check the request, save predictions, and report."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from shards.images.files import picture_files
from shards.images.pixels import encode_png
from shards.reader import Split
from shards.sample import Record
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path, naming, write_atomically
from shards.support.folders import LocalFolder
from shards.support.outputs import PAGE_SUFFIXES, output_file
from shards.support.ownership import Contents, claim
from shards.support.pages import filled
from timmodel.ranks import ranks
from timmodel.runs import Run
from timmodel.scoring.report import Report, Summary, write_report

if TYPE_CHECKING:
    from timmodel.metrics.backbones import Backbone

Save = Callable[[str, np.ndarray], None]
PREDICTIONS = Contents("saved predictions", among_others=True)


class EvalOptions(TypedDict, total=False):
    """Every `evaluate` function takes these keywords, which `Evaluation` describes."""

    backbone: PathLike | None
    limit: int | None
    save: PathLike | None
    html: PathLike | None
    out: PathLike | None
    device: str | None
    seed: int | None


class Evaluation:
    """An evaluation is one request to score some methods, checked before any work is done.

    `limit` keeps a split's first samples, and `backbone` is that of the Fréchet distance. `save`
    takes the predictions, `html` a page, and `out` the scores as JSON.
    """

    def __init__(
        self, methods: PathLike | Sequence[PathLike], **options: Unpack[EvalOptions]
    ) -> None:
        if unknown := options.keys() - EvalOptions.__annotations__:
            raise TypeError(f"scoring has no option {min(unknown)!r}")
        self.backbone, self.limit = options.get("backbone"), options.get("limit")
        self.device, self.seed = options.get("device"), options.get("seed")
        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit must be 1 or more, not {self.limit}")
        self.names = named(methods)
        html, out, save = options.get("html"), options.get("out"), options.get("save")
        self.html = output_file(html, PAGE_SUFFIXES, self.names) if html else None
        self.out = output_file(out, [".json"], self.names) if out else None
        self.save = local_path(save) if save else None

    def load_backbone(self) -> "Backbone":
        from timmodel.metrics.backbones import load_backbone

        return load_backbone(self.backbone, self.device)

    def save_folders(self, makers: Collection[Path]) -> dict[Path, Path]:
        """Say where each method saves: in `save`, or in a folder of its own if several do."""
        if not self.save:
            return {}
        if not makers:
            raise InputError("there are no new predictions for --save. Name a run.")
        names = {path: "-".join(Path(self.names[path]).parts).strip("./-") for path in makers}
        several = len(makers) > 1
        saves = {path: self.save / (name if several else "") for path, name in names.items()}
        if taken := {path.resolve() for path in self.names} & {f.resolve() for f in saves.values()}:
            raise InputError(f"{taken.pop()} is being scored. Choose another folder for --save.")
        return saves

    def publish(self, report: Report, summary: Summary, **pictures: Any) -> Report:
        """Write the scores and the page, whose `pictures` are its `figures` or its `album`."""
        if self.out and ranks().leads:
            write_report(report, self.out)
        if self.html and ranks().leads:
            values = {"summary": summary, "figures": {}, "album": ()} | pictures
            write_atomically(self.html, filled("timmodel.scoring", "scores.html", **values))
        return report


def named(methods: PathLike | Sequence[PathLike]) -> dict[Path, str]:
    """Name each method after its file or folder, or by its path where two share a name."""
    given = [methods] if isinstance(methods, str | os.PathLike) else methods
    if not (paths := list(dict.fromkeys(map(local_path, given)))):
        raise InputError("no run was named")
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Name a run, predictions or saved scores.")
    names = [path.resolve().name for path in paths]
    return {p: str(p) if names.count(n) > 1 else n for p, n in zip(paths, names, strict=True)}


def is_run(folder: Path) -> bool:
    """Tell a run from another method's predictions, which may well have a `config.json` too."""
    run = Run(folder)
    return run.weights.exists() or (run.config.exists() and run.text.is_dir())


def file_keys(records: Iterable[Record]) -> list[str]:
    """Return the records' keys, once it is sure that each names its own file inside a folder."""
    keys: dict[str, None] = {}
    for record in records:
        if record.key in keys:
            raise InputError(
                f"{record} repeats a key, so it has no file. Name one build at a time."
            )
        if (path := PurePosixPath(record.key)).is_absolute() or ".." in path.parts:
            raise InputError(f"{record} has a key that leads out of the folder. Rename it.")
        keys[record.key] = None
    return list(keys)


def predictions_in(folder: Path, keys: Sequence[str]) -> dict[str, Path]:
    if folder.is_file():
        raise InputError(f"{folder} is a file. With these shards, name a run or a folder.")
    files = picture_files(folder)
    if missing := [key for key in keys if key not in files]:
        raise InputError(
            f"{folder} is no run, and lacks {len(missing):,} of the {len(keys):,} "
            f"predictions, such as {missing[0]}.png. Save a KEY.png for each sample."
        )
    return files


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
