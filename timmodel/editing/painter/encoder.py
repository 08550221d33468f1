"""The encoder under a painter: features at an eighth of the image's size, detail at a quarter."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shards.labels import LabelSpace
from timmodel.editing.interface import Encoded
from timmodel.layers import ChannelNorm, conv3, in_patches, painter_block

PATCH = 4
CODE = 16


class PatchEncoder(nn.Module):
    """A label enters as a fixed random code, which is half as wide as one-hot and needs no grad."""

    codes: Tensor | None

    def __init__(self, channels: int, space: LabelSpace | None) -> None:
        super().__init__()
        codes = nn.init.orthogonal_(torch.empty(len(space), CODE)) if space else None
        self.register_buffer("codes", None if codes is None else F.layer_norm(codes, (CODE,)))
        self.patch = nn.Linear(PATCH**2 * (CODE if space else 3), channels // 2)
        self.fine = nn.Sequential(nn.ReLU(), conv3(channels // 2, channels // 2))
        self.coarse = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(channels // 2, channels, 3, stride=2, padding=1),
            painter_block(channels),
            ChannelNorm(),
        )

    def forward(self, images: Tensor) -> Encoded:
        patches = in_patches(images, PATCH)
        pixels = patches / 64 - 2 if self.codes is None else F.embedding(patches.int(), self.codes)
        detail = self.patch(pixels.flatten(3)).movedim(-1, 1)
        detail = detail + self.fine(detail)
        return Encoded(self.coarse(detail), detail)
