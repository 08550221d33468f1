"""Word features from a pretrained BERT."""

import math
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.text.tokens import PADDING

MASKED_BIAS = -1e4
"""This attention bias masks a token, and fits in float16."""
MAX_WINDOW = 512
ALIKE = 8
"""A CPU encodes this many instructions of like length at a time, and so skips their padding."""


class Words(NamedTuple):
    features: Tensor
    """The word features are (B, L, D)."""
    present: Tensor
    """This (B, L) bool mask is false for padding and for the special first and last tokens."""

    def mean(self) -> Tensor:
        weights = self.present[..., None]
        return (self.features * weights).sum(1) / weights.sum(1)

    def softmax(self, scores: Tensor) -> Tensor:
        """Turn (B, ..., L) scores into weights over the words that are present."""
        present = self.present.view(len(scores), *[1] * (scores.ndim - 2), -1)
        return scores.float().masked_fill(~present, -math.inf).softmax(-1)


class WordEncoder(nn.Module):
    def __init__(self, bert: nn.Module, dropout: float) -> None:
        super().__init__()
        self.bert, self.dropout = bert, nn.Dropout(dropout)
        self.width: int = bert.config.hidden_size  # type: ignore[assignment, union-attr]
        positions: int = getattr(bert.config, "max_position_embeddings", MAX_WINDOW)
        self._window = min(MAX_WINDOW, positions)

    def train(self, mode: bool = True) -> Self:
        """A frozen BERT keeps its own dropout off."""
        super().train(mode)
        self.bert.train(mode and next(self.bert.parameters()).requires_grad)
        return self

    def forward(self, tokens: Tensor) -> Words:
        lengths = (tokens != PADDING).sum(1)
        if tokens.is_cpu and len(tokens) > ALIKE:
            order = lengths.argsort(stable=True)
            groups = [self._encode(trimmed(rows)) for rows in tokens[order].split(ALIKE)]
            padded = [F.pad(x, (0, 0, 0, tokens.shape[1] - x.shape[1])) for x in groups]
            features = torch.cat(padded)[order.argsort()]
        else:
            features = self._encode(tokens)
        position = torch.arange(tokens.shape[1], device=tokens.device)
        return Words(self.dropout(features), (position > 0) & (position < lengths[:, None] - 1))

    def _encode(self, tokens: Tensor) -> Tensor:
        """A text longer than BERT's positions is read in windows, so that none of it is lost."""
        if tokens.shape[1] > self._window:
            return torch.cat([self._encode(part) for part in tokens.split(self._window, 1)], 1)
        # Given a mask of two dimensions, transformers inspects it on the host, which would sync.
        bias = (MASKED_BIAS * (tokens == PADDING))[:, None, None, :].expand(
            -1, 1, tokens.shape[1], -1
        )
        return self.bert(tokens.clamp(min=0), attention_mask=bias)[0]


def trimmed(tokens: Tensor) -> Tensor:
    """Cut most of the padding that all rows share. This reads the tokens on the host."""
    longest = int((tokens != PADDING).any(0).sum())
    return tokens[:, : longest + -longest % 4]
