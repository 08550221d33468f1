"""The generator's SPADE and CC-FPSE blocks, and spectrally normalised convolutions."""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.layers import conv3
from timmodel.rendering.config import GeneratorConfig

LEAK = 0.2
LAYOUT_SCALE = 0.2
"""Weights that read a layout start with this deviation, since few channels are on at once."""


class SpectralConv(nn.Conv2d):
    """This convolution is divided by its largest singular value (Miyato et al., 2018).

    Unlike torch's, `forward` changes no state: `iterate` does, once a step. A critic can then be
    called twice within one compiled step.
    """

    u: Tensor
    v: Tensor

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = True
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=bias)
        self.register_buffer("u", torch.randn(outputs))
        self.register_buffer("v", torch.empty(self.weight[0].numel()))
        self.iterate()

    @torch.no_grad()
    def iterate(self) -> None:
        """Take one step of the power method."""
        with torch.autocast(self.weight.device.type, enabled=False):
            F.normalize(self.u @ self._matrix(), dim=0, out=self.v)
            F.normalize(self._matrix() @ self.v, dim=0, out=self.u)

    def forward(self, x: Tensor) -> Tensor:
        sigma = ((self._matrix() * self.v).sum(1) * self.u).sum()
        return self._conv_forward(x, self.weight / sigma, self.bias)

    def _matrix(self) -> Tensor:
        """Return the weight as a matrix, which is a view when channels are last in memory."""
        return self.weight.movedim(1, -1).flatten(1)


class SteeredConv(nn.Module):
    """Apply batch norm, a modulation that the layout predicts for each pixel, and a convolution."""

    def __init__(self, conv: nn.Conv2d, layout: int, hidden: int, predict: nn.Conv2d) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(conv.in_channels, affine=False)
        self.steer = nn.Sequential(conv3(layout, hidden), nn.ReLU(), predict)
        self.conv = conv
        nn.init.normal_(self.steer[0].weight, std=LAYOUT_SCALE)  # type: ignore[arg-type]


class Spade(SteeredConv):
    """The layout gives each pixel a scale and a shift, as in equation 1 of Park et al. (2019)."""

    def __init__(
        self, inputs: int, outputs: int, layout: int, config: GeneratorConfig, skip: bool = False
    ) -> None:
        conv = _conv(inputs, outputs, 1 if skip else 3, config.spectral, bias=not skip)
        super().__init__(conv, layout, config.hidden, conv3(config.hidden, 2 * inputs))
        self.skip = skip

    def forward(self, x: Tensor, layout: Tensor) -> Tensor:
        gamma, beta = self.steer(layout).chunk(2, 1)
        x = beta.addcmul(self.norm(x), 1 + gamma)
        return self.conv(x if self.skip else F.leaky_relu(x, LEAK))


class ConditionalConv(SteeredConv):
    """The layout gives each pixel a depthwise 3x3 kernel and a gate, as in Liu et al. (2019)."""

    def __init__(self, inputs: int, outputs: int, layout: int, config: GeneratorConfig) -> None:
        predict = nn.Conv2d(config.hidden, 9 * inputs + outputs, 1)
        super().__init__(_conv(inputs, outputs, 1, config.spectral), layout, config.hidden, predict)

    def forward(self, x: Tensor, layout: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        *taps, gate = self.steer(layout).split([channels] * 9 + [self.conv.out_channels], 1)
        x = self.norm(x)
        padded = F.pad(x, (1, 1, 1, 1))
        for tap, (row, column) in zip(taps, product(range(3), repeat=2), strict=True):
            x = x.addcmul(tap, padded[:, :, row : row + height, column : column + width])
        return self.conv(F.leaky_relu(x, LEAK)) * gate.sigmoid()


BLOCKS = {"spade": Spade, "cc-fpse": ConditionalConv}


class RenderBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, layout: int, config: GeneratorConfig) -> None:
        super().__init__()
        kind, middle = BLOCKS[config.block], min(inputs, outputs)
        self.first = kind(inputs, middle, layout, config)
        self.second = kind(middle, outputs, layout, config)
        self.skip = None if inputs == outputs else Spade(inputs, outputs, layout, config, skip=True)

    def forward(self, x: Tensor, layout: Tensor) -> Tensor:
        residual = self.second(self.first(x, layout), layout)
        return residual + (self.skip(x, layout) if self.skip else x)


def _conv(inputs: int, outputs: int, kernel: int, spectral: bool, bias: bool = True) -> nn.Conv2d:
    if spectral:
        return SpectralConv(inputs, outputs, kernel, bias=bias)
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=bias)
