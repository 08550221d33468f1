"""The simpler forms of f_how that Figure 8 compares. Each has the interface of `How`."""

import torch
from torch import Tensor, nn

from timmodel.layers import conv3, mlp, paper_block, per_channel


def tile_concat(features: Tensor, vector: Tensor) -> Tensor:
    """Append a (B, D) vector to every cell of a feature map."""
    cells = features.movedim(1, -1)
    spread = vector[:, None, None].to(cells.dtype).expand(*cells.shape[:3], -1)
    return torch.cat([cells, spread], -1).movedim(-1, 1)


class Addition(nn.Module):
    def __init__(self, channels: int, text_width: int, layers: int) -> None:
        super().__init__()
        self.text = mlp(text_width, text_width, text_width, channels)
        self.blocks = nn.Sequential(*(paper_block(channels) for _ in range(layers)))

    def forward(self, x: Tensor, text: Tensor) -> tuple[Tensor, None]:
        return self.blocks(x + per_channel(self.text(text))), None


class Concatenation(Addition):
    def __init__(self, channels: int, text_width: int, layers: int) -> None:
        super().__init__(channels, text_width, layers)
        self.merge = nn.Sequential(nn.Conv2d(2 * channels, channels, 1), nn.ReLU())

    def forward(self, x: Tensor, text: Tensor) -> tuple[Tensor, None]:
        return self.blocks(self.merge(tile_concat(x, self.text(text)))), None


class Tirg(nn.Module):
    """This is text image residual gating (Vo et al., 2019). Four convolutions match two layers."""

    def __init__(self, channels: int, text_width: int, layers: int) -> None:
        super().__init__()
        self.text = mlp(text_width, text_width, text_width, channels)
        self.gate, self.residual = _convolutions(channels, layers), _convolutions(channels, layers)
        self.balance = nn.Parameter(torch.ones(2))

    def forward(self, x: Tensor, text: Tensor) -> tuple[Tensor, None]:
        both = tile_concat(x, self.text(text))
        kept, added = self.gate(both).sigmoid() * x, self.residual(both)
        return self.balance[0] * kept + self.balance[1] * added, None


def _convolutions(channels: int, count: int) -> nn.Sequential:
    layers = nn.Sequential(conv3(2 * channels, channels))
    for _ in range(count - 1):
        layers.extend([nn.ReLU(), conv3(channels, channels)])
    return layers


FUSIONS = {"add": Addition, "concat": Concatenation, "tirg": Tirg}
