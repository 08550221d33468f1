"""What judges a rendered photo: PatchGANs that see the layout, and a frozen pretrained network."""

import math
from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shards.support.errors import InputError
from timmodel.layers import standardise
from timmodel.layers.folded import WIDENED_RGB, widened
from timmodel.metrics.backbones import IMAGENET_DEVIATION, IMAGENET_MEAN
from timmodel.rendering.blocks import LEAK, SpectralConv
from timmodel.rendering.config import CriticConfig
from timmodel.rendering.network import subsampled

PERCEIVED_STAGES = (1, 2, 3)
GAIN = 2
"""Spectral norm and leaky ReLU together about halve a signal."""


class LayoutCritic(nn.Module):
    """In this PatchGAN the layout joins after the first layer, where it costs a quarter as much."""

    def __init__(self, config: CriticConfig, layout: int) -> None:
        super().__init__()
        base, self.normalised = config.channels, config.instance_norm
        self.photo = SpectralConv(WIDENED_RGB, base, 4, 2)
        self.layout = SpectralConv(layout, base, 1, bias=False)
        self.layers = nn.ModuleList(
            SpectralConv(width * base, 2 * width * base, kernel, stride)
            for width, kernel, stride in ((1, 4, 2), (2, 4, 2), (4, 3, 1))
        )
        self.head = SpectralConv(8 * base, 1, 3)

    def forward(self, photos: Tensor, layout: Tensor) -> list[Tensor]:
        """Return each layer's features, and then the scores."""
        x = _add_layout(self.photo(widened(GAIN * photos)), self.layout(subsampled(2, layout)))
        features = [F.leaky_relu(x, LEAK)]
        for layer in self.layers:
            x = layer(features[-1])
            features.append(F.leaky_relu(standardise(x) if self.normalised else GAIN * x, LEAK))
        return [*features, self.head(features[-1]).float()]


class FeatureCritic(nn.Module):
    """Judge pretrained features (Sauer et al., 2021), so as not to learn what a photo is."""

    def __init__(self, config: CriticConfig, layout: int, inputs: int) -> None:
        super().__init__()
        width = 4 * config.channels
        self.features = SpectralConv(inputs, width, 3)
        self.layout = SpectralConv(layout, width, 1, bias=False)
        self.head = nn.Sequential(
            nn.LeakyReLU(LEAK),
            SpectralConv(width, width, 3),
            nn.LeakyReLU(LEAK),
            nn.Conv2d(width, 1, 1),
        )

    def forward(self, features: Tensor, layout: Tensor) -> list[Tensor]:
        stride = 2 ** round(math.log2(layout.shape[3] / features.shape[3]))
        x = _add_layout(self.features(features), self.layout(subsampled(stride, layout)))
        return [self.head(x).float()]


class Critics(nn.Module):
    def __init__(self, config: CriticConfig, layout: int, perceived: Sequence[int]) -> None:
        """`perceived` holds the widths of the pretrained feature maps."""
        super().__init__()
        self.scales = nn.ModuleList(LayoutCritic(config, layout) for _ in range(config.scales))
        widths = perceived if config.projected else ()
        self.projected = nn.ModuleList(FeatureCritic(config, layout, width) for width in widths)

    def forward(self, views: Sequence[Tensor], layout: Tensor) -> list[list[Tensor]]:
        """`views` are photos and their feature maps. They may hold several for each layout."""
        photos, *features = views
        return [
            critic(
                F.avg_pool2d(photos, 2**scale) if scale else photos, subsampled(2**scale, layout)
            )
            for scale, critic in enumerate(self.scales)
        ] + [critic(x, layout) for critic, x in zip(self.projected, features, strict=False)]


def _add_layout(x: Tensor, layout: Tensor) -> Tensor:
    return x + torch.cat([layout] * (len(x) // len(layout)))


class PerceptualNet(nn.Module):
    """Compute the early features of an ImageNet ResNet, for photos in -1..1."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        from transformers import AutoConfig, ResNetBackbone

        from timmodel.text.pretrained import loading

        super().__init__()
        with loading(name, "the backbone", "pass --set loss.backbone=FOLDER or loss.perceptual=0"):
            if (kind := AutoConfig.from_pretrained(name).model_type) != "resnet":
                raise InputError(f"loss.backbone must be a ResNet, and {name} is a {kind}")
            self.backbone = ResNetBackbone.from_pretrained(name, out_indices=list(PERCEIVED_STAGES))
            del self.backbone.encoder.stages[max(PERCEIVED_STAGES) :]
        self.register_buffer("mean", 2 * torch.tensor(IMAGENET_MEAN).view(3, 1, 1) - 1)
        self.register_buffer("deviation", 2 * torch.tensor(IMAGENET_DEVIATION).view(3, 1, 1))

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode, so that the batch norms keep their pretrained statistics."""
        return super().train(False)

    def forward(self, photos: Tensor) -> tuple[Tensor, ...]:
        return self.backbone((photos - self.mean) / self.deviation).feature_maps
