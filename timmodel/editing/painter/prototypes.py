"""A vocabulary of looks: the typical appearances of what a dataset's edits draw.

Words leave a pose open, and regression averages the poses into a blur. So the drawn things are
clustered before training, each kind apart. The model picks one cluster, whose mean is stamped in a
box. A patch has four channels: opacity, and colour times opacity. Boxes are as in `finding.py`.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.layers import centres

CHANNELS = 4
SIDE, MATCHED_SIDE = 32, 16
"""Of a look, and of the copy by which it is recognised."""
MARGIN = 1.125
"""A patch spans this many times its box."""
WHOLENESS_POWER = 8
"""How strongly a cluster prefers to start from a crop that lies inside the image."""
KINDS_APART = 1e4
"""The distance between things of different kinds, which is more than any between looks."""
OPACITY_WEIGHT = 0.4
"""Against a channel of colour, since masks are noisier."""
PROJECTED, CLUSTERING_ROUNDS = 64, 4


class Crops(NamedTuple):
    patches: Tensor
    """(..., CHANNELS, side, side)."""
    inside: Tensor
    """(..., 1, side, side): 0 where the box juts out of the image."""
    sizes: Tensor
    """(..., 2): the logarithms of the box's width and height."""


def crop(layer: Tensor, boxes: Tensor, side: int) -> Crops:
    """From (B, CHANNELS, H, W) and (B, N, 4)."""
    columns, rows = (
        _resampling(*_axis(boxes, axis, side), *_pixels(layer.shape[-1 - axis], boxes))
        for axis in (0, 1)
    )
    narrowed = torch.einsum("bchw,bnxw->bnchx", layer, columns)
    inside = rows.sum(-1)[..., None, :, None] * columns.sum(-1)[..., None, None, :]
    return Crops(rows[:, :, None] @ narrowed, inside, boxes[..., 2:].clamp(min=1e-3).log())


def _axis(boxes: Tensor, axis: int, side: int) -> tuple[Tensor, Tensor]:
    """Where a patch's columns or rows lie in the image, and how far apart."""
    half = boxes[..., 2 + axis, None] * MARGIN / 2
    return boxes[..., axis, None] + half * centres(side, boxes.device), 2 * half / side


def _pixels(count: int, like: Tensor) -> tuple[Tensor, Tensor]:
    return centres(count, like.device), like.new_full((1,), 2 / count)


def _resampling(new: Tensor, new_step: Tensor, old: Tensor, old_step: Tensor) -> Tensor:
    """(..., new, old): an antialiased linear filter, which gives zero beyond the old positions."""
    distance = (new[..., None] - old[..., None, :]).abs()
    weights = F.relu(1 - distance / torch.maximum(new_step, old_step)[..., None])
    covered = (new - old.mean(-1, keepdim=True)).abs() < old_step * old.shape[-1] / 2
    return weights * (covered / (weights.sum(-1) + 1e-6))[..., None]


def _described(crops: Crops) -> tuple[Tensor, Tensor]:
    """The vectors that are compared, which end with the aspect ratio, and their parts' weights."""
    patches, inside = (
        F.adaptive_avg_pool2d(x.flatten(0, -4).float(), MATCHED_SIDE) for x in crops[:2]
    )
    patches = torch.cat([OPACITY_WEIGHT * patches[:, :1], patches[:, 1:]], 1)
    aspect = crops.sizes.diff().view(-1, 1)
    weights = inside.expand_as(patches).flatten(1) / MATCHED_SIDE**2
    return torch.cat([patches.flatten(1), aspect], 1), F.pad(weights, (0, 1), value=1)


