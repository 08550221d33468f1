"""The geometry of an edit, settled before anything is drawn.

A moved label keeps its outline if it is copied through a warp. What must be drawn anew (an added
object, and any changed one in an RGB picture) is one object, not an average of several, if it is
drawn in one chosen box. Both are learnt from the boxes in a sample's JSON, and idle without them.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.nets.layers import coordinates, painter_block

BOX_PLANES = 16
SPREAD = 6
"""The target for `heat` is a Gaussian, this many times narrower than the object's box."""
WARP_WEIGHT = 10
SAMPLING_TEMPERATURE = 0.7


class Placement(NamedTuple):
    """Boxes are centre x, centre y, width and height."""

    heat: Tensor
    """(B, h, w) logits: the cell of the object that is named, or is to be added."""
    boxes: Tensor
    """(B, h, w, 4): its box, if it is in that cell."""
    draws: Tensor
    """(B,) logit: whether the edit draws an object anew."""
    warp: Tensor
    """(B, 3): scale and shift, from a position in the target to its position in the source."""
    box: Tensor
    """(B, 4): the box to draw in, with no width if there is none. In training, the true one."""

    def grid(self, like: Tensor) -> Tensor:
        """(B, h, w, 2): where in the source each cell of `like` comes from."""
        warp = self.warp.detach()[:, None, None]
        return coordinates(like) * warp[..., :1] + warp[..., 1:]

    def warped(self, features: Tensor) -> Tensor:
        moved = F.grid_sample(features.float(), self.grid(features), align_corners=False)
        return moved.to(features.dtype, memory_format=torch.channels_last)

    def planes(self, like: Tensor) -> Tensor:
        """(B, BOX_PLANES, h, w): each cell's place in the box, fading to zero outside it."""
        box = self.box[:, None, None]
        offset, half = coordinates(like) - box[..., :2], box[..., 2:].clamp(min=1e-3) / 2
        to_low, to_high = ((half + side * offset) / _cell(like) for side in (1, -1))
        near = (torch.minimum(to_low, to_high) + 2).clamp(0, 1).prod(-1, keepdim=True)
        across = (offset / half).clamp(-1.5, 1.5)
        angles = torch.cat([across, 2 * across], -1) * math.pi
        size = half.sqrt().expand_as(across)
        planes = torch.cat(
            [to_low.tanh(), to_high.tanh(), across, size, angles.sin(), angles.cos()], -1
        )
        return (planes * near * (box[..., 2:3] > 0)).to(like.dtype).movedim(-1, 1)

    def loss(self, boxes: Tensor) -> Tensor:
        """`boxes` is (B, 2, 4): the object in the source and in the target, zeros if absent."""
        before, after = boxes.unbind(1)
        draws = self.box[:, 2] > 0
        named = torch.where(draws[:, None], after, before)[:, None, None]
        centre, size = named[..., :2], named[..., 2:].clamp(min=1e-3)
        deviation = torch.maximum(size / SPREAD, _cell(self.heat) / 3)
        distance = ((coordinates(self.heat) - centre) / deviation).square().sum(-1)
        wanted = (-distance / 2).flatten(1).softmax(1)
        find = F.kl_div(self.heat.flatten(1).log_softmax(1), wanted, reduction="none").sum(1)
        error = (self.boxes[..., :2] - centre).abs() / size.clamp(min=0.05)
        error = error + (self.boxes[..., 2:] / size).log().abs()
        fit = (wanted * error.mean(-1).flatten(1)).sum(1)
        found = ((find + fit) * (named[:, 0, 0, 2] > 0)).mean() / 2
        decided = F.binary_cross_entropy_with_logits(self.draws, draws.float())
        return found + decided + WARP_WEIGHT * self._drift(boxes)

    def _drift(self, boxes: Tensor) -> Tensor:
        """How far the warp carries the target box's corners from the source box's."""
        corners = torch.stack([boxes[..., :2] + side * boxes[..., 2:] / 2 for side in (-1, 1)], 2)
        carried = corners[:, 1] * self.warp[:, None, :1] + self.warp[:, None, 1:]
        moving = (carried - corners[:, 0]).abs().mean((1, 2))
        resting = ((self.warp[:, :1] - 1).abs() + self.warp[:, 1:].abs()).mean(1)
        return torch.where((boxes[..., 2] > 0).all(1), moving, resting / 4).mean()


def _cell(like: Tensor) -> Tensor:
    """(2,): a cell's width and height."""
    return torch.stack([like.new_full((), 2 / n, dtype=torch.float32) for n in like.shape[:-3:-1]])


class Placer(nn.Module):
    def __init__(self, channels: int, text_width: int, labels: bool) -> None:
        super().__init__()
        self.copies_moves = labels
        self.head = nn.Conv2d(channels, 8, 1)
        self.whole = nn.Sequential(nn.Linear(2 * channels + text_width, channels), nn.ReLU())
        self.whole_head = nn.Linear(channels, 4)
        self.merge = nn.Conv2d(channels + BOX_PLANES, channels, 1)
        self.block = painter_block(channels)
        nn.init.zeros_(self.whole_head.weight)
        nn.init.zeros_(self.whole_head.bias)

    def forward(
        self, view: Tensor, text: Tensor, boxes: Tensor | None, noise: Tensor | None
    ) -> tuple[Tensor, Placement]:
        """The view with the geometry drawn in, and that geometry.

        In training the true `boxes` say where to draw. After it, Gumbel `noise` varies the choice.
        """
        cells = self.head(view).float().movedim(1, -1)
        heat, size = cells[..., 0] * 4, (cells[..., 3:5] - 2).exp()
        proposed = torch.cat([coordinates(view) + cells[..., 1:3] * _cell(view), size], -1)
        attention = heat.flatten(1).softmax(1)[:, None].to(view.dtype)
        summary = torch.cat(
            [(attention @ view.movedim(1, -1).flatten(1, 2))[:, 0], view.mean((2, 3)), text], 1
        )
        whole = self.whole_head(self.whole(summary)).float()
        draws, warp = whole[:, 0], torch.cat([(whole[:, 1:2] / 8).exp(), whole[:, 2:] / 16], 1)
        if boxes is not None:
            box = boxes[:, 1] * (boxes[:, 0, 2:3] == 0) if self.copies_moves else boxes[:, 1]
        else:
            scores = heat.flatten(1)
            if noise is not None:
                scores = scores + SAMPLING_TEMPERATURE * noise[:, : scores.shape[1]]
            best = scores.argmax(1)[:, None, None].expand(-1, 1, 4)
            box = proposed.flatten(1, 2).gather(1, best)[:, 0] * (draws[:, None] > 0)
        placement = Placement(heat, proposed, draws, warp, box)
        geometry = torch.cat([placement.warped(view), placement.planes(view)], 1)
        return self.block(view + self.merge(geometry)), placement
