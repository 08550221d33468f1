"""The objectives of an editing network."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import nn

from timmodel.config import Config
from timmodel.nets.autoencoder import Generator
from timmodel.nets.critics import CRITICS, PatchCritic
from timmodel.nets.how import route_imbalance
from timmodel.nets.interface import Edited, Hints
from timmodel.nets.looks import Looks
from timmodel.nets.network import EditNetwork
from timmodel.nets.placement import Geometry
from timmodel.nets.text import Words, trimmed
from timmodel.training.adversarial import adversarial_losses
from timmodel.training.alignment import aligned
from timmodel.training.augment import Batch, ask_in_vain, mirror
from timmodel.training.geometry import changed, learn_looks, true_geometry
from timmodel.training.objective import Losses, Objective


class EditObjective(Objective):
    """What both backbones share."""

    def __init__(self, network: EditNetwork, config: Config, mirrorable: bool) -> None:
        super().__init__()
        self.network, self.weights, self.options = network, config.loss, config.train
        self.mirror_share, self.compiled = 0.5 if mirrorable else 0, config.runtime.compile
        self.looks = next((part for part in network.modules() if isinstance(part, Looks)), None)

    def preview(self, batches: Iterable[Batch]) -> None:
        if self.looks is not None:
            learn_looks(
                self.looks, (mirror(b, self.mirror_share) for b in batches), self.network.palette
            )

    def prepare(self, batch: Batch) -> tuple[Batch, Words, Geometry | None]:
        batch = mirror(batch, self.mirror_share)
        if self.options.absent_share:
            batch = ask_in_vain(batch, self.options.absent_share)
        geometry = (
            None if self.looks is None else true_geometry(self.looks, batch, self.network.palette)
        )
        tokens = batch["tokens"]
        if tokens.is_cpu and not self.compiled:
            tokens = trimmed(tokens)
        return batch, self.network.text(tokens), geometry

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        network = self.network
        yield from (
            (network.method, 1),
            (network.decoder, 1),
            (network.text, self.options.text_rate),
        )
        if not self.options.autoencoder_epochs:
            yield network.encoder, 1

    def method_losses(self, edited: Edited) -> Losses:
        losses = {}
        if edited.routes is not None:
            losses["diversity"] = self.weights.diversity * route_imbalance(edited.routes)
        if edited.placement_loss is not None:
            losses["placement"] = self.weights.placement * edited.placement_loss
        if edited.penalty is not None:
            losses["penalty"] = edited.penalty
        return losses


class Painting(EditObjective):
    """For a painter: the outline of the change, its content, and the mask of equation 5."""

    def __init__(
        self, network: EditNetwork, config: Config, mirrorable: bool, shift_fraction: float
    ) -> None:
        super().__init__(network, config, mirrorable)
        self.shift_fraction = shift_fraction if network.palette is None else 0

    def forward(self, batch: Batch, words: Words, geometry: Geometry | None) -> Losses:
        source, target, mask = batch["source"], batch["target"], changed(batch).float()
        if self.shift_fraction:
            target = aligned(source, target, mask, batch["boxes"], self.shift_fraction)
        drawn, edited = self.network(source, words, Hints(geometry))
        painter = self.network.decoder
        assert not isinstance(painter, Generator)
        painted = painter.losses(drawn, edited, source, target, mask)
        losses = {name: self.weights.image * loss for name, loss in painted.items()}
        if (logits := edited.mask_logits) is not None:
            touched = F.avg_pool2d(mask[:, None], mask.shape[-1] // logits.shape[-1]).ceil()
            losses["mask"] = self.weights.mask * F.binary_cross_entropy_with_logits(logits, touched)
        return losses | self.method_losses(edited)


class Redrawing(EditObjective):
    """The paper's objective, with the released code's feature loss and mask target."""

    def __init__(self, network: EditNetwork, config: Config, mirrorable: bool) -> None:
        super().__init__(network, config, mirrorable)
        critic = CRITICS.get(config.model.method, PatchCritic)
        self.critic = critic(config.model.channels, network.text.width)

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        return [*super().trained(), (self.critic, 1)]

    def forward(self, batch: Batch, words: Words, geometry: Geometry | None) -> Losses:
        network, weights, generator = self.network, self.weights, self.network.decoder
        assert isinstance(generator, Generator)
        before, after = network.encoder(
            torch.cat([batch["source"], batch["target"]])
        ).features.chunk(2)
        after = after.detach()
        difference = (after - before.detach()).abs().mean(1, keepdim=True, dtype=torch.float32)
        difference = difference - difference.amin((2, 3), keepdim=True)
        mask = difference / (difference.amax((2, 3), keepdim=True) + 1e-6)
        use_mask = torch.rand(len(mask), device=mask.device) > batch["progress"]
        edited = network.method(before, words, Hints(geometry, mask, use_mask))

        fake = generator(edited)
        source, real = generator.pictures(batch["source"]), generator.pictures(batch["target"])
        losses = {
            "image": weights.image * F.l1_loss(fake, real),
            "feature": weights.feature * (mask * (edited.features - after).abs()).mean(),
        }
        if edited.mask_logits is not None:
            losses["mask"] = weights.mask * F.l1_loss(edited.mask_logits.sigmoid(), mask)
        if edited.draft is not None:
            losses["draft"] = weights.image * F.l1_loss(generator(Edited(edited.draft)), real)
        losses |= adversarial_losses(self.critic, fake, real, source, words, weights.adversarial)
        return losses | self.method_losses(edited)


class Autoencoding(Objective):
    """The paper's first stage: encoder and generator learn to give back the target."""

    def __init__(self, network: EditNetwork, config: Config) -> None:
        super().__init__()
        assert isinstance(network.decoder, Generator)
        self.encoder, self.generator, self.weights = network.encoder, network.decoder, config.loss
        self.critic = PatchCritic(config.model.channels, 0)

    def forward(self, batch: Batch) -> Losses:
        real = self.generator.pictures(batch["target"])
        fake = self.generator(Edited(self.encoder(batch["target"]).features))
        losses = adversarial_losses(self.critic, fake, real, real, None, self.weights.adversarial)
        return {"image": self.weights.image * F.l1_loss(fake, real)} | losses
