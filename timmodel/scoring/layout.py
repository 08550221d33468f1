"""A report as sentences and tables, for the terminal, Markdown and the page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from timmodel.scoring.report import Report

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


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]
    labels: int = 1
    """The leading columns that hold names; the others hold numbers."""

    def text(self) -> str:
        lines = self._aligned([[printable(x) for x in row] for row in (self.headings, *self.rows)])
        lines.insert(1, ["-" * len(heading) for heading in lines[0]])
        return "\n".join("  ".join(line).rstrip() for line in lines)

    def markdown(self) -> str:
        lines = self._aligned([[escaped(x) for x in row] for row in (self.headings, *self.rows)])
        marks = [":"[: n >= self.labels] for n in range(len(self.headings))]
        lines.insert(1, [mark.rjust(len(x), "-") for mark, x in zip(marks, lines[0], strict=True)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def _aligned(self, rows: Sequence[Sequence[str]]) -> list[list[str]]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [
            [(x.ljust if n < self.labels else x.rjust)(widths[n]) for n, x in enumerate(row)]
            for row in rows
        ]


@dataclass(frozen=True)
class Summary:
    """A report of any task, ready for the terminal or the page."""

    names: list[str]
    headlines: list[str]
    tables: list[Table]

    def text(self) -> str:
        lines = "\n".join(map(printable, self.headlines))
        return "\n\n".join([lines, *(table.text() for table in self.tables)])


def score_table(
    rows: Sequence[tuple[str, Mapping[str, Any]]],
    styles: Mapping[str, str],
    titles: Mapping[str, Any],
) -> Table:
    """A column for each score in `styles` that some row has."""
    shown = [score for score in styles if any(score in row for _, row in rows)]
    headings = [titles.get(score, score.replace("_", " ").capitalize()) for score in shown]
    cells = [
        [name, *(format(row[s], styles[s]) if s in row else "-" for s in shown)]
        for name, row in rows
    ]
    return Table(["Method", *headings], cells)


def printable(text: str) -> str:
    """Control characters in a name or an instruction must not drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def escaped(text: str) -> str:
    return re.sub(r"[\\|*_`<\[]", r"\\\g<0>", printable(text))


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
    """All samples, then each grouping that has more than one group."""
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
    return Summary(
        list(report["models"]), list(headlines(report["protocol"])), list(tables(report))
    )
