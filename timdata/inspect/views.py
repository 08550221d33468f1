"""Show a report in the terminal, or as one self-contained page with a gallery that filters."""

import json
from collections.abc import Sequence

import rich.table
from rich import box
from rich.console import Console

from shards.support.pages import filled
from shards.support.tables import printable
from timdata.inspect.gallery import Card
from timdata.inspect.report import SampleReport, ShardsReport
from timdata.inspect.tables import headlines, tables


def show(report: ShardsReport | SampleReport) -> None:
    if isinstance(report, SampleReport):
        values = report.model_dump(exclude={"meta"}) | report.meta
        for name, value in values.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            print(f"{name:<13} {printable(text)}".rstrip())
        return
    for line in headlines(report):
        print(printable(line))
    console = Console(markup=False, highlight=False, emoji=False)
    roomy = console.width >= 80  # else rich would crop columns to keep the widths below
    for table in tables(report):
        grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        grid.add_column(table.headings[0], min_width=23 * roomy, overflow="fold")
        for column in table.headings[1:]:
            grid.add_column(column, justify="right", min_width=12 * roomy, overflow="fold")
        for label, *cells in table.rows:
            grid.add_row(printable(label), *cells)
        console.print("", grid)


def page(title: str, cards: Sequence[Card], report: ShardsReport | None = None) -> str:
    filters = {
        "Operation": ("op", {card.meta.op for card in cards}),
        "Class": ("object", {card.meta.object for card in cards}),
        "Origin": ("origin", {card.meta.origin for card in cards}),
        "Split": ("split", {card.split for card in cards}),
    }
    return filled(
        "timdata.inspect",
        "page.html",
        title=title,
        cards=cards,
        filters={label: (key, sorted(names - {""})) for label, (key, names) in filters.items()},
        report=report,
        headlines=list(headlines(report)) if report else [],
        tables=list(tables(report)) if report else [],
        recipe=report and report.recipe and json.dumps(report.recipe, indent=2, ensure_ascii=False),
    )
