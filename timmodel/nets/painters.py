"""Decoders that paint over the source, so that what they leave alone comes back bit for bit.

A painter draws fields at a quarter of the working size. The fields are then read against the
source itself, at whatever size that has.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.nets.interface import Edited, Encoded
from timmodel.nets.layers import ChannelNorm, centres, coordinates, painter_block, pixel_shuffle
from timmodel.nets.patches import PATCH
from timmodel.nets.placement import BOX_PLANES

SUBPIXELS = PATCH**2
UNCHANGED_PRIOR = -4.0
CLASS_POINTS = 192
"""Changed pixels of each sample at which the class is trained."""
SPECK_WINDOW, SPECK_PIXELS = 7, 4
"""At the working size, a change with fewer pixels than this in its window is a stray speck."""

Fields = list[Tensor]
"""Each is (B, N, H/4, W/4)."""


class Painter(nn.Module):
    def __init__(self, channels: int, blocks: int, *fields: int) -> None:
        super().__init__()
        width = channels // 2
        self.lift = nn.Conv2d(channels, 4 * width, 1)
        self.merge = nn.Conv2d(2 * width + BOX_PLANES, width, 1)
        self.blocks = nn.Sequential(*(painter_block(width) for _ in range(blocks)), ChannelNorm())
        # Tensor cores want multiples of 8.
        self.head = nn.ModuleList(nn.Linear(width, n + -n % 8) for n in (SUBPIXELS, *fields))

    def forward(self, edited: Edited, encoded: Encoded) -> Fields:
        """The first field holds, for each pixel of a cell, its logit of being painted."""
        detail, placement = encoded.detail, edited.placement
        assert detail is not None
        if placement:
            beside = [placement.warped(detail), placement.planes(detail)]
        else:
            beside = [detail, torch.zeros_like(detail[:, :1]).expand(-1, BOX_PLANES, -1, -1)]
        x = pixel_shuffle(self.lift(edited.features), 2) + self.merge(
            torch.cat([detail, *beside], 1)
        )
        cells = self.blocks(x).movedim(1, -1)
        return [head(cells).movedim(-1, 1) for head in self.head]


class RgbPainter(Painter):
    def __init__(self, channels: int, blocks: int) -> None:
        super().__init__(channels, blocks, 3 * SUBPIXELS)

    def losses(
        self, drawn: Fields, edited: Edited, source: Tensor, target: Tensor, mask: Tensor
    ) -> dict[str, Tensor]:
        logits, paint = _opacity(drawn, source), self._paint(drawn, source)
        # Paint is also trained where it is wrongly laid, so that such a slip hardly shows.
        weight = torch.maximum(mask, logits.detach().sigmoid() / 2)
        error = (paint - target).abs().mean(-1) / 32
        colour = (error * weight).sum((1, 2)) / (weight.sum((1, 2)) + 1)
        return {"outline": _outline_loss(logits, mask), "content": colour.mean()}

    def compose(self, drawn: Fields, edited: Edited, source: Tensor) -> Tensor:
        painted = _without_specks(_opacity(drawn, source) > 0, drawn)
        paint = self._paint(drawn, source).round().clamp(0, 255).byte()
        return torch.where(painted[..., None], paint, source)

    def _paint(self, drawn: Fields, like: Tensor) -> Tensor:
        return _spread(drawn[1], like).movedim(1, -1) * 64 + 128


class LabelPainter(Painter):
    """Beside a logit for each pixel, each cell holds four rows of a number for each class.

    Three rows raise or lower a pixel's logit by its class in the source and under the warp. So an
    erased or moved object keeps its exact outline. The last row says which class to paint.
    """

    def __init__(self, channels: int, blocks: int, classes: int) -> None:
        super().__init__(channels, blocks, 3 * classes, classes)
        self.classes = classes

    def losses(
        self, drawn: Fields, edited: Edited, source: Tensor, target: Tensor, mask: Tensor
    ) -> dict[str, Tensor]:
        logits, moved, arrives = self._read(drawn, edited, source)
        counts = mask.flatten(1).cumsum(1)
        shares = (centres(CLASS_POINTS, mask.device) + 1) / 2
        points = torch.searchsorted(counts, counts[:, -1:] * shares)
        classes = self._class_logits(drawn, source, moved, arrives, points)
        error = F.cross_entropy(
            classes.mT, target.flatten(1).gather(1, points).long(), reduction="none"
        )
        content = torch.where(counts[:, -1] > 0, error.mean(1), 0).mean()
        return {"outline": _outline_loss(logits, mask), "content": content / 2}

    def compose(self, drawn: Fields, edited: Edited, source: Tensor) -> Tensor:
        logits, moved, arrives = self._read(drawn, edited, source)
        painted = _without_specks(logits > 0, drawn).flatten(1)
        points = _covering(painted)
        classes = self._class_logits(drawn, source, moved, arrives, points).argmax(-1).byte()
        result = source.flatten(1).scatter(1, points, classes)
        return torch.where(painted, result, source.flatten(1)).view_as(source)

    def _read(self, drawn: Fields, edited: Edited, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Per pixel: the logit of being painted, the class under the warp, and its vote."""
        moved = source
        if edited.placement:
            grid = edited.placement.grid(source)
            moved = F.grid_sample(source[:, None].float(), grid, "nearest", "border", False)[:, 0]
        moved, own = moved.long(), source.long()
        (_, fields, height, width), device = drawn[1].shape, source.device
        rows = ((centres(source.shape[1], device) + 1) / 2 * height).long()
        columns = ((centres(source.shape[2], device) + 1) / 2 * width).long()
        cell = (rows[:, None] * width + columns) * fields
        second = moved + self.classes * (1 + (moved == own))
        wanted = torch.stack([cell + own, cell + second], 1)
        votes = drawn[1].movedim(1, -1).flatten(1).float().gather(1, wanted.flatten(1))
        leaves, arrives = votes.view_as(wanted).unbind(1)
        return _opacity(drawn, source) + 2 * (leaves + arrives), moved, arrives

    def _class_logits(
        self, drawn: Fields, source: Tensor, moved: Tensor, arrives: Tensor, points: Tensor
    ) -> Tensor:
        """(B, K, classes) at K flat pixel positions. A painted pixel cannot keep its class."""
        own, moved, arrives = (
            x.flatten(1).gather(1, points)[..., None] for x in (source, moved, arrives)
        )
        field = drawn[2][:, : self.classes].float()
        grid = coordinates(source).flatten(0, 1)[points][:, None]
        logits = 2 * F.grid_sample(field, grid, "bilinear", "border", False)[:, :, 0].mT
        ids = torch.arange(self.classes, device=source.device)
        return (logits + 2 * F.relu(arrives) * (ids == moved)).masked_fill(ids == own, -100)


