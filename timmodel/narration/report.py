"""A narrator's scores in words and a table."""

from timmodel.scoring.layout import Summary, score_table
from timmodel.scoring.report import Report

STYLES = {
    "tag_accuracy": ".3f",
    "recall@1": ".1f",
    "recall@5": ".1f",
    "layout_iou": ".3f",
    "undrawn_share": ".3f",
    "frechet": ".1f",
    "inception_score": ".2f",
}


def summary(report: Report) -> Summary:
    protocol, rows = report["protocol"], [*report["models"].items(), *report["baselines"].items()]
    headline = "{narratives:,} narratives of {split}, {with_images:,} with their image"
    table = score_table(rows, STYLES, protocol | {"layout_iou": "Layout IoU"})
    return Summary(list(report["models"]), [headline.format(**protocol)], [table])
