"""Convolutions of the paper's autoencoder, rearranged to give the same result sooner.

Tensor cores want channels in multiples of 8, and many of them on both sides.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.layers import pixel_shuffle, standardise

WIDENED_RGB = 8


def widened(x: Tensor) -> Tensor:
    """Add channels of zeros, up to a multiple of 8."""
    return F.pad(x.movedim(1, -1), (0, -x.shape[1] % 8)).movedim(-1, 1)


class FromRgb(nn.Conv2d):
    """The kernel's rows become input channels, leaving a convolution one row high."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__(3, channels, side, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        side, height = self.kernel_size[0], x.shape[2]
        padded = F.pad(x.movedim(1, -1), (0, 0, 0, 0, side // 2, side // 2))
        rows = torch.cat([padded[:, y : y + height] for y in range(side)], -1).movedim(-1, 1)
        kernel = self.weight.transpose(1, 2).flatten(1, 2)[:, :, None]
        return F.conv2d(widened(rows), widened(kernel), padding=(0, side // 2))


class ToRgb(nn.Conv2d):
    """The kernel's rows become output channels, which are then shifted and summed."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__(channels, 3, side)

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        side, height = self.kernel_size[0], x.shape[2]
        kernel = self.weight.permute(2, 0, 1, 3).flatten(0, 1)[:, :, None]
        kernel = F.pad(kernel, (0, 0, 0, 0, 0, 0, 0, -len(kernel) % 8))
        rows = F.conv2d(x, kernel, padding=side // 2).split(3, 1)
        shifted = (rows[y][:, :, y : y + height] for y in range(side))
        return sum(shifted, self.bias[:, None, None])


class Upsampling(nn.Module):
    """Apply nearest x2 upsampling, a 5x5 convolution, layer norm and ReLU.

    The 5x5 taps on a doubled map fall on 3x3 cells of the original. Summing the taps that share a
    cell gives the same result for 36% of the multiplications.
    """

    taps: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels // 2, 5, padding=2)
        self.gain = nn.Parameter(torch.ones(channels // 2, 1, 1))
        self.shift = nn.Parameter(torch.zeros(channels // 2, 1, 1))
        line = F.one_hot(torch.tensor([[0, 0, 1, 1, 2], [0, 1, 1, 2, 2]])).float()
        taps = torch.einsum("ayi,bxj->abijyx", line, line).reshape(36, 25)
        self.register_buffer("taps", F.pad(taps, (0, 7)), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        assert self.conv.bias is not None
        weight = self.conv.weight
        folded = self.taps @ F.pad(weight.flatten(2).flatten(0, 1), (0, 7)).T
        kernel = folded.view(4, 3, 3, *weight.shape[:2]).movedim(3, 1).flatten(0, 1).movedim(-1, 1)
        x = standardise(F.conv2d(x, kernel, self.conv.bias.repeat(4), padding=1), over=(1, 2, 3))
        return F.relu(pixel_shuffle(x, 2) * self.gain + self.shift).to(x.dtype)
