"""A renderer's scores, as text and as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader

from shards.images import resize
from shards.pairs import Pair
from shards.pictures import data_uri
from timmodel.rendering.renderer import Renderer

REFERENCES = {"mean_colours": "mean colour of each class", "real": "real training photos"}

Report = dict[str, Any]


def headline(report: Report) -> str:
    protocol = report["protocol"]
    return "{samples:,} photos of {split}, at {}x{}".format(*protocol["size"], **protocol)


def rows(report: Report) -> list[list[str]]:
    """The heading, then each renderer and reference."""
    shown = [name for name in ("frechet", "inception_score") if name in report["model"]]
    references = [(title, report[name]) for name, title in REFERENCES.items() if name in report]
    return [["", *(report["protocol"][name] for name in shown)]] + [
        [title, *(f"{scores[name]:.2f}" for name in shown if name in scores)]
        for title, scores in [*report["models"].items(), *references]
    ]


def report_text(report: Report) -> str:
    table = rows(report)
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = [
        "  ".join([title.ljust(first), *map(str.rjust, cells, widths)]) for title, *cells in table
    ]
    return "\n".join([headline(report), *lines])


def page(report: Report, pairs: Sequence[Pair], renderers: Mapping[str, Renderer]) -> str:
    space, size = next(iter(renderers.values())).label_space, tuple(report["protocol"]["size"])
    samples = [
        [
            ("labels", data_uri(pair.labels, space)),
            *((name, data_uri(r.draw([pair.labels])[0])) for name, r in renderers.items()),
            ("photo", data_uri(resize(pair.photo, size))),
        ]
        for pair in pairs
    ]
    loader = ChoiceLoader([PackageLoader("timmodel.rendering"), PackageLoader("timmodel.scoring")])
    template = Environment(loader=loader, autoescape=True).get_template("realism.html")
    return template.render(headline=headline(report), rows=rows(report), samples=samples)
