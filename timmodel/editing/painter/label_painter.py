"""Paint classes over a label map, along the outlines that it already has."""

import torch
import torch.nn.functional as F
from torch import Tensor

from timmodel.editing.interface import Edited
from timmodel.editing.painter.painter import (
    Fields,
    Painter,
    opacity_logits,
    outline_loss,
    without_specks,
)
from timmodel.layers import centres, coordinates

CLASS_POINTS = 192
"""The class loss is taken at this many changed pixels of each sample."""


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
        true = target.flatten(1).gather(1, points).long()
        error = F.cross_entropy(classes.mT, true, reduction="none")
        content = torch.where(counts[:, -1] > 0, error.mean(1), 0).mean()
        return {"outline": outline_loss(logits, mask), "content": content / 2}

    def compose(self, drawn: Fields, edited: Edited, source: Tensor) -> Tensor:
        logits, moved, arrives = self._read(drawn, edited, source)
        painted = without_specks(logits > 0, drawn).flatten(1)
        points = _covering(painted)
        classes = self._class_logits(drawn, source, moved, arrives, points).argmax(-1).byte()
        result = source.flatten(1).scatter(1, points, classes)
        return torch.where(painted, result, source.flatten(1)).view_as(source)

    def _read(self, drawn: Fields, edited: Edited, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each pixel's logit of being painted, its class under the warp, and its vote."""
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
        return opacity_logits(drawn, source) + 2 * (leaves + arrives), moved, arrives

    def _class_logits(
        self, drawn: Fields, source: Tensor, moved: Tensor, arrives: Tensor, points: Tensor
    ) -> Tensor:
        """Return (B, K, classes) logits at K flat pixel positions, barring a pixel's own class."""
        own, moved, arrives = (
            x.flatten(1).gather(1, points)[..., None] for x in (source, moved, arrives)
        )
        field = drawn[2][:, : self.classes].float()
        grid = coordinates(source).flatten(0, 1)[points][:, None]
        logits = 2 * F.grid_sample(field, grid, "bilinear", "border", False)[:, :, 0].mT
        ids = torch.arange(self.classes, device=source.device)
        return (logits + 2 * F.relu(arrives) * (ids == moved)).masked_fill(ids == own, -100)


def _covering(painted: Tensor) -> Tensor:
    """Return (B, K) flat positions covering the painted pixels. A GPU takes all to skip a sync."""
    if not painted.is_cpu:
        return torch.arange(painted.shape[1], device=painted.device).expand_as(painted)
    counts = painted.cumsum(1)
    ordinals = torch.arange(1, int(counts[:, -1].max()) + 1, device=painted.device)
    return torch.searchsorted(counts, torch.minimum(ordinals, counts[:, -1:]))
