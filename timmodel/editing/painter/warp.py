"""The warp that carries a moved object: a scale about a pivot, and a shift.

A pixel's error spoils a thin object's outline, and plain regression is too noisy for that. So the
model chooses among a few learnt moves, and the map's cells vote for the pivot. In a street, the
pivot that it learns is the vanishing point.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.layers import coordinates

MOVES = 8
UNIT = 1 / 8
"""Shifts and the offsets of votes have this unit. A scale's logarithm has twice this unit."""


class Warper(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.moves = nn.Parameter(F.pad(torch.linspace(-1.2, 1.2, MOVES)[:, None], (0, 2)))
        self.move_head = nn.Linear(channels, MOVES)
        self.vote_head = nn.Linear(channels, 8)  # four are read; tensor cores want 8
        for weight in (*self.move_head.parameters(), *self.vote_head.parameters()):
            nn.init.zeros_(weight)

    def forward(self, view: Tensor, condition: Tensor) -> Tensor:
        """Return the (B, 3) scale and shift that map a target position to its source position."""
        probabilities = self.move_head(condition).float().softmax(1)
        move = UNIT * (probabilities[..., None] * self.moves).sum(1)
        votes = self.vote_head(view.movedim(1, -1)).float().flatten(1, 2)
        places = coordinates(view).flatten(0, 1) + UNIT * votes[..., 2:4]
        pivot = (votes[..., :2].softmax(1) * places).sum(1)
        scale = (2 * move[:, :1]).exp()
        return torch.cat([scale, (1 - scale) * pivot + move[:, 1:]], 1)


def warp_loss(warp: Tensor, boxes: Tensor) -> Tensor:
    """Measure how far the warp carries the target box's corners from the source box's."""
    corners = torch.stack([boxes[..., :2] + side * boxes[..., 2:] / 2 for side in (-1, 1)], 2)
    carried = corners[:, 1] * warp[:, None, :1] + warp[:, None, 1:]
    moving = (carried - corners[:, 0]).abs().mean((1, 2))
    resting = ((warp[:, :1] - 1).abs() + warp[:, 1:].abs()).mean(1)
    return torch.where((boxes[..., 2] > 0).all(1), moving, resting / 4).mean()
