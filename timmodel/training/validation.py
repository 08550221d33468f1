"""Scores on `val` during training, and a grid of samples to look at."""

from collections import defaultdict
from statistics import fmean
from typing import TypeVar

import numpy as np

from shards.images import picture, resize
from shards.locate import ShardSet
from shards.pictures import captioned_grid
from shards.reader import Split
from shards.sample import Sample
from timmodel.editor import Editor
from timmodel.metrics.pixels import change_iou, edit_accuracy

GRID_ROWS = 8

T = TypeVar("T")


def grid_rows(items: list[T]) -> list[T]:
    """The evenly spaced few that a sample grid shows."""
    return items[:: max(1, len(items) // GRID_ROWS)][:GRID_ROWS]


def watched_split(data: ShardSet) -> tuple[Split, bool]:
    """The split that validation reads, and whether to score it: `train` gives only a grid."""
    if "val" not in data.splits:
        return data.split("train"), False
    (split := data.split("val")).check()
    return split, True


class Validation:
    """At the working size, on evenly spaced samples."""

    def __init__(self, editor: Editor, data: ShardSet) -> None:
        self._editor = editor
        split, self._scored = watched_split(data)
        count = editor.config.runtime.validation_samples if self._scored else GRID_ROWS
        self._samples = [self._scaled(split[position]) for position in split.spaced(count)]

    def __call__(self) -> tuple[dict[str, float], np.ndarray]:
        samples = self._samples
        edits = self._editor.predict([s.source for s in samples], [s.instruction for s in samples])
        scores = defaultdict(list)
        for sample, edit in zip(samples, edits, strict=True):
            triple = sample.source, edit.image, sample.target
            scores["change_iou"].append(iou := change_iou(*triple))
            scores["edit_accuracy"].append(edit_accuracy(*triple))
            if sample.meta.op:
                scores[f"change_iou/{sample.meta.op}"].append(iou)
        shown = grid_rows(list(zip(samples, edits, strict=True)))
        space = self._editor.label_space
        rows = [
            (s.instruction, [picture(image, space) for image in (s.source, edit.image, s.target)])
            for s, edit in shown
        ]
        means = {name: fmean(values) for name, values in sorted(scores.items()) if self._scored}
        return means, captioned_grid(rows, ["source", "model", "target"])

    def _scaled(self, sample: Sample) -> Sample:
        size = self._editor.size
        source, target, mask = (
            resize(x, size) for x in (sample.source, sample.target, sample.mask)
        )
        return Sample(source, sample.instruction, target, mask, sample.meta)
