"""Find a box in a feature map: first its cell, then its place and size from there.

A box is centre x, centre y, width and height, where the image spans -1..1. Zeros are no box.
"""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from timmodel.layers import coordinates, fourier_features

FIELDS = 8
"""What a head gives for each cell. Five are read; tensor cores want a multiple of 8."""
SHIFTS, REACH = 2, 0.5
"""Rounds of mean shift, and its kernel's deviation in sizes of the box."""
SPREAD = 6
"""The target for `heat` is a Gaussian, this many times narrower than the box."""


class BoxPrediction(NamedTuple):
    heatmap: Tensor
    """(..., h, w): logits of the cell that holds the box's centre."""
    boxes: Tensor
    """(..., h, w, 4): the box, if it is in that cell."""

    @classmethod
    def read(cls, fields: Tensor, usual_size: Tensor | float) -> Self:
        """From (..., h, w, FIELDS), and the logarithm of the size that a field of zero means."""
        fields = fields.float()
        heatmap = 4 * fields[..., 0]
        centre = coordinates(heatmap) + fields[..., 1:3] * _cell(heatmap)
        size = (fields[..., 3:5] + usual_size).clamp(-12, 4).exp()  # most cells are never taught
        return cls(heatmap, torch.cat([centre, size], -1))

    def error(self, true: Tensor) -> Tensor:
        """(...,): the loss for each true box, and zero where there is none."""
        centre, size = true[..., None, None, :2], true[..., None, None, 2:].clamp(min=1e-3)
        deviation = torch.maximum(size / SPREAD, _cell(self.heatmap) / 3)
        distance = ((coordinates(self.heatmap) - centre) / deviation).square().sum(-1)
        wanted = (-distance / 2).flatten(-2).softmax(-1)
        find = F.kl_div(self.heatmap.flatten(-2).log_softmax(-1), wanted, reduction="none")
        off = (self.boxes[..., :2] - centre).abs() / size.clamp(min=0.05)
        off = off + (self.boxes[..., 2:] / size).log().abs()
        return (find + wanted * off.mean(-1).flatten(-2)).sum(-1) * (true[..., 2] > 0) / 2


def mean_shift(logits: Tensor, boxes: Tensor) -> Tensor:
    """Of (..., K, 4) boxes, the mean of those round the likeliest, by mean shift."""
    box = boxes.take_along_dim(logits.argmax(-1)[..., None, None], -2)[..., 0, :]
    for _ in range(SHIFTS):
        box = (near(logits, boxes, box).softmax(-1)[..., None] * boxes).sum(-2)
    return box


def near(logits: Tensor, boxes: Tensor, box: Tensor) -> Tensor:
    """The logits of (..., K, 4) boxes, lowered by their distance from a (..., 4) box."""
    offsets = (boxes[..., :2] - box[..., None, :2]) / (REACH * box[..., None, 2:])
    return logits - offsets.square().sum(-1) / 2


def marks(boxes: Tensor, like: Tensor) -> Tensor:
    """(..., h, w, WAVES): the place of each cell of `like` about a box, fading with distance."""
    box = boxes[..., None, None, :]
    offsets = (coordinates(like) - box[..., :2]) / box[..., 2:].clamp(min=0.05) / 2
    return fourier_features(offsets) * (-2 * offsets.square().sum(-1, keepdim=True)).exp()


def _cell(like: Tensor) -> Tensor:
    """(2,): a cell's width and height."""
    return torch.stack([like.new_full((), 2 / n) for n in like.shape[:-3:-1]])
