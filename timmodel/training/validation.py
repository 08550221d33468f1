"""Scores on `val` during training, and a grid of samples to look at."""

from collections import defaultdict
from statistics import fmean

from shards.files import write_atomically
from shards.images import encode_png, picture, resize
from shards.locate import ShardSet
from shards.pictures import captioned_grid
from shards.sample import Sample
from timmodel.editor import Editor
from timmodel.metrics.pixels import change_iou, edit_accuracy
from timmodel.runs import Run

GRID_ROWS = 8


class Validation:
    """At the working size, on evenly spaced samples. Without `val`, only a grid from `train`."""

    def __init__(self, editor: Editor, data: ShardSet, run: Run) -> None:
        self._editor, self._run, self._scored = editor, run, "val" in data.splits
        split = data.split("val" if self._scored else "train")
        count = editor.config.runtime.validation_samples if self._scored else GRID_ROWS
        if self._scored:
            split.check()
        self._samples = [self._scaled(split[position]) for position in split.spaced(count)]

    def __call__(self, step: int) -> dict[str, float]:
        samples = self._samples
        edits = self._editor.apply([s.source for s in samples], [s.instruction for s in samples])
        scores = defaultdict(list)
        for sample, edit in zip(samples, edits, strict=True):
            triple = sample.source, edit.image, sample.target
            scores["change_iou"].append(iou := change_iou(*triple))
            scores["edit_accuracy"].append(edit_accuracy(*triple))
            if sample.meta.op:
                scores[f"change_iou/{sample.meta.op}"].append(iou)
        shown = list(zip(samples, edits, strict=True))[:: max(1, len(samples) // GRID_ROWS)]
        space = self._editor.label_space
        rows = [
            (s.instruction, [picture(image, space) for image in (s.source, edit.image, s.target)])
            for s, edit in shown[:GRID_ROWS]
        ]
        grid = captioned_grid(rows, ["source", "model", "target"])
        write_atomically(self._run.samples / f"step-{step:07}.png", encode_png(grid))
        return (
            {name: fmean(values) for name, values in sorted(scores.items())} if self._scored else {}
        )

    def _scaled(self, sample: Sample) -> Sample:
        size = self._editor.size
        source, target, mask = (
            resize(x, size) for x in (sample.source, sample.target, sample.mask)
        )
        return Sample(source, sample.instruction, target, mask, sample.meta)
