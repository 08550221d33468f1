"""Pick the one object that an instruction names, or none.

Left to itself, a painter that is torn between two cars edits half of each.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.nets.finding import FIELDS, Found, marks, near, settled
from timmodel.nets.layers import WAVES

USUAL_LOG_SIZE = -2.0
CORE, MIN_SIZE = 1 / 3, 0.02
"""In training, the search is led to this middle part of the true box."""


class Named(NamedTuple):
    role: Tensor
    """(B, C): the view at the object."""
    form: Tensor
    """(B, C): the image's features there."""
    marks: Tensor
    """(B, C, h, w): points the object out, and is zero if there is none."""
    error: Tensor | None
    """(B,)."""


class Namer(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.head = nn.Linear(channels, FIELDS)
        self.presence_head = nn.Linear(2 * channels, 1)
        self.mark = nn.Linear(WAVES, channels, bias=False)

    def forward(self, view: Tensor, features: Tensor, true: Tensor | None) -> Named:
        """A (B, 4) `true` box only settles the choice. Marks keep the model's own inexact box."""
        found = Found.read(self.head(view.movedim(1, -1)), USUAL_LOG_SIZE)
        heat, boxes = found.heat.flatten(1), found.boxes.flatten(1, 2).detach()
        evidence = torch.cat([_pooled(view, heat), view.mean((2, 3))], 1)
        presence = 2 * self.presence_head(evidence)[:, 0].float()
        there, choice, error = presence > 0, heat.detach(), None
        if true is not None:
            there = true[:, 2] > 0
            core = torch.cat([true[:, :2], CORE * true[:, 2:].clamp(min=MIN_SIZE)], 1)
            choice = torch.where(there[:, None], near(choice, boxes, core), choice)
            error = found.error(true) + F.binary_cross_entropy_with_logits(
                presence, there.float(), reduction="none"
            )
        box = settled(choice, boxes)
        heat = near(heat, boxes, box)
        pointer = self.mark((marks(box, view) * there[:, None, None, None]).to(view.dtype))
        return Named(_pooled(view, heat), _pooled(features, heat), pointer.movedim(-1, 1), error)


def _pooled(features: Tensor, logits: Tensor) -> Tensor:
    weights = logits.softmax(1)[:, None].to(features.dtype)
    return (weights @ features.movedim(1, -1).flatten(1, 2))[:, 0]
