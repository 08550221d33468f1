"""One self-contained HTML page of scores and figures."""

from collections.abc import Mapping

from jinja2 import Environment, PackageLoader

from timmodel.scoring.figures import Figures
from timmodel.scoring.layout import headlines, tables
from timmodel.scoring.report import Report


def page(report: Report, figures: Mapping[str, Figures]) -> str:
    template = Environment(loader=PackageLoader("timmodel.scoring"), autoescape=True)
    return template.get_template("scores.html").render(
        names=list(report["models"]),
        headlines=headlines(report["protocol"]),
        tables=tables(report),
        figures=figures,
    )
