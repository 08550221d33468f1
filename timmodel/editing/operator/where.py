"""Where to edit: the spatial mask of equation 5."""

import torch
from torch import Tensor, nn

from timmodel.layers import conv3, coordinates, mlp, per_channel


class Where(nn.Module):
    """The mask is M = sigmoid(W * (MLP(text) . v)). `blocks` come between the product and W."""

    def __init__(self, channels: int, text_width: int, *blocks: nn.Module) -> None:
        super().__init__()
        self.mlp = mlp(text_width, text_width, channels)
        self.blocks = nn.Sequential(*blocks)
        self.head = nn.Conv2d(channels, 1, 1)

    def forward(self, view: Tensor, text: Tensor) -> Tensor:
        """Return the mask's (B, 1, h, w) logits."""
        return self.head(self.blocks(per_channel(self.mlp(text)) * view)).float()


class ConvolutionView(nn.Sequential):
    """The paper computes v by two convolutions over the features and their coordinates."""

    def __init__(self, channels: int) -> None:
        widened = channels + 8  # tensor cores want a multiple of 8; the last six stay zero
        super().__init__(
            nn.BatchNorm2d(widened), conv3(widened, channels), nn.ReLU(), conv3(channels, channels)
        )

    def forward(self, features: Tensor) -> Tensor:
        place = nn.functional.pad(coordinates(features), (0, 6)).to(features.dtype)
        cells = torch.cat([features.movedim(1, -1), place.expand(len(features), -1, -1, -1)], -1)
        return super().forward(cells.movedim(-1, 1))
