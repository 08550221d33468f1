"""A label map as the channels that generator and critics read."""

import torch
import torch.nn.functional as F
from torch import Tensor

from timmodel.nets.layers import coordinates

NOISE_CHANNELS = 3


def layout_channels(classes: int, texture: bool) -> int:
    """With texture, a multiple of eight, which tensor cores want."""
    if not texture:
        return classes + 1
    return -(-(classes + 1 + 2 + NOISE_CHANNELS) // 8) * 8


def layout_of(labels: Tensor, classes: int, noise: Tensor | None) -> Tensor:
    """(B, C, H, W) from (B, H, W) ids: one-hot classes, then their borders.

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


def every(stride: int, layout: Tensor) -> Tensor:
    """The layout at a coarser scale."""
    return layout[:, :, ::stride, ::stride].contiguous(memory_format=torch.channels_last)
