"""The paper's objectives: the autoencoder's, and then the editor's."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.editing.config import EditConfig
from timmodel.editing.interface import AuxInputs, Edited
from timmodel.editing.losses import EditObjective
from timmodel.editing.network import EditNetwork
from timmodel.editing.painter.placement import Geometry
from timmodel.editing.paper.autoencoder import Generator
from timmodel.editing.paper.critics import CRITICS, PatchCritic
from timmodel.text.encoder import Words
from timmodel.training.objective import Batch, Losses, Objective, detached


def adversarial_losses(
    critic: PatchCritic,
    fake: Tensor,
    real: Tensor,
    source: Tensor,
    words: Words | None,
    weight: float,
) -> Losses:
    """Return both least-squares GAN losses. A critic that reads text also sees mismatched text."""
    if not weight:
        return {}
    words = words and Words(words.features.detach(), words.present)
    judged = critic(
        torch.cat([real, fake.detach()]),
        source.repeat(2, 1, 1, 1),
        words and Words(*(torch.cat([x, x]) for x in words)),
    )
    on_real, on_fake = judged.chunk(2)
    error = (on_real - 1).square().mean() + on_fake.square().mean()
    if words and critic.reads_text:
        mismatched = critic(real, source, Words(*(x.roll(1, 0) for x in words)))
        error = error + mismatched[:, -1].square().mean() / 2
    fooling = (detached(critic)(fake, source, words) - 1).square().mean()
    return {"adversarial": weight * fooling, "critic": error / 2}


class GanObjective(EditObjective):
    """This is the paper's objective, with the released code's feature loss and mask target."""

    def __init__(self, network: EditNetwork, config: EditConfig, mirrorable: bool) -> None:
        super().__init__(network, config, mirrorable)
        critic = CRITICS.get(config.model.method, PatchCritic)
        self.critic = critic(config.model.channels, network.text.width)

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        return [*super().trained(), (self.critic, 1)]

    def forward(self, batch: Batch, words: Words, geometry: Geometry | None) -> Losses:
        network, weights, generator = self.network, self.weights, self.network.decoder
        assert isinstance(generator, Generator)
        images = torch.cat([batch["source"], batch["target"]])
        before, after = network.encoder(images).features.chunk(2)
        after = after.detach()
        difference = (after - before.detach()).abs().mean(1, keepdim=True, dtype=torch.float32)
        difference = difference - difference.amin((2, 3), keepdim=True)
        mask = difference / (difference.amax((2, 3), keepdim=True) + 1e-6)
        use_mask = torch.rand(len(mask), device=mask.device) > batch["progress"]
        edited = network.method(before, words, AuxInputs(geometry, mask, use_mask))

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
    """In the paper's first stage, encoder and generator learn to reconstruct the target."""

    def __init__(self, network: EditNetwork, config: EditConfig) -> None:
        super().__init__()
        assert isinstance(network.decoder, Generator)
        self.encoder, self.generator, self.weights = network.encoder, network.decoder, config.loss
        self.critic = PatchCritic(config.model.channels, 0)

    def forward(self, batch: Batch) -> Losses:
        real = self.generator.pictures(batch["target"])
        fake = self.generator(Edited(self.encoder(batch["target"]).features))
        losses = adversarial_losses(self.critic, fake, real, real, None, self.weights.adversarial)
        return {"image": self.weights.image * F.l1_loss(fake, real)} | losses
