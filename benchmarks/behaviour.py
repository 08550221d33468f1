"""Measure what `eval` does not: no-op instructions, and change IoU on native objects."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from shards.instructions import swap_sides
from shards.labels import LabelSpace
from shards.sample import Sample
from timmodel.editing.editor import Edit, Editor
from timmodel.metrics.pixels import change_iou


def no_op_requests(
    samples: Sequence[Sample], space: LabelSpace | None
) -> Iterator[tuple[str, np.ndarray, str]]:
    """Yield (case, image, instruction) for instructions that should change nothing."""
    for sample, other in zip(samples, reversed(samples), strict=True):
        source, text, meta = sample.source, sample.instruction, sample.meta
        if meta.extra.get("idempotent"):
            yield "done_already", sample.target, text
        if not space or meta.op == "add":
            continue
        named = space.classes.index(meta.object)
        if named not in other.source:
            yield "absent_class", other.source, text
        if side := meta.extra.get("named_side"):
            left, right = np.array_split(source, 2, axis=1)
            if named not in (right if side == "left" else left):
                yield "wrong_side", source, swap_sides(text)


def measure_behaviour(editor: Editor, samples: Sequence[Sample], own: list[Edit]) -> dict[str, Any]:
    """`own` holds the editor's answers to the samples' own instructions."""
    edits = defaultdict(list, possible=own)
    if no_ops := list(no_op_requests(samples, editor.label_space)):
        cases, images, texts = zip(*no_ops, strict=True)
        for case, edit in zip(cases, editor.apply(images, texts), strict=True):
            edits[case].append(edit)
    natives = defaultdict(list)
    for sample, edit in zip(samples, own, strict=True):
        if sample.meta.origin == "native":
            natives[sample.meta.op].append(change_iou(sample.source, edit.image, sample.target))
    return {
        "changed_nothing": {
            case: f"{sum(not edit.changed for edit in found)} of {len(found)}"
            for case, found in edits.items()
        },
        "native_change_iou": {op: fmean(values) for op, values in natives.items()},
    }
