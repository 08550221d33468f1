"""A renderer's scores in words and a table."""

from timmodel.scoring.layout import Summary, score_table
from timmodel.scoring.report import Report

REFERENCES = {"mean_colours": "mean colour of each class", "real": "real training photos"}
STYLES = {"frechet": ".2f", "inception_score": ".2f"}


def summary(report: Report) -> Summary:
    protocol = report["protocol"]
    headline = "{samples:,} photos of {split}, at {}x{}".format(*protocol["size"], **protocol)
    references = [(title, report[name]) for name, title in REFERENCES.items() if name in report]
    table = score_table([*report["models"].items(), *references], STYLES, protocol)
    return Summary(list(report["models"]), [headline], [table])
