"""The two heads that attend to the words: equations 3 and 4."""

import math

import torch
from torch import Tensor, nn

from timmodel.text.encoder import Words


class AttentionHead(nn.Module):
    """Summarise an instruction. The query is the mean word joined to the mean image feature.

    `bounded` keeps the scores' spread under 1. At a high rate, the softmax would otherwise settle
    on a single word and pass no more gradient.
    """

    def __init__(self, word_width: int, channels: int, width: int, bounded: bool = False) -> None:
        super().__init__()
        self.bounded = bounded
        self.query = nn.Linear(word_width + channels, width)
        self.key = nn.Linear(word_width, width, bias=False)
        self.value = nn.Linear(word_width, width)

    def forward(self, words: Words, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (B, d) summary and the (B, L) weight of each word.

        Keys and values are linear in the words, so the products are taken in the cheaper order.
        """
        query = self.query(torch.cat([words.mean(), features.mean((2, 3))], 1))
        scores = (words.features * (query @ self.key.weight)[:, None]).sum(2)
        scores = scores / math.sqrt(query.shape[1])
        if self.bounded:
            shares = words.present / words.present.sum(1, keepdim=True)
            scores = scores - (shares * scores).sum(1, keepdim=True)
            scores = scores * (1 + (shares * scores.square()).sum(1, keepdim=True)).rsqrt()
        weights = words.softmax(scores)
        return self.value((weights[..., None] * words.features).sum(1)), weights
