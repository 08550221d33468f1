"""Prototypes: the typical appearances of the objects that a dataset's edits draw.

Words leave a pose open, and regression averages the poses into a blur. So the drawn objects are
clustered before training, each kind apart. The model picks one cluster, whose mean is pasted in a
box. A patch has four channels: opacity, and colour times opacity. Boxes are as in `boxes.py`.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.layers import centres

CHANNELS = 4
SIDE, MATCHED_SIDE = 32, 16
"""A prototype is stored at the first side, and matched at the second."""
MARGIN = 1.125
"""A patch spans this many times its box."""
WHOLENESS_POWER = 8
"""This exponent sets how strongly seeding prefers a crop that lies inside the image."""
KINDS_APART = 1e4
"""Objects of different kinds are this far apart, which is more than any two appearances are."""
OPACITY_WEIGHT = 0.4
"""Opacity counts this much against a channel of colour, since masks are noisier."""
PROJECTED, CLUSTERING_ROUNDS = 64, 4


class Crops(NamedTuple):
    patches: Tensor
    """The cropped patches are (..., CHANNELS, side, side)."""
    inside: Tensor
    """This (..., 1, side, side) mask is 0 where the box juts out of the image."""
    sizes: Tensor
    """The logarithms of the box's width and height are (..., 2)."""


def crop(layer: Tensor, boxes: Tensor, side: int) -> Crops:
    """Crop (B, N, 4) boxes out of a (B, CHANNELS, H, W) layer."""
    columns, rows = (
        _resampling(*_axis(boxes, axis, side), *_pixels(layer.shape[-1 - axis], boxes))
        for axis in (0, 1)
    )
    narrowed = torch.einsum("bchw,bnxw->bnchx", layer, columns)
    inside = rows.sum(-1)[..., None, :, None] * columns.sum(-1)[..., None, None, :]
    return Crops(rows[:, :, None] @ narrowed, inside, boxes[..., 2:].clamp(min=1e-3).log())


def _axis(boxes: Tensor, axis: int, side: int) -> tuple[Tensor, Tensor]:
    """Return where a patch's columns or rows lie in the image, and their spacing."""
    half = boxes[..., 2 + axis, None] * MARGIN / 2
    return boxes[..., axis, None] + half * centres(side, boxes.device), 2 * half / side


def _pixels(count: int, like: Tensor) -> tuple[Tensor, Tensor]:
    return centres(count, like.device), like.new_full((1,), 2 / count)


def _resampling(new: Tensor, new_step: Tensor, old: Tensor, old_step: Tensor) -> Tensor:
    """Return a (..., new, old) antialiased linear filter that is zero beyond the old positions."""
    distance = (new[..., None] - old[..., None, :]).abs()
    weights = F.relu(1 - distance / torch.maximum(new_step, old_step)[..., None])
    covered = (new - old.mean(-1, keepdim=True)).abs() < old_step * old.shape[-1] / 2
    return weights * (covered / (weights.sum(-1) + 1e-6))[..., None]


def _descriptors(crops: Crops) -> tuple[Tensor, Tensor]:
    """Return the vectors to compare, which end with the aspect ratio, and per-entry weights."""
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

    def nearest(self, crops: Crops, kinds: Tensor) -> Tensor:
        """Return each crop's nearest prototype, judged by the part that is inside the image."""
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            return self._nearest(*_descriptors(crops), kinds).view_as(kinds)

    def of_likeliest_kind(self, logits: Tensor) -> Tensor:
        """Keep only the likeliest kind, or one of many prototypes would lose to one of few."""
        alike = self.kinds[:, None] == self.kinds
        best = (logits.softmax(-1) @ alike.to(logits.dtype)).argmax(-1)
        return logits.masked_fill(~alike[best], -math.inf)

    def paste(self, prototypes: Tensor, boxes: Tensor, height: int, width: int) -> Tensor:
        """Paste (B, N) prototypes in their boxes, later over earlier, as (B, CHANNELS, H, W)."""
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
        """Cluster M crops, of side SIDE. With too few of them, prototypes repeat.

        A crop is weighted by its box's length, or blurred specks would take most prototypes.
        """
        vectors, weights = _descriptors(crops)
        lengths = crops.sizes.mean(1).exp()
        fitness = lengths * crops.inside.flatten(1).mean(1) ** WHOLENESS_POWER + 1e-9
        seeds = _kmeans_seeds(vectors * weights.sqrt(), kinds, fitness, len(self.kinds))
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


def _kmeans_seeds(vectors: Tensor, kinds: Tensor, weights: Tensor, count: int) -> Tensor:
    """Return the indices of `count` vectors, drawn as by k-means++ on a random projection."""
    axes = torch.randn(vectors.shape[1], PROJECTED, device=vectors.device) / PROJECTED**0.5
    points, gaps, seeds = vectors @ axes, torch.full_like(weights, KINDS_APART), []
    for _ in range(count):
        seeds.append(seed := torch.multinomial(weights * (gaps + 1e-6), 1))
        distances = (points - points[seed]).square().sum(1)
        gaps = gaps.minimum(distances + KINDS_APART * (kinds != kinds[seed]))
    return torch.cat(seeds)


def _means(values: Tensor, weights: Tensor, prototypes: Tensor, seeds: Tensor) -> Tensor:
    """Return each cluster's weighted mean. Where its members have no weight, its seed stands."""
    totals, shares = (
        (1e-9 * x[seeds]).index_add_(0, prototypes, weights * x)
        for x in (values, torch.ones_like(weights))
    )
    return totals / shares
