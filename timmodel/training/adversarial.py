"""The adversarial loss of an editing network."""

import torch
from torch import Tensor

from timmodel.nets.critics import PatchCritic
from timmodel.nets.text import Words
from timmodel.training.objective import Losses, held


def adversarial_losses(
    critic: PatchCritic,
    fake: Tensor,
    real: Tensor,
    source: Tensor,
    words: Words | None,
    weight: float,
) -> Losses:
    """Least squares, for both sides. A critic that reads text also meets wrong instructions."""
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
    fooling = (held(critic)(fake, source, words) - 1).square().mean()
    return {"adversarial": weight * fooling, "critic": error / 2}
