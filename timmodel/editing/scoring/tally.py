"""One method's scores, gathered sample by sample and then summed up by group."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shards.labels import LabelSpace
from shards.sample import Meta, Sample
from timmodel.editing.scoring.methods import Prediction
from timmodel.editing.scoring.targets import Targets
from timmodel.metrics import pixels
from timmodel.metrics.bootstrap import intervals

WITH_INTERVALS = ("recall@1", "recall@5", "change_iou", "edit_accuracy")
MEANS = (*WITH_INTERVALS, "error_inside", "error_outside", "mask_iou")


def groups_of(metas: Sequence[Meta]) -> dict[str, dict[str, np.ndarray]]:
    """Group the samples' positions by operation, by origin and by kind of wording."""
    unseen = [bool(meta.extra.get("unseen_wording")) for meta in metas]
    labels = {
        "by_op": [meta.op for meta in metas],
        "by_origin": [meta.origin for meta in metas],
        "by_wording": ["unseen" if flag else "seen" for flag in unseen] if any(unseen) else [],
    }
    return {
        grouping: {
            name: np.flatnonzero(np.array(names) == name) for name in sorted(set(names) - {""})
        }
        for grouping, names in labels.items()
    }


class Tally:
    def __init__(self, targets: Targets, space: LabelSpace | None) -> None:
        self.targets, self.space = targets, space
        count = len(targets.metas)
        self.values = np.full((count, len(MEANS)), math.nan)
        self.overlaps = np.zeros((count, 2, len(space) if space else 0), np.int32)
        self.routes: list[np.ndarray] = []
        self.features: list[np.ndarray] = []
        """The Fréchet distance's backbone gives these features, batch by batch."""
        self._added = 0

    def column(self, score: str) -> np.ndarray:
        return self.values[:, MEANS.index(score)]

    def add(self, samples: Sequence[Sample], predictions: Sequence[Prediction]) -> None:
        """Score the next samples of the split."""
        positions = range(self._added, self._added + len(samples))
        self._added = positions.stop
        ranks = self.targets.ranks([p.image for p in predictions], positions)
        rows = zip(positions, samples, predictions, ranks, strict=True)
        for position, sample, prediction, rank in rows:
            triple = sample.source, prediction.image, sample.target
            self.values[position] = (
                100 * (rank < 1),
                100 * (rank < 5),
                pixels.change_iou(*triple),
                pixels.edit_accuracy(*triple),
                *pixels.mask_errors(prediction.image, sample.target, sample.mask),
                math.nan
                if prediction.mask is None
                else pixels.mask_iou(prediction.mask, sample.mask),
            )
            if self.space:
                self.overlaps[position] = pixels.class_overlaps(*triple[1:], len(self.space))
            if prediction.routes is not None:
                self.routes.append(np.array(prediction.routes, np.float32).ravel())

    def summary(self, distance: Callable[[np.ndarray], float | None] | None) -> dict[str, Any]:
        """Score all samples and each group. `distance` gives Fréchet's for some positions."""
        metas = self.targets.metas
        # A sample that names no scene is a scene of its own.
        named = [meta.scene or f"\n{position}" for position, meta in enumerate(metas)]
        scenes = np.unique(named, return_inverse=True)[1]

        def scores(positions: np.ndarray) -> dict[str, Any]:
            values = self.values[positions]
            found: dict[str, Any] = {"samples": len(positions)}
            found |= dict(zip(MEANS, map(_mean, values.T), strict=True))
            found["class_iou"] = _mean(np.array([*self._class_ious(positions).values()]))
            found["frechet"] = distance(positions) if distance else None
            spans = intervals(values[:, : len(WITH_INTERVALS)], scenes[positions]).tolist()
            return found | {"intervals": dict(zip(WITH_INTERVALS, spans, strict=True))}

        everything = np.arange(len(metas))
        grouped = {
            grouping: {name: scores(positions) for name, positions in groups.items()}
            for grouping, groups in groups_of(metas).items()
        }
        return scores(everything) | {"iou_by_class": self._class_ious(everything)} | grouped

    def _class_ious(self, positions: np.ndarray) -> dict[str, float]:
        shared, joint = self.overlaps[positions].sum(0, np.int64).tolist()
        names = self.space.classes if self.space else ()
        return {name: i / u for name, i, u in zip(names, shared, joint, strict=True) if u}


def _mean(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
