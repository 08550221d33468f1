"""Pick the one object that an instruction names, or none.

Left to itself, a painter that is torn between two cars edits half of each.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.editing.painter.boxes import OUTPUTS, BoxPrediction, box_encoding, mean_shift, near
from timmodel.layers import FOURIER_FEATURES

USUAL_LOG_SIZE = -2.0
CORE, MIN_SIZE = 1 / 3, 0.02
"""In training, the choice is steered to this central share of the true box, or of this size."""


class Grounded(NamedTuple):
    context: Tensor
    """The attended features are pooled at the object to (B, C)."""
    appearance: Tensor
    """The encoder's features are pooled there to (B, C) too."""
    pointer: Tensor
    """This (B, C, h, w) encoding of the box points the object out, and is zero if there is none."""
    error: Tensor | None
    """In training, each sample has a loss, which makes (B,)."""


class Grounding(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.head = nn.Linear(channels, OUTPUTS)
        self.presence_head = nn.Linear(2 * channels, 1)
        self.mark = nn.Linear(FOURIER_FEATURES, channels, bias=False)

    def forward(self, view: Tensor, features: Tensor, true: Tensor | None) -> Grounded:
        """A (B, 4) `true` box only settles the choice. The model's own inexact box is encoded."""
        predicted = BoxPrediction.read(self.head(view.movedim(1, -1)), USUAL_LOG_SIZE)
        heatmap, boxes = predicted.heatmap.flatten(1), predicted.boxes.flatten(1, 2).detach()
        evidence = torch.cat([_pooled(view, heatmap), view.mean((2, 3))], 1)
        presence = 2 * self.presence_head(evidence)[:, 0].float()
        present, choice, error = presence > 0, heatmap.detach(), None
        if true is not None:
            present = true[:, 2] > 0
            core = torch.cat([true[:, :2], CORE * true[:, 2:].clamp(min=MIN_SIZE)], 1)
            choice = torch.where(present[:, None], near(choice, boxes, core), choice)
            error = predicted.error(true) + F.binary_cross_entropy_with_logits(
                presence, present.float(), reduction="none"
            )
        box = mean_shift(choice, boxes)
        heatmap = near(heatmap, boxes, box)
        pointer = self.mark((box_encoding(box, view) * present[:, None, None, None]).to(view.dtype))
        return Grounded(
            _pooled(view, heatmap), _pooled(features, heatmap), pointer.movedim(-1, 1), error
        )


def _pooled(features: Tensor, logits: Tensor) -> Tensor:
    weights = logits.softmax(1)[:, None].to(features.dtype)
    return (weights @ features.movedim(1, -1).flatten(1, 2))[:, 0]
