"""The methods of Table 1, re-implemented as section 4.1 adapts them.

Each stands between the paper's encoder and generator. Their discriminators are in `critics.py`.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.editing.config import ModelConfig
from timmodel.editing.interface import AuxInputs, Edited
from timmodel.editing.paper.fusion import Tirg, tile_concat
from timmodel.layers import conv3, paper_block, per_channel
from timmodel.text.encoder import Words

NOISE = 32
SEED_SIDE = 4


class Unedited(nn.Module):
    """This method passes the features through, which leaves an autoencoder."""

    def forward(self, features: Tensor, words: Words, aux: AuxInputs) -> Edited:
        return Edited(features)


class TirgGan(nn.Module):
    """TIRG's gated residual (Vo et al., 2019) is applied over the whole map."""

    def __init__(self, config: ModelConfig, word_width: int) -> None:
        super().__init__()
        self.sentence = nn.Linear(word_width, config.text_width)
        self.how = Tirg(config.channels, config.text_width, config.how_layers)

    def forward(self, features: Tensor, words: Words, aux: AuxInputs) -> Edited:
        return Edited(self.how(features, self.sentence(words.mean()))[0])


class Conditioning(nn.Module):
    """Conditioning augmentation samples a Gaussian about the sentence, kept near the unit one."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.head = nn.Linear(inputs, 2 * width)

    def forward(self, sentence: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.head(sentence).float().chunk(2, 1)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
        if self.training:
            mean = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        return mean, divergence


class CoarseMap(nn.Module):
    """Grow a coarse map from a condition and noise, as a text-to-image generator starts."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.grow = nn.Linear(width + NOISE, SEED_SIDE**2 * channels)

    def forward(self, condition: Tensor, like: Tensor) -> Tensor:
        noise = torch.randn(len(like), NOISE, device=like.device) * self.training
        cells = self.grow(torch.cat([condition, noise], 1)).unflatten(1, (SEED_SIDE, SEED_SIDE, -1))
        return F.interpolate(cells.movedim(-1, 1), like.shape[2:], mode="bilinear").to(like.dtype)


class ConditionalBlock(nn.Module):
    """This residual block uses conditional batch norm."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.style = nn.Linear(width, 4 * channels)
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels, affine=False) for _ in range(2))
        self.convs = nn.ModuleList(conv3(channels, channels) for _ in range(2))

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        hidden, styles = x, per_channel(self.style(condition)).chunk(2, 1)
        for norm, conv, style in zip(self.norms, self.convs, styles, strict=True):
            gamma, beta = style.chunk(2, 1)
            hidden = conv(F.relu(norm(hidden) * (1 + gamma) + beta))
        return x + hidden


class Geneva(nn.Module):
    """This is one step of GeNeVA (El-Nouby et al., 2019).

    A recurrent state conditions a generator through its batch norms, and the features of the
    canvas so far are joined in on the way.
    """

    def __init__(self, config: ModelConfig, word_width: int) -> None:
        super().__init__()
        channels, width = config.channels, config.text_width
        self.state = nn.GRUCell(word_width, width)
        self.conditioning = Conditioning(width, width)
        self.seed = CoarseMap(width, channels)
        self.merge = nn.Conv2d(2 * channels, channels, 1)
        self.blocks = nn.ModuleList(
            ConditionalBlock(channels, width) for _ in range(config.how_layers)
        )

    def forward(self, features: Tensor, words: Words, aux: AuxInputs) -> Edited:
        state = self.state(words.mean())
        condition, divergence = self.conditioning(state)
        x = self.merge(torch.cat([self.seed(condition, features), features], 1))
        for block in self.blocks:
            x = block(x, state)
        return Edited(x, penalty=divergence)


class TaGan(nn.Module):
    """TA-GAN's generator (Nam et al., 2018) takes image and instruction joined as its caption."""

    def __init__(self, config: ModelConfig, word_width: int) -> None:
        super().__init__()
        channels, width = config.channels, config.text_width
        self.conditioning = Conditioning(word_width + channels, width)
        # The caption is the text's only way in. Under unit noise the generator learns to ignore it.
        nn.init.constant_(self.conditioning.head.bias[width:], -4)
        # Batch norm, as in TA-GAN. Instance norm would subtract the caption, which has no place.
        self.sentence = nn.BatchNorm1d(word_width)
        self.residual = nn.Sequential(
            conv3(channels + width, channels),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            *(paper_block(channels, nn.BatchNorm2d) for _ in range(config.how_layers)),
        )

    def forward(self, features: Tensor, words: Words, aux: AuxInputs) -> Edited:
        inputs = torch.cat([self.sentence(words.mean()), features.mean((2, 3))], 1)
        caption, divergence = self.conditioning(inputs)
        return Edited(
            features + self.residual(tile_concat(features, caption)), penalty=divergence / 100
        )


class DynamicMemory(nn.Module):
    """Words are written to a memory through a gate, and each cell reads it through another."""

    def __init__(self, channels: int, word_width: int) -> None:
        super().__init__()
        self.from_word = nn.Linear(word_width, 2 * channels + 1)
        self.from_image = nn.Linear(channels, 2 * channels + 1)
        self.key, self.value = (nn.Linear(2 * channels, channels) for _ in range(2))
        self.response_gate = nn.Linear(2 * channels, 1)

    def forward(self, draft: Tensor, words: Words) -> Tensor:
        cells = draft.movedim(1, -1).flatten(1, 2)
        word, image = self.from_word(words.features), self.from_image(cells.mean(1, keepdim=True))
        writing = (word[..., :1] + image[..., :1]).sigmoid()
        memory = F.relu(writing * word[..., 1:] + (1 - writing) * image[..., 1:])
        address = words.softmax(cells @ self.key(memory).mT / cells.shape[-1] ** 0.5)
        read = address.to(memory.dtype) @ self.value(memory)
        response = self.response_gate(torch.cat([read, cells], -1)).sigmoid()
        refined = response * read + (1 - response) * cells
        return refined.unflatten(1, draft.shape[2:]).movedim(-1, 1)


class DmGan(nn.Module):
    """DM-GAN (Zhu et al., 2019) drafts from image and text features, and refines by memory."""

    def __init__(self, config: ModelConfig, word_width: int) -> None:
        super().__init__()
        channels, width = config.channels, config.text_width
        self.conditioning = Conditioning(word_width, width)
        self.seed = CoarseMap(width, channels)
        self.draft = nn.Sequential(conv3(2 * channels, channels), nn.ReLU())
        self.memory = DynamicMemory(channels, word_width)
        self.refine = nn.Sequential(*(paper_block(channels) for _ in range(config.how_layers)))

    def forward(self, features: Tensor, words: Words, aux: AuxInputs) -> Edited:
        condition, divergence = self.conditioning(words.mean())
        draft = self.draft(torch.cat([self.seed(condition, features), features], 1))
        return Edited(self.refine(self.memory(draft, words)), draft=draft, penalty=divergence)
