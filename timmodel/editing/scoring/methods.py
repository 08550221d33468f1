"""Where predictions come from: a run, another method's folder, or the samples themselves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from shards.images.files import read_image
from shards.images.id_schemes import label_ids
from shards.images.pixels import resize, size_of
from shards.sample import Sample
from shards.support.console import log
from shards.support.files import file_sha256
from timmodel.editing.config import EditRunInfo
from timmodel.editing.scoring.targets import ScoredSplit
from timmodel.runs import Run
from timmodel.scoring.evaluation import file_keys, predictions_in
from timmodel.text.tokens import note_unreadable

if TYPE_CHECKING:
    from timmodel.editing.editor import Edit, Editor


@dataclass(frozen=True)
class BareImage:
    image: np.ndarray
    mask: None = None
    routes: None = None


Prediction: TypeAlias = "Edit | BareImage"
Method = Callable[[Sequence[Sample]], Sequence[Prediction]]

REFERENCES: dict[str, Method] = {
    "copy": lambda samples: [BareImage(sample.source) for sample in samples],
    "real": lambda samples: [BareImage(sample.target) for sample in samples],
}


def weights_fingerprint(run: Path) -> str:
    return file_sha256(Run(run).weights)[:16]


def check_run(run: Path, scored: ScoredSplit) -> None:
    """Refuse an unfit run at once, not after the runs before it have been scored."""
    folder = Run(run)
    if folder.info(EditRunInfo).data.label_space != scored.space or not folder.weights.exists():
        load_editor(run, scored, "cpu")


def load_editor(run: Path, scored: ScoredSplit, device: str | None) -> "Editor":
    from timmodel.editing.editor import Editor

    editor = Editor(run, device)
    editor.check_space(scored.space, scored.shards.name)
    return editor


def run_method(run: Path, scored: ScoredSplit, device: str | None, seed: int | None) -> Method:
    editor = load_editor(run, scored, device)
    texts = scored.records(only=["instruction.txt"])
    note_unreadable(editor.tokenizer, ((record.key, record.instruction()) for record in texts))
    return lambda samples: editor.predict(
        [sample.source for sample in samples], [sample.instruction for sample in samples], seed
    )


class FolderMethod:
    """Read predictions from a folder with a `KEY.png` for each sample, as `--save` writes them."""

    def __init__(self, folder: Path, scored: ScoredSplit) -> None:
        self.folder, self.space, self.scaled = folder, scored.space, False
        self.files = predictions_in(folder, file_keys(scored.records(only=())))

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
