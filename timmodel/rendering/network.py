"""The photo generator, and the layout channels in which it and the critics read a label map."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.layers import conv3, coordinates
from timmodel.rendering.blocks import LAYOUT_SCALE, LEAK, RenderBlock
from timmodel.rendering.config import GeneratorConfig

NOISE_CHANNELS = 3
FINISH_CHANNELS = 16
FINISH_GAIN = 4
"""A class has one weight for each channel of `Finish`, which must move further than most."""


def layout_channels(classes: int, texture: bool) -> int:
    """Count a layout's channels. With texture they are padded to eights, for tensor cores."""
    if not texture:
        return classes + 1
    return -(-(classes + 1 + 2 + NOISE_CHANNELS) // 8) * 8


def layout_of(labels: Tensor, classes: int, noise: Tensor | None) -> Tensor:
    """Turn (B, H, W) ids into a (B, C, H, W) layout: one-hot classes, then their borders.

    With (B, H, W, 3) noise, that and each pixel's position follow. An edited map has no instances,
    so class borders stand where SPADE has instance borders.
    """
    across, down = labels[:, :, 1:] != labels[:, :, :-1], labels[:, 1:] != labels[:, :-1]
    borders = F.pad(across, (0, 1)) | F.pad(across, (1, 0))
    borders = borders | F.pad(down, (0, 0, 0, 1)) | F.pad(down, (0, 0, 1, 0))
    extras = [borders[..., None]]
    if noise is not None:
        extras += [coordinates(labels).expand(len(labels), -1, -1, -1), noise]
    device = labels.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    extra = torch.cat([part.to(dtype) for part in extras], -1)
    channels = layout_channels(classes, noise is not None)
    layout = extra.new_zeros(*labels.shape, channels).scatter_(-1, labels[..., None].long(), 1)
    layout[..., classes : classes + extra.shape[-1]] = extra
    return layout.movedim(-1, 1)


def subsampled(stride: int, layout: Tensor) -> Tensor:
    """Return the layout at a coarser scale."""
    return layout[:, :, ::stride, ::stride].contiguous(memory_format=torch.channels_last)


class Finish(nn.Module):
    """Upsample to full size, where each pixel's own label scales and shifts a few channels.

    Borders come out sharp, for a small part of the cost of a block at that size.
    """

    def __init__(self, inputs: int, layout: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.narrow = nn.Sequential(
            nn.Conv2d(inputs, FINISH_CHANNELS, 1), nn.BatchNorm2d(FINISH_CHANNELS, affine=False)
        )
        self.steer = nn.Conv2d(layout, 2 * FINISH_CHANNELS, 1)
        for weight in self.steer.parameters():
            nn.init.zeros_(weight)

    def forward(self, x: Tensor, layout: Tensor) -> Tensor:
        x = F.interpolate(self.narrow(x), scale_factor=self.stride).to(x.dtype)
        gamma, beta = (FINISH_GAIN * self.steer(layout)).chunk(2, 1)
        return beta.addcmul(x, 1 + gamma)


class PhotoGenerator(nn.Module):
    def __init__(self, config: GeneratorConfig, classes: int) -> None:
        super().__init__()
        self.config, self.classes = config, classes
        layout, patch = layout_channels(classes, config.texture), config.strides[-1]
        widths = [config.channels * width for width in (config.widths[0], *config.widths)]
        self.stem = conv3(layout, widths[0])
        self.blocks = nn.ModuleList(RenderBlock(*pair, layout, config) for pair in pairwise(widths))
        nn.init.normal_(self.stem.weight, std=LAYOUT_SCALE)
        self.finish = Finish(widths[-1], layout, patch) if patch > 1 else None
        self.head = conv3(FINISH_CHANNELS if self.finish else widths[-1], 3)

    def forward(self, layout: Tensor) -> Tensor:
        """Return (B, 3, H, W) photos in -1..1, from what `layout_of` gives."""
        strides = self.config.strides
        steps = pairwise((strides[0], *strides))
        x = self.stem(subsampled(strides[0], layout))
        for block, (before, stride) in zip(self.blocks, steps, strict=True):
            coarse = subsampled(stride, layout)
            if before != stride:
                x = F.interpolate(x, scale_factor=before // stride).to(x.dtype)
            x = block(x[:, :, : coarse.shape[2], : coarse.shape[3]], coarse)
        if self.finish:
            x = self.finish(x, layout)
        return self.head(F.leaky_relu(x, LEAK)).tanh()
