"""Attention over the map and the words together, so that "the nearest car" can compare cars."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.layers import (
    FOURIER_FEATURES,
    coordinates,
    fourier_features,
    layer_norm,
    mlp,
    per_channel,
)
from timmodel.text.encoder import Words

MAX_PLAIN_TOKENS = 768
"""Past this many tokens, as with a very long instruction, plain products would take gigabytes."""


class ContextFeatures(NamedTuple):
    view: Tensor
    """The attended feature map is (B, C, h, w)."""
    tokens: Tensor
    """The (B, T, C) tokens are the map's cells, and then the words."""
    visible: Tensor
    """This (B, T) bool attention mask is false where a word is absent."""


def _attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor) -> Tensor:
    if query.is_cuda or query.shape[-2] > MAX_PLAIN_TOKENS:
        return F.scaled_dot_product_attention(query, key, value, visible)
    # On a CPU, plain products are several times quicker than the fused kernel at these sizes.
    scores = (query / query.shape[-1] ** 0.5) @ key.mT
    return scores.add_(visible.to(scores.dtype).log()).softmax(-1) @ value


class AttentionLayer(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = max(n for n in range(2, max(2, channels // 64) + 1) if channels % n == 0)
        self.qkv = nn.Linear(channels, 3 * channels)
        self.merge = nn.Linear(channels, channels)
        self.mlp = mlp(channels, 3 * channels, channels)

    def forward(self, tokens: Tensor, visible: Tensor) -> Tensor:
        qkv = self.qkv(layer_norm(tokens)).unflatten(2, (3, self.heads, -1))
        query, key, value = (part.transpose(1, 2) for part in qkv.unbind(2))
        mixed = _attend(query, key, value, visible[:, None, None])
        tokens = tokens + self.merge(mixed.transpose(1, 2).flatten(2))
        return tokens + self.mlp(layer_norm(tokens))


class Context(nn.Module):
    """Compute the v of equation 5: features that know their position and the instruction."""

    def __init__(self, channels: int, word_width: int, text_width: int, layers: int) -> None:
        super().__init__()
        self.place = nn.Linear(FOURIER_FEATURES, channels)
        self.film = nn.Linear(text_width, 2 * channels)
        self.word = nn.Linear(word_width, channels)
        self.layers = nn.ModuleList(AttentionLayer(channels) for _ in range(layers))

    def forward(self, features: Tensor, words: Words, text: Tensor) -> ContextFeatures:
        place = self.place(fourier_features(coordinates(features))).movedim(-1, 0)
        scale, shift = per_channel(self.film(text)).chunk(2, 1)
        cells = ((features + place) * (1 + scale) + shift).movedim(1, -1).flatten(1, 2)
        count = cells.shape[1]
        tokens = torch.cat([cells, self.word(words.features)], 1)
        visible = F.pad(words.present, (count, 0), value=True)
        for layer in self.layers:
            tokens = layer(tokens, visible)
        tokens = layer_norm(tokens)
        view = tokens[:, :count].contiguous().unflatten(1, features.shape[2:]).movedim(-1, 1)
        return ContextFeatures(view, tokens, visible)
