"""Scores with the protocol that they were measured under: saved, read back and merged."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ConfigDict, Field

from shards.masks import RGB_CHANGE
from shards.support.errors import InputError
from shards.support.settings import Settings, differences, read_versioned
from timmodel.metrics.bootstrap import LEVEL_PERCENT, RESAMPLES
from timmodel.metrics.pixels import MASK_THRESHOLD, RGB_MATCH
from timmodel.scoring.report import FORMAT_VERSION, Report, new_report


class Frechet(Settings):
    title: str
    """The title is FID only with the 2015 Inception weights."""
    weights: str
    resize: str


class ScoreProtocol(Settings):
    shards: str
    split: str
    benchmark: str | None
    fingerprint: str
    samples: int
    gallery: int
    """Retrieval is among this many distinct answers."""
    embedding: str
    frechet: Frechet | None
    rgb_change: int = RGB_CHANGE
    rgb_match: int = RGB_MATCH
    mask_threshold: float = MASK_THRESHOLD
    interval: str = f"{LEVEL_PERCENT}% bootstrap over scenes, {RESAMPLES} draws"

    def check_same(self, other: "ScoreProtocol", ours: object, theirs: object) -> None:
        """Refuse scores that do not belong in one table."""
        if self.fingerprint != other.fingerprint:
            raise InputError(
                f"{ours} and {theirs} are on different test sets (fingerprints {self.fingerprint} "
                f"and {other.fingerprint}). Score them on the same shards."
            )
        free = {"shards", "split", "benchmark"}
        if not (self.frechet and other.frechet):
            free.add("frechet")
        if found := differences(self.model_dump(exclude=free), other.model_dump(exclude=free)):
            raise InputError(
                f"{ours} and {theirs} differ in protocol: {'; '.join(found)}. Score them alike."
            )


class _Scores(Settings):
    """The tables read these fields of a saved method's scores."""

    model_config = ConfigDict(extra="allow")

    samples: int
    recall_1: float = Field(alias="recall@1")
    recall_5: float = Field(alias="recall@5")
    change_iou: float
    edit_accuracy: float
    error_inside: float | None
    error_outside: float | None
    mask_iou: float | None
    class_iou: float | None
    frechet: float | None
    intervals: dict[str, tuple[float, float]]
    by_op: dict[str, "_Scores"] = Field(default_factory=dict)
    by_origin: dict[str, "_Scores"] = Field(default_factory=dict)
    by_wording: dict[str, "_Scores"] = Field(default_factory=dict)


class _Saved(Settings):
    model_config = ConfigDict(extra="allow")

    protocol: ScoreProtocol
    models: dict[str, _Scores] = Field(min_length=1)
    copied: _Scores = Field(alias="copy")
    real: _Scores


def read_report(path: Path) -> Report:
    report = read_versioned(path.read_bytes(), path, FORMAT_VERSION)
    if "models" in report and "copy" not in report:
        raise InputError(f"{path} holds no scores of edits. Only those can be read back.")
    _Saved.checked(report, f"{path} is not what `timmodel eval --out` writes")
    return report


def merge_reports(reports: Iterable[tuple[str, Report]]) -> Report:
    """Merge several reports into one. Each is given with the name of its origin."""
    reports = list(reports)
    origin, fullest = max(reports, key=lambda pair: bool(pair[1]["protocol"]["frechet"]))
    protocol, models = ScoreProtocol(**fullest["protocol"]), {}
    for source, report in reports:
        protocol.check_same(ScoreProtocol(**report["protocol"]), origin, source)
        for name, scores in report["models"].items():
            models[f"{name} ({source})" if name in models else name] = scores
    return new_report(protocol.model_dump(), models, copy=fullest["copy"], real=fullest["real"])
