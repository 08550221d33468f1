"""The autoregressive object decoder: whether to draw one more object, its prototype and its box."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.editing.painter.boxes import OUTPUTS, BoxPrediction, box_encoding, mean_shift
from timmodel.editing.painter.context import ContextFeatures
from timmodel.editing.painter.prototypes import Prototypes
from timmodel.layers import FOURIER_FEATURES, coordinates, fourier_features, layer_norm, mlp

HEADS = 4
"""An object attends to the map and the words with this many heads."""
PROTOTYPE_WEIGHT = 0.5
SAMPLING_TEMPERATURE, MIN_ODDS = 0.7, 0.1
"""A seed draws among the choices that have at least these odds against the likeliest."""


class DrawnObjects(NamedTuple):
    """Objects come largest first, as (B, N) prototypes and (B, N, 4) boxes, zero where absent."""

    prototypes: Tensor
    boxes: Tensor


class CrossAttention(nn.Module):
    """A few queries attend to many tokens, so only the queries are projected."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = nn.Linear(channels, HEADS * channels)
        self.merge = nn.Linear(HEADS * channels, channels)
        self.mlp = mlp(channels, 3 * channels, channels)

    def forward(self, state: Tensor, context: ContextFeatures) -> Tensor:
        batch, count, channels = state.shape
        queries = self.query(layer_norm(state)).view(batch, -1, channels) / math.sqrt(channels)
        scores = (queries @ context.tokens.mT).masked_fill(~context.visible[:, None], -math.inf)
        state = state + self.merge((scores.softmax(-1) @ context.tokens).view(batch, count, -1))
        return state + self.mlp(layer_norm(state))


class ObjectDecoder(nn.Module):
    def __init__(self, channels: int, prototypes: int) -> None:
        super().__init__()
        self.prototypes = Prototypes(prototypes)
        self.codes = nn.Parameter(torch.zeros(prototypes, channels))
        self.describe = nn.Linear(self.prototypes.vectors.shape[1] - 1, channels, bias=False)
        self.start = nn.Linear(channels, channels)
        self.remember = mlp(channels + 2 * FOURIER_FEATURES, channels, channels)
        self.what, self.where = CrossAttention(channels), CrossAttention(channels)
        self.more_head = nn.Linear(channels, 1)
        self.prototype_query = nn.Linear(channels, channels)
        self.recognise = nn.Linear(channels, channels)
        self.cell = nn.Linear(channels + FOURIER_FEATURES, channels)
        self.mark = nn.Linear(FOURIER_FEATURES, channels, bias=False)
        self.film = nn.Linear(channels, 2 * channels)
        self.head = nn.Linear(channels, OUTPUTS)
        nn.init.zeros_(self.more_head.weight)
        nn.init.constant_(self.more_head.bias, -0.5)  # untrained, it draws nothing

    def loss(self, context: ContextFeatures, condition: Tensor, true: DrawnObjects) -> Tensor:
        """Return the teacher-forced loss, summed over the drawn objects."""
        codes, present = self._codes(), true.boxes[..., 2] > 0
        true_codes = F.embedding(true.prototypes, codes)
        history = self._history(true_codes, true.boxes, context)
        summaries, encodings = (x.cumsum(1) - x for x in history)
        state, more, logits = self._what(self.start(condition)[:, None] + summaries, context, codes)
        state, cells = state + true_codes, self._cells(context) + self.mark(encodings)
        predicted = self._where(state, context, cells, true.prototypes)
        reached = F.pad(present, (1, 0), value=True)[:, :-1]
        stop = F.binary_cross_entropy_with_logits(more, present.float(), reduction="none")
        prototype = F.cross_entropy(logits.mT, true.prototypes, reduction="none")
        error = stop * reached + PROTOTYPE_WEIGHT * prototype * present
        return (error + predicted.error(true.boxes)).sum(1).mean()

    def recognition_error(self, features: Tensor, prototypes: Tensor) -> Tensor:
        """Return the (B,) loss of classifying objects' (B, C) features into their prototypes."""
        logits = _matches(self.recognise(features), self._codes())
        return PROTOTYPE_WEIGHT * F.cross_entropy(logits, prototypes, reduction="none")

    def forward(self, context: ContextFeatures, condition: Tensor, noise: Tensor) -> DrawnObjects:
        """Decode an object for each row of `noise`: standard Gumbel, or zeros for the likeliest."""
        codes, cells, before = self._codes(), self._cells(context), self.start(condition)[:, None]
        present, chosen = condition.new_ones((), dtype=torch.bool), []
        for gumbel in noise:
            state, more, logits = self._what(before, context, codes)
            present = present & (more > 0)
            prototype = _gumbel_scores(self.prototypes.of_likeliest_kind(logits), gumbel).argmax(-1)
            predicted = self._where(state + codes[prototype], context, cells, prototype)
            heatmap = _gumbel_scores(predicted.heatmap.flatten(2), gumbel.flip(0))
            box = mean_shift(heatmap, predicted.boxes.flatten(2, 3))
            chosen.append((prototype, box * present[..., None]))
            if len(chosen) < len(noise):
                summaries, encodings = self._history(codes[prototype], box, context)
                before, cells = before + summaries, cells + self.mark(encodings)
        return DrawnObjects(*(torch.cat(part, 1) for part in zip(*chosen, strict=True)))

    def _codes(self) -> Tensor:
        """Embed similar prototypes alike, so that what is learnt of one carries to the others."""
        return layer_norm(self.describe(self.prototypes.vectors[:, :-1]) + self.codes)

    def _cells(self, context: ContextFeatures) -> Tensor:
        view = context.view.movedim(1, -1)
        place = fourier_features(coordinates(context.view)).to(view.dtype)
        return self.cell(torch.cat([view, place.expand(len(view), -1, -1, -1)], -1))[:, None]

    def _history(
        self, codes: Tensor, boxes: Tensor, context: ContextFeatures
    ) -> tuple[Tensor, Tensor]:
        """Encode objects for later ones to read: a summary, and each cell's offset from the box."""
        summaries = self.remember(torch.cat([codes, fourier_features(boxes)], -1))
        return summaries, box_encoding(boxes, context.view)

    def _what(
        self, before: Tensor, context: ContextFeatures, codes: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        state = layer_norm(self.what(before, context))
        more = 2 * self.more_head(state)[..., 0].float()
        return state, more, _matches(self.prototype_query(state), codes)

    def _where(
        self, state: Tensor, context: ContextFeatures, cells: Tensor, prototypes: Tensor
    ) -> BoxPrediction:
        film = self.film(layer_norm(self.where(state, context)))
        scale, shift = film[:, :, None, None].chunk(2, -1)
        outputs = self.head(F.relu(cells * (1 + scale) + shift))
        return BoxPrediction.read(outputs, self.prototypes.sizes[prototypes][:, :, None, None])


def _matches(queries: Tensor, codes: Tensor) -> Tensor:
    return (queries @ codes.T).float() * 2 / math.sqrt(codes.shape[1])


def _gumbel_scores(logits: Tensor, gumbel: Tensor) -> Tensor:
    likely = logits >= logits.amax(-1, keepdim=True) + math.log(MIN_ODDS)
    scores = logits + SAMPLING_TEMPERATURE * gumbel[: logits.shape[-1]]
    return scores.masked_fill(~likely, -math.inf)
