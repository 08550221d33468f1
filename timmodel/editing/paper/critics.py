"""Discriminators. Each maps (pictures, source pictures, Words) to scores, (B, N); real is 1."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.editing.paper.fusion import tile_concat
from timmodel.layers import InstanceNorm, conv3
from timmodel.layers.folded import WIDENED_RGB, widened
from timmodel.text.encoder import Words


class PatchCritic(nn.Module):
    """This three-layer PatchGAN, as in the released code, sees neither source nor text."""

    reads_text = False

    def __init__(self, channels: int, word_width: int) -> None:
        super().__init__()
        base = channels // 4
        layers = [nn.Conv2d(WIDENED_RGB, base, 4, 2, 1), nn.LeakyReLU(0.2)]
        for width, stride in (base, 2), (2 * base, 2), (4 * base, 1):
            convolution = nn.Conv2d(width, 2 * width, 4, stride, 1, bias=False)
            layers += [convolution, InstanceNorm(), nn.LeakyReLU(0.2)]
        self.body = nn.Sequential(*layers)
        self.head = nn.Conv2d(2 * channels, 1, 4, padding=1)

    def forward(self, pictures: Tensor, sources: Tensor, words: Words) -> Tensor:
        features = self.body(widened(pictures))
        scores = self.head(features).flatten(1).float()
        if not self.reads_text:
            return scores
        match = self.match(features, sources, words).float()
        return torch.cat([scores, match[:, None].expand_as(scores)], 1)

    def match(self, features: Tensor, sources: Tensor, words: Words) -> Tensor:
        """Return (B,) scores of how well each picture fits its instruction."""
        raise NotImplementedError


class DifferenceCritic(PatchCritic):
    """GeNeVA's discriminator projects what changed since the source on the instruction."""

    reads_text = True

    def __init__(self, channels: int, word_width: int) -> None:
        super().__init__(channels, word_width)
        self.change = nn.Sequential(conv3(2 * channels, channels), nn.LeakyReLU(0.2))
        self.sentence = nn.Linear(word_width, channels)

    def match(self, features: Tensor, sources: Tensor, words: Words) -> Tensor:
        change = self.change(features - self.body(widened(sources))).mean((2, 3))
        return (change * self.sentence(words.mean())).sum(1) / change.shape[1] ** 0.5


class TextAdaptiveCritic(PatchCritic):
    """TA-GAN's discriminator takes the weighted geometric mean of a classifier for each word."""

    reads_text = True

    def __init__(self, channels: int, word_width: int) -> None:
        super().__init__(channels, word_width)
        self.local = nn.Sequential(conv3(2 * channels, channels), nn.LeakyReLU(0.2))
        self.classifier = nn.Linear(word_width, channels + 1)

    def match(self, features: Tensor, sources: Tensor, words: Words) -> Tensor:
        image = F.pad(self.local(features).mean((2, 3)), (0, 1), value=1)
        verdicts = F.logsigmoid((self.classifier(words.features) * image[:, None]).sum(2).float())
        likeness = (words.features * words.mean()[:, None]).sum(2) / words.features.shape[2] ** 0.5
        return (words.softmax(likeness) * verdicts).sum(1).exp()


class SentenceCritic(PatchCritic):
    """DM-GAN's discriminator joins the sentence to every cell."""

    reads_text = True

    def __init__(self, channels: int, word_width: int) -> None:
        super().__init__(channels, word_width)
        self.sentence = nn.Linear(word_width, channels)
        self.joint = nn.Sequential(
            conv3(3 * channels, channels), nn.LeakyReLU(0.2), nn.Conv2d(channels, 1, 1)
        )

    def match(self, features: Tensor, sources: Tensor, words: Words) -> Tensor:
        return self.joint(tile_concat(features, self.sentence(words.mean()))).mean((1, 2, 3))


CRITICS = {"geneva": DifferenceCritic, "ta-gan": TextAdaptiveCritic, "dm-gan": SentenceCritic}
"""Every other method trains against `PatchCritic`."""