def _spread(fields: Tensor, like: Tensor) -> Tensor:
    """Fields that hold a value for each pixel of a cell, at the size of the images `like`."""
    values = pixel_shuffle(fields, PATCH).float()
    size = like.shape[1:3]
    return values if values.shape[2:] == size else F.interpolate(values, size, mode="bilinear")


def _opacity(drawn: Fields, like: Tensor) -> Tensor:
    return 2 * _spread(drawn[0], like)[:, 0] + UNCHANGED_PRIOR


def _covering(painted: Tensor) -> Tensor:
    """(B, K) flat positions that include each painted pixel. A GPU takes all, to need no sync."""
    if painted.is_cuda:
        return torch.arange(painted.shape[1], device=painted.device).expand_as(painted)
    counts = painted.cumsum(1)
    ranks = torch.arange(1, int(counts[:, -1].max()) + 1, device=painted.device)
    return torch.searchsorted(counts, torch.minimum(ranks, counts[:, -1:]))


def _outline_loss(logits: Tensor, mask: Tensor) -> Tensor:
    """Dice, so that a small edit counts as much as a large one, and cross-entropy."""
    painted = logits.sigmoid()
    dice = (2 * (painted * mask).sum((1, 2)) + 1) / ((painted + mask).sum((1, 2)) + 1)
    return 2 * (1 - dice.mean()) + 20 * F.binary_cross_entropy_with_logits(logits, mask)


def _without_specks(painted: Tensor, drawn: Fields) -> Tensor:
    working = [PATCH * side for side in drawn[0].shape[2:]]
    density = F.interpolate(painted[:, None].float(), working, mode="area")
    for window in (SPECK_WINDOW, 1), (1, SPECK_WINDOW):
        density = F.avg_pool2d(
            density, window, 1, [side // 2 for side in window], divisor_override=1
        )
    return painted & (
        F.interpolate(density, painted.shape[1:], mode="bilinear")[:, 0] >= SPECK_PIXELS
    )
