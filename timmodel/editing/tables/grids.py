"""The paper's tables, as variants of the `paper` preset."""

from typing import Any, NamedTuple

VARIANTS: dict[str, dict[str, Any]] = {
    "tim-gan": {},
    **{name: {"model.method": name} for name in ("dm-gan", "tirg-gan", "ta-gan", "geneva")},
    **{name: {"model.operator": name} for name in ("sharing", "softmax", "concat", "add", "tirg")},
    "no-mask": {"model.spatial_mask": False},
    "no-text-adaptive": {"model.text_adaptive": False},
}


class Grid(NamedTuple):
    title: str
    rows: dict[str, str]
    """Each row maps a variant to its label."""
    costs: bool = False
    """A table with costs also shows the operator's size."""


GRIDS = {
    "table1": Grid(
        "Table 1: methods",
        {
            "dm-gan": "DM-GAN",
            "tirg-gan": "TIRG-GAN",
            "ta-gan": "TA-GAN",
            "geneva": "GeNeVA",
            "tim-gan": "TIM-GAN",
        },
    ),
    "table2": Grid(
        "Table 2: where and how, apart or entangled",
        {
            "tim-gan": "Disentangled",
            "no-mask": "No mask",
            "no-text-adaptive": "No text-adaptive parameters",
        },
    ),
    "table3": Grid(
        "Table 3: sharing and routing",
        {"sharing": "Sharing", "tim-gan": "Routing", "softmax": "Softmax routing"},
        costs=True,
    ),
    "figure8": Grid(
        "Figure 8: the how function",
        {"concat": "Concatenation", "add": "Addition", "tirg": "TIRG", "tim-gan": "Routing"},
    ),
}
