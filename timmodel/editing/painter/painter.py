"""Decoders that paint over the source, so that what they leave alone comes back bit for bit.

A painter draws fields at a quarter of the working size. The fields are then read against the
source itself, at whatever size that has.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.editing.interface import Edited, Encoded
from timmodel.editing.painter.encoder import PATCH
from timmodel.editing.painter.prototypes import CHANNELS
from timmodel.layers import ChannelNorm, painter_block, pixel_shuffle, pixel_unshuffle

SUBPIXELS = PATCH**2
UNCHANGED_PRIOR = -4.0
SPECK_WINDOW, SPECK_PIXELS = 7, 4
"""At the working size, a change with fewer pixels than this in its window is a stray speck."""

Fields = list[Tensor]
"""A painter's outputs are fields of shape (B, N, H/4, W/4)."""


class Painter(nn.Module):
    def __init__(self, channels: int, blocks: int, *fields: int) -> None:
        super().__init__()
        width = channels // 2
        self.lift = nn.Conv2d(channels, 4 * width, 1)
        self.merge = nn.Conv2d(2 * width + CHANNELS * SUBPIXELS, width, 1)
        self.blocks = nn.Sequential(*(painter_block(width) for _ in range(blocks)), ChannelNorm())
        # Tensor cores want multiples of 8.
        self.head = nn.ModuleList(nn.Linear(width, n + -n % 8) for n in (SUBPIXELS, *fields))

    def forward(self, edited: Edited, encoded: Encoded) -> Fields:
        """The first field holds, for each pixel of a cell, its logit of being painted."""
        detail, placement = encoded.detail, edited.placement
        assert detail is not None
        if placement:
            moved, overlay = placement.warped(detail), pixel_unshuffle(placement.overlay, PATCH)
        else:
            moved = detail
            overlay = torch.zeros_like(detail[:, :1]).expand(-1, CHANNELS * SUBPIXELS, -1, -1)
        beside = self.merge(torch.cat([detail, moved, overlay], 1))
        cells = self.blocks(pixel_shuffle(self.lift(edited.features), 2) + beside).movedim(1, -1)
        fields = [head(cells) for head in self.head]
        overlay = overlay.movedim(1, -1).unflatten(-1, (SUBPIXELS, CHANNELS))
        return [field.movedim(-1, 1) for field in self._finished(fields, overlay)]

    def _finished(self, fields: Fields, overlay: Tensor) -> Fields:
        """Bias the channels-last fields to paint the overlay, unless they learn otherwise."""
        return [fields[0] - UNCHANGED_PRIOR * overlay[..., 0], *fields[1:]]


def unfolded(fields: Tensor, like: Tensor) -> Tensor:
    """Unfold fields that hold a value for each pixel of a cell, to the size of images `like`."""
    values = pixel_shuffle(fields, PATCH).float()
    size = like.shape[1:3]
    return values if values.shape[2:] == size else F.interpolate(values, size, mode="bilinear")


def opacity_logits(drawn: Fields, like: Tensor) -> Tensor:
    return 2 * unfolded(drawn[0], like)[:, 0] + UNCHANGED_PRIOR


def outline_loss(logits: Tensor, mask: Tensor, weight: Tensor | None = None) -> Tensor:
    """Add cross-entropy to a Dice loss, in which a small edit counts as much as a large one."""
    painted = logits.sigmoid() if weight is None else logits.sigmoid() * weight
    dice = (2 * (painted * mask).sum((1, 2)) + 1) / ((painted + mask).sum((1, 2)) + 1)
    return 2 * (1 - dice.mean()) + 20 * F.binary_cross_entropy_with_logits(logits, mask, weight)


def without_specks(painted: Tensor, drawn: Fields) -> Tensor:
    working = [PATCH * side for side in drawn[0].shape[2:]]
    density = F.interpolate(painted[:, None].float(), working, mode="area")
    for window in (SPECK_WINDOW, 1), (1, SPECK_WINDOW):
        padding = [side // 2 for side in window]
        density = F.avg_pool2d(density, window, 1, padding, divisor_override=1)
    density = F.interpolate(density, painted.shape[1:], mode="bilinear")
    return painted & (density[:, 0] >= SPECK_PIXELS)
