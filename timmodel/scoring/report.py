"""Scores as JSON, and as the sentences and tables that the terminal and the page show."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shards.support.files import write_atomically
from shards.support.tables import Table, printable

FORMAT_VERSION = 1
Report = dict[str, Any]
"""A report holds its `protocol`, the scores of its `models` by name, and the first as `model`."""


@dataclass(frozen=True)
class Summary:
    names: list[str]
    headlines: list[str]
    tables: list[Table]

    def text(self) -> str:
        lines = "\n".join(map(printable, self.headlines))
        return "\n\n".join([lines, *(table.text() for table in self.tables)])


def new_report(protocol: Report, models: Report, **references: Any) -> Report:
    first = next(iter(models.values()))
    report = {"format_version": FORMAT_VERSION, "protocol": protocol, "model": first}
    return report | references | {"models": models}


def one_table(report: Report, headline: str, references: Report, styles: dict[str, str]) -> Summary:
    """Summarise the models and their references, with a column for each score that some row has."""
    rows = [*report["models"].items(), *references.items()]
    titles = report["protocol"] | {"layout_iou": "Layout IoU"}
    shown = [score for score in styles if any(score in row for _, row in rows)]
    headings = [titles.get(score, score.replace("_", " ").capitalize()) for score in shown]
    cells = [
        [name, *(format(row[s], styles[s]) if s in row else "-" for s in shown)]
        for name, row in rows
    ]
    return Summary(list(report["models"]), [headline], [Table(["Method", *headings], cells)])


def report_text(report: Report) -> str:
    return json.dumps(report, indent=1, default=str) + "\n"


def write_report(report: Report, path: Path) -> None:
    write_atomically(path, report_text(report))
