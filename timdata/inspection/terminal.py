"""Print a report."""

import json

import rich.table
from rich import box
from rich.console import Console

from timdata.inspection.report import Report, SampleReport
from timdata.inspection.tables import headlines, tables


def show(report: Report | SampleReport) -> None:
    if isinstance(report, SampleReport):
        values = report.model_dump(exclude={"meta"}) | report.meta
        for name, value in values.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            print(f"{name:<13} {_plain(text)}".rstrip())
        return
    for line in headlines(report):
        print(_plain(line))
    console = Console(markup=False, highlight=False, emoji=False)
    roomy = console.width >= 80  # else rich would crop columns to keep the widths below
    for table in tables(report):
        grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        grid.add_column(table.title, min_width=23 * roomy, overflow="fold")
        for column in table.columns:
            grid.add_column(column, justify="right", min_width=12 * roomy, overflow="fold")
        for label, cells in table.rows:
            grid.add_row(_plain(label), *cells)
        console.print("", grid)


def _plain(text: str) -> str:
    """Control characters in someone's data must not drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
