"""What `inspect` finds. `--json` prints these records."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from shards.support.settings import Settings


class Distribution(Settings):
    mean: float
    p5: float
    median: float
    p95: float
    histogram: dict[str, int]

    @classmethod
    def of(cls, values: Sequence[float], edges: Sequence[float], unit: str = "") -> Self:
        """Summarise `values`. `edges` are inclusive upper ends of bins; one more takes the rest."""
        counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
        names = [f"≤{edge:g}{unit}" for edge in edges] + [f">{edges[-1]:g}{unit}"]
        p5, median, p95 = np.percentile(values, [5, 50, 95]).round(3).tolist()
        histogram = dict(zip(names, counts.tolist(), strict=True))
        mean = round(float(np.mean(values)), 3)
        return cls(mean=mean, p5=p5, median=median, p95=p95, histogram=histogram)


class Wording(Settings):
    """These figures cover the instructions that were read."""

    distinct: int
    vocabulary: int
    words: Distribution
    commonest_words: dict[str, int]
    commonest_instructions: dict[str, int]


class SplitReport(Settings):
    samples: int
    shards: int
    whole: bool
    """If set, this is all of one build's split, and `ops` and `fingerprint` are the manifest's."""
    read: int
    """This many samples had their text read. If not all did, `objects` and `origins` are scaled."""
    measured: int
    """This many samples had their pictures decoded, for `sizes` and the mask areas."""
    ops: dict[str, int]
    objects: dict[str, int]
    origins: dict[str, int]
    scenes: int
    """Scenes are counted among the samples that were read."""
    sizes: dict[str, int]
    classes_shown: dict[str, int]
    """Where samples have no edited object, this counts the measured ones that show each class."""
    mask_percent: Distribution | None
    median_mask_percent_by_op: dict[str, float]
    empty_masks: int
    wording: Wording | None
    """Like `mask_percent`, this is None for a task that has no such member."""
    fingerprint: str | None


class Overlap(Settings):
    """This counts what two splits share. A count is None where the samples do not record it."""

    splits: tuple[str, str]
    pictures: int | None
    scenes: int | None
    pasted_objects: int | None
    examples: tuple[str, ...]
    complete: bool
    """If set, both splits were read whole."""


class ShardsReport(Settings):
    name: str
    task: str
    source: str | None
    label_space: str | None
    benchmark: str | None
    """This names the `test` split, where all of it is there and its recipe is a frozen one."""
    splits: dict[str, SplitReport]
    leakage: tuple[Overlap, ...]
    rejections: dict[str, int]
    notes: tuple[str, ...]
    recipe: dict[str, Any]


class SampleReport(Settings):
    key: str
    split: str
    shard: str
    instruction: str
    size: tuple[int, int]
    mask_percent: float | None
    meta: dict[str, Any]
