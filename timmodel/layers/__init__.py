"""Small layers that several networks use."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EPSILON = 1e-5
STRIDE = 8
"""A cell of the coarsest features spans this many pixels along each side."""
OCTAVES = 4
FOURIER_FEATURES = 4 * OCTAVES


def conv3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def mlp(*widths: int) -> nn.Sequential:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def per_channel(vector: Tensor) -> Tensor:
    """Reshape a (B, C) vector to broadcast over a feature map."""
    return vector[:, :, None, None]


def standardise(x: Tensor, over: tuple[int, ...] = (2, 3)) -> Tensor:
    """Give zero mean and unit variance, keeping channels last as `F.instance_norm` does not."""
    centred = x - x.mean(over, keepdim=True)
    variance = (centred * centred).mean(over, keepdim=True)
    return centred * (variance.float() + EPSILON).rsqrt().to(x.dtype)


def layer_norm(x: Tensor) -> Tensor:
    """Normalise the last dimension. Autocast would widen it, and all that follows, to float32."""
    with torch.autocast("cuda", enabled=False):
        return F.layer_norm(x, x.shape[-1:])


def centres(count: int, device: torch.device) -> Tensor:
    """Return the positions of `count` pixel centres, in -1..1."""
    return (2 * torch.arange(count, device=device) + 1) / count - 1


def coordinates(like: Tensor) -> Tensor:
    """Return the (h, w, 2) x and y of each cell of a feature map."""
    rows, columns = (centres(count, like.device) for count in like.shape[-2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)


def fourier_features(positions: Tensor) -> Tensor:
    """Return sines and cosines along the last dimension, FOURIER_FEATURES for each (x, y) pair."""
    speeds = math.pi / 2 * 2 ** torch.arange(OCTAVES, device=positions.device)
    angles = (positions[..., None] * speeds).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], -1)


class InstanceNorm(nn.Identity):
    """This norm has no weights, and ignores the channel count that other norms are given."""

    def forward(self, x: Tensor) -> Tensor:
        return standardise(x)


class ChannelNorm(nn.Module):
    """Normalise each cell alone, so that an edit in one place leaves the others as they are."""

    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x.movedim(1, -1)).movedim(-1, 1)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def paper_block(channels: int, norm: Callable[[int], nn.Module] = InstanceNorm) -> Residual:
    return Residual(
        conv3(channels, channels),
        norm(channels),
        nn.ReLU(),
        conv3(channels, channels),
        norm(channels),
    )


def painter_block(channels: int) -> Residual:
    return Residual(ChannelNorm(), conv3(channels, channels), nn.ReLU(), conv3(channels, channels))


def pixel_shuffle(x: Tensor, factor: int) -> Tensor:
    """Spread each cell over factor x factor pixels. Its channels are (row, column, channel)."""
    cells = x.movedim(1, -1).unflatten(-1, (factor, factor, -1))
    return cells.transpose(2, 3).flatten(3, 4).flatten(1, 2).movedim(-1, 1)


def in_patches(images: Tensor, side: int) -> Tensor:
    """View (B, H, W, ...) images as (B, h, w, side, side, ...) patches."""
    return images.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3)


def pixel_unshuffle(x: Tensor, factor: int) -> Tensor:
    """Undo `pixel_shuffle`."""
    return in_patches(x.movedim(1, -1), factor).flatten(3).movedim(-1, 1)
