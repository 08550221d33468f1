"""A report as sentences and tables, for the terminal, Markdown and the page."""

from collections.abc import Iterator, Mapping
from typing import Any

from shards.support.tables import Table
from timmodel.scoring.report import Report, Summary

COLUMNS = {
    "recall@1": ("Recall@1", ".1f"),
    "recall@5": ("Recall@5", ".1f"),
    "change_iou": ("Change IoU", ".3f"),
    "edit_accuracy": ("Edit acc.", ".3f"),
    "error_inside": ("Err. in", ".3f"),
    "error_outside": ("Err. out", ".4f"),
    "mask_iou": ("Mask IoU", ".3f"),
    "class_iou": ("Class IoU", ".3f"),
    "frechet": ("Fréchet", ".2f"),
}
GROUPINGS = {"by_op": "Operation", "by_origin": "Origin", "by_wording": "Wording"}


def heading(score: str, protocol: Mapping[str, Any]) -> str:
    is_fid = score == "frechet" and protocol["frechet"]["title"] == "FID"
    return "FID" if is_fid else COLUMNS[score][0]


def cell(scores: Mapping[str, Any], score: str, interval: bool = False) -> str:
    value, style = scores.get(score), COLUMNS[score][1]
    if value is None:
        return "-"
    low, high = scores["intervals"].get(score, (0, 0))
    shown = interval and score == "recall@1" and low < high
    return f"{value:{style}}" + f" ({low:{style}}-{high:{style}})" * shown


def headlines(protocol: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"{protocol['samples']:,} {protocol['split']} samples of {protocol['shards']}: "
        f"{protocol['benchmark'] or 'no named benchmark'}, fingerprint {protocol['fingerprint']}"
    )
    yield (
        f"Recall among {protocol['gallery']:,} distinct targets, by {protocol['embedding']}; "
        f"in brackets, the {protocol['interval']}"
    )
    if frechet := protocol["frechet"]:
        yield f"Fréchet distance to the {protocol['samples']:,} targets: {frechet['title']}"


def tables(report: Report) -> Iterator[Table]:
    """Yield a table of all samples, then one for each grouping that has more than one group."""
    methods = [*report["models"].items(), ("copy the source", report["copy"])]
    scores = [s for s in COLUMNS if any(found[s] is not None for _, found in methods)]
    headings = [heading(score, report["protocol"]) for score in scores]
    overall = [*methods, ("real images", report["real"])]
    yield Table(
        ["Method", *headings],
        [[name, *(cell(found, s, interval=True) for s in scores)] for name, found in overall],
    )
    for grouping, title in GROUPINGS.items():
        rows = [
            [
                "" if n else f"{group} ({copied['samples']:,})",
                name,
                *(cell(found.get(grouping, {}).get(group, {}), score) for score in scores),
            ]
            for group, copied in report["copy"].get(grouping, {}).items()
            for n, (name, found) in enumerate(methods)
        ]
        if len(rows) > len(methods):
            yield Table([title, "Method", *headings], rows, labels=2)


def summary(report: Report) -> Summary:
    lines = list(headlines(report["protocol"]))
    return Summary(list(report["models"]), lines, list(tables(report)))
