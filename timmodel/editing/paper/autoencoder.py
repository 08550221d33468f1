"""The paper's encoder and generator. They see a label map as a colour picture."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shards.labels import LabelSpace
from timmodel.editing.interface import Edited, Encoded
from timmodel.layers import InstanceNorm, paper_block
from timmodel.layers.folded import FromRgb, ToRgb, Upsampling


class Pictures(nn.Module):
    """Convert between uint8 images of either kind and (B, 3, H, W) pictures in -1..1."""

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
            FromRgb(channels // 4, 7),
            nn.Conv2d(channels // 4, channels // 2, 4, stride=2, padding=1, bias=False),
            nn.Conv2d(channels // 2, channels, 4, stride=2, padding=1, bias=False),
        )
        self.layers = nn.Sequential(
            *(part for conv in convolutions for part in (conv, InstanceNorm(), nn.ReLU()))
        )

    def forward(self, images: Tensor) -> Encoded:
        return Encoded(self.layers(self.pictures(images)))


class Generator(nn.Module):
    def __init__(self, channels: int, space: LabelSpace | None) -> None:
        super().__init__()
        self.pictures = Pictures(space)
        self.layers = nn.Sequential(
            paper_block(channels),
            paper_block(channels),
            Upsampling(channels),
            Upsampling(channels // 2),
            ToRgb(channels // 4, 7),
        )

    def forward(self, edited: Edited, encoded: Encoded | None = None) -> Tensor:
        """Return (B, 3, H, W) pictures in -1..1."""
        return self.layers(edited.features).float().tanh()

    def compose(self, drawn: Tensor, edited: Edited, source: Tensor) -> Tensor:
        """Return the edited uint8 images, at the size of `source`."""
        pictures = F.interpolate(drawn, source.shape[1:3], mode="bilinear")
        return self.pictures.images(pictures, source)
