"""The generator: blocks from coarse to fine, each steered by the layout at its own scale."""

from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.nets.layers import conv3
from timmodel.rendering.blocks import LEAK, Block
from timmodel.rendering.config import GeneratorConfig
from timmodel.rendering.layout import every, layout_channels


class PhotoGenerator(nn.Module):
    def __init__(self, config: GeneratorConfig, classes: int) -> None:
        super().__init__()
        self.config, self.classes = config, classes
        layout, patch = layout_channels(classes, config.texture), config.strides[-1]
        widths = [config.channels * width for width in (config.widths[0], *config.widths)]
        self.stem = conv3(layout, widths[0])
        self.blocks = nn.ModuleList(Block(*pair, layout, config) for pair in pairwise(widths))
        # The last block sees one label of each patch. This shows the head the others.
        self.borders = nn.Conv2d(layout, widths[-1], patch, patch) if patch > 1 else None
        self.head = conv3(widths[-1], 3 * patch**2)

    def forward(self, layout: Tensor) -> Tensor:
        """(B, 3, H, W) in -1..1, from what `layout_of` gives."""
        strides = self.config.strides
        x = self.stem(every(strides[0], layout))
        for block, stride, before in zip(
            self.blocks, strides, (strides[0], *strides), strict=False
        ):
            coarse = every(stride, layout)
            if before != stride:
                x = F.interpolate(x, scale_factor=before // stride).to(x.dtype)
            x = block(x[:, :, : coarse.shape[2], : coarse.shape[3]], coarse)
        if self.borders:
            x = x + self.borders(layout)
        return F.pixel_shuffle(self.head(F.leaky_relu(x, LEAK)), strides[-1]).tanh()
