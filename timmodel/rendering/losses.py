"""SPADE's objective: a hinge loss, feature matching and a perceptual loss."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.rendering.blocks import SpectralConv
from timmodel.rendering.config import RenderConfig
from timmodel.rendering.critics import Critics, PerceptualNet
from timmodel.rendering.network import NOISE_CHANNELS, PhotoGenerator, layout_channels, layout_of
from timmodel.training.objective import Batch, Losses, Objective, detached


class Rendering(Objective):
    def __init__(self, generator: PhotoGenerator, config: RenderConfig) -> None:
        super().__init__()
        self.generator, self.config = generator, config
        layout = layout_channels(generator.classes, config.model.texture)
        self.perception = PerceptualNet(config.loss.backbone) if config.loss.perceptual else None
        perceived = self.perception.backbone.channels if self.perception else ()
        self.critics = Critics(config.critic, layout, perceived)
        self._spectral = [part for part in self.modules() if isinstance(part, SpectralConv)]

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        return [(self.generator, 1), (self.critics, self.config.critic.rate)]

    def prepare(self, batch: Batch) -> tuple[Tensor, Tensor]:
        labels, photos, device = batch["labels"], batch["photo"], batch["labels"].device
        for convolution in self._spectral:
            convolution.iterate()
        if self.config.train.mirror:
            flip = torch.rand(len(labels), 1, 1, device=device) < 0.5
            labels = labels.flip(2).where(flip, labels)
            photos = photos.flip(2).where(flip[..., None], photos)
        noise = None
        if self.config.model.texture:
            noise = torch.randn(*labels.shape, NOISE_CHANNELS, device=device)
        layout = layout_of(labels, self.generator.classes, noise)
        return layout, (photos.movedim(-1, 1) / 127.5 - 1).to(layout.dtype)

    def forward(self, layout: Tensor, real: Tensor) -> Losses:
        weights, fake = self.config.loss, self.generator(layout).to(real.dtype)
        reals, fakes = self._views(real), self._views(fake)
        both = [torch.cat([a, b.detach()]) for a, b in zip(reals, fakes, strict=True)]
        judged, fooled = self.critics(both, layout), detached(self.critics)(fakes, layout)
        on_real, on_fake = zip(*(scale[-1].chunk(2) for scale in judged), strict=True)
        real_features = [layer[: len(real)].detach() for scale in judged for layer in scale[:-1]]
        fake_features = [layer for scale in fooled for layer in scale[:-1]]
        losses = {
            "critic": _mean([F.relu(1 - x) for x in on_real] + [F.relu(1 + x) for x in on_fake]),
            "adversarial": -weights.adversarial * _mean([scale[-1] for scale in fooled]),
            "matching": weights.matching * _distance(fake_features, real_features),
        }
        if weights.pixel:
            losses["pixel"] = weights.pixel * _distance([fake], [real])
        if self.perception:
            losses["perceptual"] = weights.perceptual * _distance(fakes[1:], reals[1:])
        return losses

    def _views(self, photos: Tensor) -> list[Tensor]:
        return [photos, *(self.perception(photos) if self.perception else ())]


def _mean(maps: Sequence[Tensor]) -> Tensor:
    return torch.stack([x.mean(dtype=torch.float32) for x in maps]).mean()


def _distance(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> Tensor:
    return _mean([(a - b).abs() for a, b in zip(ours, theirs, strict=True)])
