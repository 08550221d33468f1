"""Word features from a pretrained BERT, and the attention heads of equations 3 and 4."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from timmodel.tokens import PADDING

HIDDEN = -1e4
"""The attention bias that hides a token. It fits in float16."""


class Words(NamedTuple):
    features: Tensor
    """(B, L, D)."""
    present: Tensor
    """(B, L) bool: false for padding and for the special first and last tokens."""

    def mean(self) -> Tensor:
        weights = self.present[..., None]
        return (self.features * weights).sum(1) / weights.sum(1)

    def softmax(self, scores: Tensor) -> Tensor:
        """Weights over the words that are present, from (B, ..., L) scores."""
        present = self.present.view(len(scores), *[1] * (scores.ndim - 2), -1)
        return scores.float().masked_fill(~present, -math.inf).softmax(-1)


class WordEncoder(nn.Module):
    def __init__(self, bert: nn.Module, dropout: float) -> None:
        super().__init__()
        self.bert, self.dropout = bert, nn.Dropout(dropout)
        self.width: int = bert.config.hidden_size  # type: ignore[assignment, union-attr]

    def train(self, mode: bool = True) -> Self:
        """A frozen BERT keeps its own dropout off."""
        super().train(mode)
        self.bert.train(mode and next(self.bert.parameters()).requires_grad)
        return self

    def forward(self, tokens: Tensor) -> Words:
        real = tokens != PADDING
        # Given a mask of two dimensions, transformers inspects it on the host, which would sync.
        bias = (HIDDEN * ~real)[:, None, None, :].expand(-1, 1, tokens.shape[1], -1)
        features = self.bert(tokens.clamp(min=0), attention_mask=bias)[0]
        position = torch.arange(tokens.shape[1], device=tokens.device)
        present = (position > 0) & (position < real.sum(1, keepdim=True) - 1)
        return Words(self.dropout(features), present)


class AttentionHead(nn.Module):
    """Summarises an instruction. The query is the mean word joined to the mean image feature."""

    def __init__(self, word_width: int, channels: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(word_width + channels, width)
        self.key = nn.Linear(word_width, width, bias=False)
        self.value = nn.Linear(word_width, width)

    def forward(self, words: Words, features: Tensor) -> tuple[Tensor, Tensor]:
        """The summary (B, d) and the weight of each word (B, L).

        Keys and values are linear in the words, so the products are taken in the cheaper order.
        """
        query = self.query(torch.cat([words.mean(), features.mean((2, 3))], 1))
        scores = (words.features * (query @ self.key.weight)[:, None]).sum(2)
        weights = words.softmax(scores / math.sqrt(query.shape[1]))
        return self.value((weights[..., None] * words.features).sum(1)), weights
