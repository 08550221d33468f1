"""One self-contained HTML page: tables, plots and a gallery that filters."""

import json
from collections.abc import Sequence

from shards.pages import filled
from timdata.inspection.gallery import Card
from timdata.inspection.report import Report
from timdata.inspection.tables import headlines, tables


def page(title: str, cards: Sequence[Card], report: Report | None = None) -> str:
    filters = {
        "Operation": ("op", {card.meta.op for card in cards}),
        "Class": ("object", {card.meta.object for card in cards}),
        "Origin": ("origin", {card.meta.origin for card in cards}),
        "Split": ("split", {card.split for card in cards}),
    }
    return filled(
        "timdata.inspection",
        "page.html",
        title=title,
        cards=cards,
        filters={label: (key, sorted(names - {""})) for label, (key, names) in filters.items()},
        report=report,
        headlines=list(headlines(report)) if report else [],
        tables=list(tables(report)) if report else [],
        recipe=report and report.recipe and json.dumps(report.recipe, indent=2, ensure_ascii=False),
    )
