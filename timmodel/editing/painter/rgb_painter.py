"""Paint over an RGB picture, with soft edges."""

import torch.nn.functional as F
from torch import Tensor

from shards.masks import RGB_CHANGE
from timmodel.editing.interface import Edited
from timmodel.editing.painter.encoder import PATCH
from timmodel.editing.painter.painter import (
    SUBPIXELS,
    UNCHANGED_PRIOR,
    Fields,
    Painter,
    opacity_logits,
    outline_loss,
    unfolded,
    without_specks,
)

UNSURE_WEIGHT = 0.1
"""A pixel near the change has this weight in the loss that keeps it unpainted."""
CLEAR = 0.15
"""RGB paint this near to an opacity of 0 or 1 is given exactly that."""
FAINT = 0.25
"""Below this opacity, the overlay's colour fades too."""


class RgbPainter(Painter):
    """Each pixel has an opacity, a colour, and a logit of taking the overlay's colour instead."""

    def __init__(self, channels: int, blocks: int) -> None:
        super().__init__(channels, blocks, 3 * SUBPIXELS, SUBPIXELS)

    def losses(
        self, drawn: Fields, edited: Edited, source: Tensor, target: Tensor, mask: Tensor
    ) -> dict[str, Tensor]:
        """A mask is noisy. Beside it, and where it holds no change, the blended result decides."""
        logits, near = opacity_logits(drawn, source), _dilated(mask)
        soft, before = logits.sigmoid(), source.float()
        # Paint that was fitted to the soft opacity would overshoot in `compose`, and leave a rim.
        opacity = soft + (_snapped(soft) - soft).detach()
        blended = before.lerp(self._paint(drawn, source), opacity[..., None])
        error = (blended - target).abs().mean(-1) / 32
        colour = (error * near).sum((1, 2)) / (mask.sum((1, 2)) + 1)
        sure = mask * ((target - before).abs().amax(-1) > RGB_CHANGE)
        outline = outline_loss(logits, sure, 1 - (1 - UNSURE_WEIGHT) * (near - sure))
        return {"outline": outline, "content": colour.mean()}

    def compose(self, drawn: Fields, edited: Edited, source: Tensor) -> Tensor:
        opacity = _snapped(opacity_logits(drawn, source).sigmoid())
        opacity = opacity * without_specks(opacity > 0, drawn)
        blended = source.float().lerp(self._paint(drawn, source), opacity[..., None])
        return blended.round().clamp(0, 255).byte()

    def _finished(self, fields: Fields, overlay: Tensor) -> Fields:
        opacity, own, copy_logits = super()._finished(fields, overlay)
        colour = overlay[..., 1:] / overlay[..., :1].clamp(min=FAINT)
        copied = (copy_logits + UNCHANGED_PRIOR * (1 - 2 * overlay[..., 0])).sigmoid()[..., None]
        own = own.view_as(colour)
        return [opacity, (own + copied * (colour - own)).flatten(3)]

    def _paint(self, drawn: Fields, like: Tensor) -> Tensor:
        return unfolded(drawn[1], like).movedim(1, -1) * 64 + 128


def _snapped(opacity: Tensor) -> Tensor:
    return ((opacity - CLEAR) / (1 - 2 * CLEAR)).clamp(0, 1)


def _dilated(mask: Tensor) -> Tensor:
    """Dilate a (B, H, W) mask to the cells that hold any of it, and those next to them."""
    cells = F.max_pool2d(F.avg_pool2d(mask[:, None], PATCH).ceil(), 3, 1, 1)
    return F.interpolate(cells, scale_factor=PATCH)[:, 0]
