"""What judges a rendered photo: PatchGANs that see the layout, and a frozen pretrained network."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shards.errors import InputError
from timmodel.metrics.backbones import IMAGENET_DEVIATION, IMAGENET_MEAN
from timmodel.nets.autoencoder import TENSOR_CORE_CHANNELS, widened
from timmodel.nets.layers import standardise
from timmodel.rendering.blocks import LEAK
from timmodel.rendering.config import CriticConfig
from timmodel.rendering.layout import every
from timmodel.rendering.spectral import SpectralConv

PERCEIVED_STAGES = (1, 2, 3)


class LayoutCritic(nn.Module):
    """A PatchGAN. The layout joins after the first layer, where it costs a quarter as much."""

    def __init__(self, config: CriticConfig, layout: int) -> None:
        super().__init__()
        base, self.normalised = config.channels, config.instance_norm
        self.photo = SpectralConv(TENSOR_CORE_CHANNELS, base, 4, 2)
        self.layout = SpectralConv(layout, base, 1, bias=False)
        self.layers = nn.ModuleList(
            SpectralConv(width * base, 2 * width * base, kernel, stride)
            for width, kernel, stride in ((1, 4, 2), (2, 4, 2), (4, 3, 1))
        )
        self.head = SpectralConv(8 * base, 1, 3)

    def forward(self, photos: Tensor, layout: Tensor) -> list[Tensor]:
        """Each layer's features, then the scores. `photos` may hold several for each layout."""
        x = self.photo(widened(photos))
        x = x + self.layout(every(2, layout)).repeat(len(photos) // len(layout), 1, 1, 1)
        features = [F.leaky_relu(x, LEAK)]
        for layer in self.layers:
            x = layer(features[-1])
            features.append(F.leaky_relu(standardise(x) if self.normalised else x, LEAK))
        return [*features, self.head(features[-1]).float()]


class Critics(nn.ModuleList):
    def __init__(self, config: CriticConfig, layout: int) -> None:
        super().__init__(LayoutCritic(config, layout) for _ in range(config.scales))

    def forward(self, photos: Tensor, layout: Tensor) -> list[list[Tensor]]:
        return [
            critic(F.avg_pool2d(photos, 2**scale), every(2**scale, layout))
            for scale, critic in enumerate(self)
        ]


class Perception(nn.Module):
    """The early features of an ImageNet network, for photos in -1..1."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        from transformers import AutoBackbone
        from transformers.utils import logging

        super().__init__()
        logging.set_verbosity_error()  # it lists the classifier that we leave out on purpose
        logging.disable_progress_bar()
        try:
            self.backbone = AutoBackbone.from_pretrained(name, out_indices=PERCEIVED_STAGES)
            del self.backbone.encoder.stages[max(PERCEIVED_STAGES) :]
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(
                f"cannot load the backbone {name}: {str(error).splitlines()[0]} Without a "
                "network, pass --set loss.backbone=FOLDER or --set loss.perceptual=0."
            ) from None
        self.register_buffer("mean", 2 * torch.tensor(IMAGENET_MEAN).view(3, 1, 1) - 1)
        self.register_buffer("deviation", 2 * torch.tensor(IMAGENET_DEVIATION).view(3, 1, 1))

    def train(self, mode: bool = True) -> Self:
        """Its batch norms stay as they were trained."""
        return super().train(False)

    def forward(self, photos: Tensor) -> tuple[Tensor, ...]:
        return self.backbone((photos - self.mean) / self.deviation).feature_maps