class Prototypes(nn.Module):
    patches: Tensor
    sizes: Tensor
    vectors: Tensor
    kinds: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("patches", torch.zeros(count, CHANNELS * SIDE**2))
        self.register_buffer("sizes", torch.full((count, 2), -2.0))
        self.register_buffer("vectors", torch.zeros(count, CHANNELS * MATCHED_SIDE**2 + 1))
        self.register_buffer("kinds", torch.zeros(count, dtype=torch.long))

    def __len__(self) -> int:
        return len(self.patches)

    def nearest(self, crops: Crops, kinds: Tensor) -> Tensor:
        """The look of each crop, judged by the part that is inside the image."""
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            return self._nearest(*_described(crops), kinds).view_as(kinds)

    def of_likeliest_kind(self, logits: Tensor) -> Tensor:
        """The others' logits are ruled out. A kind with many looks would lose to one with few."""
        alike = self.kinds[:, None] == self.kinds
        best = (logits.softmax(-1) @ alike.to(logits.dtype)).argmax(-1)
        return logits.masked_fill(~alike[best], -math.inf)

    def stamp(self, prototypes: Tensor, boxes: Tensor, height: int, width: int) -> Tensor:
        """(B, CHANNELS, H, W): the (B, N) looks in their boxes, later ones over earlier."""
        columns, rows = (
            _resampling(*_pixels(count, boxes), *_axis(boxes, axis, SIDE))
            for axis, count in enumerate((width, height))
        )
        patches = self.patches[prototypes].unflatten(-1, (CHANNELS, SIDE, SIDE))
        tall = (rows[:, :, None] @ patches).flatten(2, 3)
        below, *layers = (tall @ columns.mT).unflatten(2, (CHANNELS, height)).unbind(1)
        for layer in layers:
            below = layer + (1 - layer[:, :1]) * below
        return below

    def learn(self, crops: Crops, kinds: Tensor) -> None:
        """Cluster M crops, of side SIDE. With too few of them, looks repeat.

        A crop counts by the length of its box, or blurred specks would take most of the looks.
        """
        vectors, weights = _described(crops)
        lengths = crops.sizes.mean(1).exp()
        fitness = lengths * crops.inside.flatten(1).mean(1) ** WHOLENESS_POWER + 1e-9
        seeds = _spread_out(vectors * weights.sqrt(), kinds, fitness, len(self))
        self.kinds.copy_(kinds[seeds])
        self.vectors.copy_(vectors[seeds])
        for _ in range(CLUSTERING_ROUNDS):
            prototypes = self._nearest(vectors, weights, kinds)
            self.vectors.copy_(_means(vectors, weights * lengths[:, None], prototypes, seeds))
        weights = (crops.inside * lengths.view(-1, 1, 1, 1)).flatten(2)
        self.patches.copy_(_means(crops.patches.flatten(2), weights, prototypes, seeds).flatten(1))
        self.sizes.copy_(_means(crops.sizes, lengths[:, None], prototypes, seeds))

    def _nearest(self, vectors: Tensor, weights: Tensor, kinds: Tensor) -> Tensor:
        distances = weights @ self.vectors.square().T - 2 * (weights * vectors) @ self.vectors.T
        return (distances + KINDS_APART * (kinds.view(-1, 1) != self.kinds)).argmin(1)


def _spread_out(vectors: Tensor, kinds: Tensor, weights: Tensor, count: int) -> Tensor:
    """The numbers of `count` vectors, drawn as by k-means++ on a random projection."""
    axes = torch.randn(vectors.shape[1], PROJECTED, device=vectors.device) / PROJECTED**0.5
    points, gaps, seeds = vectors @ axes, torch.full_like(weights, KINDS_APART), []
    for _ in range(count):
        seeds.append(seed := torch.multinomial(weights * (gaps + 1e-6), 1))
        distances = (points - points[seed]).square().sum(1)
        gaps = gaps.minimum(distances + KINDS_APART * (kinds != kinds[seed]))
    return torch.cat(seeds)


def _means(values: Tensor, weights: Tensor, prototypes: Tensor, seeds: Tensor) -> Tensor:
    """Each look's weighted mean. Where its members say nothing, its seed stands."""
    totals, shares = (
        (1e-9 * x[seeds]).index_add_(0, prototypes, weights * x)
        for x in (values, torch.ones_like(weights))
    )
    return totals / shares
