"""The paper's encoder and generator. They see a label map as a colour picture."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shards.labels import LabelSpace
from timmodel.nets.interface import Edited, Encoded
from timmodel.nets.layers import InstanceNorm, paper_block, standardise

TENSOR_CORE_CHANNELS = 8


def widened(picture: Tensor) -> Tensor:
    """RGB with channels of zeros added, which lets its convolution run on tensor cores."""
    return F.pad(picture.movedim(1, -1), (0, TENSOR_CORE_CHANNELS - 3)).movedim(-1, 1)


class Pictures(nn.Module):
    """Between uint8 images of either kind and (B, 3, H, W) pictures in -1..1."""

    palette: Tensor | None

    def __init__(self, space: LabelSpace | None) -> None:
        super().__init__()
        palette = torch.tensor(space.colours, dtype=torch.float32) if space else None
        self.register_buffer("palette", palette, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        colours = images if self.palette is None else self.palette[images.int()]
        return colours.movedim(-1, 1) / 127.5 - 1

    def images(self, pictures: Tensor, source: Tensor) -> Tensor:
        """A label takes the nearest colour's id: the source's own if it fits, else the lowest."""
        colours = (pictures.float().movedim(1, -1) + 1) * 127.5
        if self.palette is None:
            return colours.round().clamp(0, 255).byte()
        nearest = (self.palette.square().sum(1) - 2 * colours @ self.palette.T).argmin(-1)
        same = (self.palette[nearest] == self.palette[source.int()]).all(-1)
        return torch.where(same, source, nearest.byte())


class Encoder(nn.Module):
    def __init__(self, channels: int, space: LabelSpace | None) -> None:
        super().__init__()
        self.pictures = Pictures(space)
        convolutions = (
            nn.Conv2d(TENSOR_CORE_CHANNELS, channels // 4, 7, padding=3, bias=False),
            nn.Conv2d(channels // 4, channels // 2, 4, stride=2, padding=1, bias=False),
            nn.Conv2d(channels // 2, channels, 4, stride=2, padding=1, bias=False),
        )
        self.layers = nn.Sequential(
            *(part for conv in convolutions for part in (conv, InstanceNorm(), nn.ReLU()))
        )

    def forward(self, images: Tensor) -> Encoded:
        return Encoded(self.layers(widened(self.pictures(images))))


def pixel_shuffle(x: Tensor, factor: int) -> Tensor:
    """Spread each cell over factor x factor pixels. Its channels are (row, column, channel)."""
    cells = x.movedim(1, -1).unflatten(-1, (factor, factor, -1))
    return cells.transpose(2, 3).flatten(3, 4).flatten(1, 2).movedim(-1, 1)


class Upsampling(nn.Module):
    """Nearest x2, a 5x5 convolution, layer norm and ReLU.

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
        taps = torch.einsum("ayi,bxj->abijyx", line, line).reshape(4, 9, 25)
        self.register_buffer("taps", taps, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        assert self.conv.bias is not None
        folded = torch.einsum("pcq,oiq->poci", self.taps, self.conv.weight.flatten(2))
        kernel = folded.flatten(0, 1).unflatten(1, (3, 3)).movedim(-1, 1)
        x = standardise(F.conv2d(x, kernel, self.conv.bias.repeat(4), padding=1), over=(1, 2, 3))
        return F.relu(pixel_shuffle(x, 2) * self.gain + self.shift).to(x.dtype)


class Generator(nn.Module):
    def __init__(self, channels: int, space: LabelSpace | None) -> None:
        super().__init__()
        self.pictures = Pictures(space)
        self.layers = nn.Sequential(
            paper_block(channels),
            paper_block(channels),
            Upsampling(channels),
            Upsampling(channels // 2),
            nn.Conv2d(channels // 4, TENSOR_CORE_CHANNELS, 7, padding=3),
        )

    def forward(self, edited: Edited, encoded: Encoded | None = None) -> Tensor:
        """(B, 3, H, W) in -1..1."""
        return self.layers(edited.features)[:, :3].float().tanh()

    def compose(self, drawn: Tensor, edited: Edited, source: Tensor) -> Tensor:
        """The edited images, at the size of `source`."""
        return self.pictures.images(
            F.interpolate(drawn, source.shape[1:3], mode="bilinear"), source
        )
