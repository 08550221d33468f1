"""Where predictions come from: a run, another method's folder, or the samples themselves."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

import numpy as np

from shards.console import log
from shards.errors import InputError
from shards.id_schemes import label_ids
from shards.image_files import picture_files, read_image
from shards.images import resize, size_of
from shards.sample import Record, Sample
from shards.writer import file_sha256
from timmodel.runs import EditRunInfo, Run
from timmodel.scoring.targets import Trial


class Prediction(Protocol):
    """An `Edit`, or a bare image."""

    @property
    def image(self) -> np.ndarray: ...
    @property
    def mask(self) -> np.ndarray | None: ...
    @property
    def routes(self) -> np.ndarray | None: ...


@dataclass(frozen=True)
class BareImage:
    image: np.ndarray
    mask: None = None
    routes: None = None


Method = Callable[[Sequence[Sample]], Sequence[Prediction]]

REFERENCES: dict[str, Method] = {
    "copy": lambda samples: [BareImage(sample.source) for sample in samples],
    "real": lambda samples: [BareImage(sample.target) for sample in samples],
}


def is_run(folder: Path) -> bool:
    """Another method may well leave a `config.json` of its own among its predictions."""
    run = Run(folder)
    return run.weights.exists() or (run.config.exists() and run.text.is_dir())


def weights_fingerprint(run: Path) -> str:
    return file_sha256(Run(run).weights)[:16]


def origin_of(folder: Path) -> dict[str, Any]:
    """What was scored, to keep with its scores."""
    return {"path": str(folder), "weights": weights_fingerprint(folder) if is_run(folder) else None}


def check_run(run: Path, trial: Trial) -> None:
    """Refuse an unfit run at once, not after the runs before it have been scored."""
    folder = Run(run)
    if folder.info(EditRunInfo).data.label_space != trial.space or not folder.weights.exists():
        run_method(run, trial, "cpu", None)


def run_method(run: Path, trial: Trial, device: str | None, seed: int | None) -> Method:
    from timmodel.editor import Editor
    from timmodel.tokens import note_unreadable

    editor = Editor(run, device)
    editor.check_kind(trial.shards)
    texts = trial.records(only=["instruction.txt"])
    note_unreadable(editor.tokenizer, ((record.key, record.instruction()) for record in texts))
    return lambda samples: editor.predict(
        [sample.source for sample in samples], [sample.instruction for sample in samples], seed
    )


def file_keys(records: Iterable[Record]) -> list[str]:
    """The keys, once it is sure that each names its own file inside a folder."""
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


def photos_in(folder: Path, keys: Sequence[str]) -> Iterator[np.ndarray]:
    """Checks at once that none is missing, and reads them when they are asked for."""
    files = predictions_in(folder, keys)
    return (read_image(files[key], None).pixels for key in keys)


class FolderMethod:
    """`KEY.png` for each sample, as `--save` writes them."""

    def __init__(self, folder: Path, trial: Trial) -> None:
        self.folder, self.space, self.scaled = folder, trial.space, False
        self.files = predictions_in(folder, file_keys(trial.records(only=())))

    def __call__(self, samples: Sequence[Sample]) -> list[BareImage]:
        return [BareImage(self._read(sample)) for sample in samples]

    def _read(self, sample: Sample) -> np.ndarray:
        image = read_image(self.files[sample.key], self.space)
        if image.pixels.shape != sample.source.shape and not self.scaled:
            self.scaled = True
            log(f"Scaling the predictions in {self.folder} to their sources' size")
        pixels = resize(image.pixels, size_of(sample.source))
        if self.space and image.scheme != label_ids(self.space):
            # Classes that the file cannot tell apart did not change.
            alike = (image.stored_as(pixels) == image.stored_as(sample.source)).all(2)
            return np.where(alike, sample.source, pixels)
        return pixels
