"""The box head: a heatmap picks a cell, from which the box's centre and size are regressed.

A box is centre x, centre y, width and height, where the image spans -1..1. Zeros are no box.
"""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from timmodel.layers import coordinates, fourier_features

OUTPUTS = 8
"""A box head has this many outputs a cell. Five are read; tensor cores want a multiple of 8."""
MEAN_SHIFT_STEPS, BANDWIDTH = 2, 0.5
"""Mean shift takes this many steps, with a kernel whose deviation is this many box sizes."""
SPREAD = 6
"""The heatmap's target is a Gaussian, this many times narrower than the box."""


class BoxPrediction(NamedTuple):
    heatmap: Tensor
    """These (..., h, w) logits say which cell holds the box's centre."""
    boxes: Tensor
    """Each cell predicts the box as if it held the centre, which makes (..., h, w, 4)."""

    @classmethod
    def read(cls, outputs: Tensor, log_size: Tensor | float) -> Self:
        """Decode a head's (..., h, w, OUTPUTS) outputs. A size of zero means `log_size`."""
        outputs = outputs.float()
        heatmap = 4 * outputs[..., 0]
        centre = coordinates(heatmap) + outputs[..., 1:3] * _cell(heatmap)
        size = (outputs[..., 3:5] + log_size).clamp(-12, 4).exp()  # most cells get no loss
        return cls(heatmap, torch.cat([centre, size], -1))

    def error(self, true: Tensor) -> Tensor:
        """Return the (...,) loss for each true box, which is zero where there is none."""
        centre, size = true[..., None, None, :2], true[..., None, None, 2:].clamp(min=1e-3)
        deviation = torch.maximum(size / SPREAD, _cell(self.heatmap) / 3)
        distance = ((coordinates(self.heatmap) - centre) / deviation).square().sum(-1)
        target = (-distance / 2).flatten(-2).softmax(-1)
        heatmap_error = F.kl_div(self.heatmap.flatten(-2).log_softmax(-1), target, reduction="none")
        offset_error = (self.boxes[..., :2] - centre).abs() / size.clamp(min=0.05)
        offset_error = offset_error + (self.boxes[..., 2:] / size).log().abs()
        error = heatmap_error + target * offset_error.mean(-1).flatten(-2)
        return error.sum(-1) * (true[..., 2] > 0) / 2


def mean_shift(logits: Tensor, boxes: Tensor) -> Tensor:
    """Average those of (..., K, 4) boxes that lie round the likeliest, by mean shift."""
    box = boxes.take_along_dim(logits.argmax(-1)[..., None, None], -2)[..., 0, :]
    for _ in range(MEAN_SHIFT_STEPS):
        box = (near(logits, boxes, box).softmax(-1)[..., None] * boxes).sum(-2)
    return box


def near(logits: Tensor, boxes: Tensor, box: Tensor) -> Tensor:
    """Lower the logits of (..., K, 4) boxes by their distance from a (..., 4) box."""
    offsets = (boxes[..., :2] - box[..., None, :2]) / (BANDWIDTH * box[..., None, 2:])
    return logits - offsets.square().sum(-1) / 2


def box_encoding(boxes: Tensor, like: Tensor) -> Tensor:
    """Encode cells' offsets from a box as (..., h, w, FOURIER_FEATURES), fading with distance."""
    box = boxes[..., None, None, :]
    offsets = (coordinates(like) - box[..., :2]) / box[..., 2:].clamp(min=0.05) / 2
    return fourier_features(offsets) * (-2 * offsets.square().sum(-1, keepdim=True)).exp()


def _cell(like: Tensor) -> Tensor:
    """Return the (2,) width and height of a cell."""
    return torch.stack([like.new_full((), 2 / n) for n in like.shape[:-3:-1]])
