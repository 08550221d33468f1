"""Choose what an edit draws anew, piece by piece: whether there is another, its look, its box."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.nets.context import Seen
from timmodel.nets.finding import FIELDS, Found, marks, settled
from timmodel.nets.layers import WAVES, coordinates, layer_norm, mlp, waves
from timmodel.nets.looks import Looks

GLANCES = 4
"""The heads with which a piece attends to map and words."""
LOOK_WEIGHT = 0.5
SAMPLING_TEMPERATURE, MIN_ODDS = 0.7, 0.1
"""A seed draws among the choices that have at least these odds against the likeliest."""


class Pieces(NamedTuple):
    """Largest first. Those that are not there have no box."""

    looks: Tensor
    """(B, N)."""
    boxes: Tensor
    """(B, N, 4)."""


class Glance(nn.Module):
    """Attention by a few queries. Only they are projected, since the tokens are many."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = nn.Linear(channels, GLANCES * channels)
        self.merge = nn.Linear(GLANCES * channels, channels)
        self.mlp = mlp(channels, 3 * channels, channels)

    def forward(self, state: Tensor, seen: Seen) -> Tensor:
        batch, count, channels = state.shape
        queries = self.query(layer_norm(state)).view(batch, -1, channels) / math.sqrt(channels)
        scores = (queries @ seen.tokens.mT).masked_fill(~seen.visible[:, None], -math.inf)
        state = state + self.merge((scores.softmax(-1) @ seen.tokens).view(batch, count, -1))
        return state + self.mlp(layer_norm(state))


class Chooser(nn.Module):
    def __init__(self, channels: int, looks: int) -> None:
        super().__init__()
        self.looks = Looks(looks)
        self.codes = nn.Parameter(torch.zeros(looks, channels))
        self.describe = nn.Linear(self.looks.vectors.shape[1] - 1, channels, bias=False)
        self.start = nn.Linear(channels, channels)
        self.remember = mlp(channels + 2 * WAVES, channels, channels)
        self.what, self.where = Glance(channels), Glance(channels)
        self.more_head = nn.Linear(channels, 1)
        self.look_query = nn.Linear(channels, channels)
        self.recognise = nn.Linear(channels, channels)
        self.cell = nn.Linear(channels + WAVES, channels)
        self.mark = nn.Linear(WAVES, channels, bias=False)
        self.film = nn.Linear(channels, 2 * channels)
        self.head = nn.Linear(channels, FIELDS)
        nn.init.zeros_(self.more_head.weight)
        nn.init.constant_(self.more_head.bias, -0.5)  # untrained, it draws nothing

    def loss(self, seen: Seen, gist: Tensor, true: Pieces) -> Tensor:
        """Of each piece, given the true ones before it."""
        codes, there = self._codes(), true.boxes[..., 2] > 0
        own = F.embedding(true.looks, codes)
        told, marked = (x.cumsum(1) - x for x in self._traces(own, true.boxes, seen))
        state, more, looks = self._what(self.start(gist)[:, None] + told, seen, codes)
        found = self._where(state + own, seen, self._cells(seen) + self.mark(marked), true.looks)
        asked = F.pad(there, (1, 0), value=True)[:, :-1]
        stop = F.binary_cross_entropy_with_logits(more, there.float(), reduction="none")
        look = F.cross_entropy(looks.mT, true.looks, reduction="none")
        return (stop * asked + LOOK_WEIGHT * look * there + found.error(true.boxes)).sum(1).mean()

    def recognition_error(self, features: Tensor, looks: Tensor) -> Tensor:
        """(B,): the loss of naming the looks of objects from their (B, C) features."""
        logits = _matches(self.recognise(features), self._codes())
        return LOOK_WEIGHT * F.cross_entropy(logits, looks, reduction="none")

    def forward(self, seen: Seen, gist: Tensor, noise: Tensor) -> Pieces:
        """A piece for each row of `noise`, which is standard Gumbel, or zeros for the likeliest."""
        codes, cells, before = self._codes(), self._cells(seen), self.start(gist)[:, None]
        there, chosen = gist.new_ones((), dtype=torch.bool), []
        for luck in noise:
            state, more, looks = self._what(before, seen, codes)
            there = there & (more > 0)
            look = _shaken(self.looks.of_likeliest_kind(looks), luck).argmax(-1)
            found = self._where(state + codes[look], seen, cells, look)
            box = settled(_shaken(found.heat.flatten(2), luck.flip(0)), found.boxes.flatten(2, 3))
            chosen.append((look, box * there[..., None]))
            if len(chosen) < len(noise):
                told, marked = self._traces(codes[look], box, seen)
                before, cells = before + told, cells + self.mark(marked)
        return Pieces(*(torch.cat(part, 1) for part in zip(*chosen, strict=True)))

    def _codes(self) -> Tensor:
        """Looks that are alike get like codes, so what is learnt of one carries to the others."""
        return layer_norm(self.describe(self.looks.vectors[:, :-1]) + self.codes)

    def _cells(self, seen: Seen) -> Tensor:
        view = seen.view.movedim(1, -1)
        place = waves(coordinates(seen.view)).to(view.dtype).expand(len(view), -1, -1, -1)
        return self.cell(torch.cat([view, place], -1))[:, None]

    def _traces(self, codes: Tensor, boxes: Tensor, seen: Seen) -> tuple[Tensor, Tensor]:
        """What later pieces know of these: a summary, and each cell's place about their boxes."""
        return self.remember(torch.cat([codes, waves(boxes)], -1)), marks(boxes, seen.view)

    def _what(self, before: Tensor, seen: Seen, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state = layer_norm(self.what(before, seen))
        more = 2 * self.more_head(state)[..., 0].float()
        return state, more, _matches(self.look_query(state), codes)

    def _where(self, state: Tensor, seen: Seen, cells: Tensor, looks: Tensor) -> Found:
        scale, shift = self.film(layer_norm(self.where(state, seen)))[:, :, None, None].chunk(2, -1)
        fields = self.head(F.relu(cells * (1 + scale) + shift))
        return Found.read(fields, self.looks.sizes[looks][:, :, None, None])


def _matches(queries: Tensor, codes: Tensor) -> Tensor:
    return (queries @ codes.T).float() * 2 / math.sqrt(codes.shape[1])


def _shaken(logits: Tensor, luck: Tensor) -> Tensor:
    likely = logits >= logits.amax(-1, keepdim=True) + math.log(MIN_ODDS)
    scores = logits + SAMPLING_TEMPERATURE * luck[: logits.shape[-1]]
    return scores.masked_fill(~likely, -math.inf)
