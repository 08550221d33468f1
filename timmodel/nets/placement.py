"""The geometry of an edit, settled before anything is painted.

A moved label keeps its outline if it is copied through a warp. What must be drawn anew (an added
object, and any changed one in an RGB picture) is sketched by stamping its pieces.
Both are learnt from the boxes in a sample's JSON, and idle without them.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.config import ModelConfig
from timmodel.nets.context import Seen
from timmodel.nets.finding import FIELDS, Found
from timmodel.nets.layers import STRIDE, coordinates, painter_block, pixel_unshuffle
from timmodel.nets.looks import CHANNELS
from timmodel.nets.pieces import Chooser, Pieces

WARP_WEIGHT = 10
USUAL_LOG_SIZE = -2.0


class Geometry(NamedTuple):
    """What training knows of an edit."""

    boxes: Tensor
    """(B, 2, 4): the object in the source and in the target."""
    look: Tensor | None
    """(B,): the look that it has in an RGB source."""
    pieces: Pieces


class Placement(NamedTuple):
    warp: Tensor
    """(B, 3): scale and shift, from a position in the target to its position in the source."""
    sketch: Tensor
    """(B, CHANNELS, H, W): the stamped pieces. In training, the true ones."""

    def grid(self, like: Tensor) -> Tensor:
        """(B, h, w, 2): where in the source each cell of `like` comes from."""
        warp = self.warp.detach()[:, None, None]
        return coordinates(like) * warp[..., :1] + warp[..., 1:]

    def warped(self, features: Tensor) -> Tensor:
        moved = F.grid_sample(features.float(), self.grid(features), align_corners=False)
        return moved.to(features.dtype, memory_format=torch.channels_last)


def drift(warp: Tensor, boxes: Tensor) -> Tensor:
    """How far the warp carries the target box's corners from the source box's."""
    corners = torch.stack([boxes[..., :2] + side * boxes[..., 2:] / 2 for side in (-1, 1)], 2)
    carried = corners[:, 1] * warp[:, None, :1] + warp[:, None, 1:]
    moving = (carried - corners[:, 0]).abs().mean((1, 2))
    resting = ((warp[:, :1] - 1).abs() + warp[:, 1:].abs()).mean(1)
    return torch.where((boxes[..., 2] > 0).all(1), moving, resting / 4).mean()


class Placer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        channels, text_width = config.channels, config.text_width
        self.head = nn.Conv2d(channels, FIELDS, 1)
        self.gist = nn.Sequential(nn.Linear(3 * channels + text_width, channels), nn.ReLU())
        self.warp_head = nn.Linear(channels, 3)
        self.chooser = Chooser(channels, config.looks)
        self.merge = nn.Conv2d(channels + CHANNELS * STRIDE**2, channels, 1)
        self.block = painter_block(channels)
        nn.init.zeros_(self.warp_head.weight)
        nn.init.zeros_(self.warp_head.bias)

    def forward(
        self,
        features: Tensor,
        seen: Seen,
        text: Tensor,
        true: Geometry | None,
        noise: Tensor | None,
    ) -> tuple[Tensor, Placement, Tensor | None]:
        """The view with the geometry drawn in, that geometry, and its loss if `true` is given."""
        view, loss = seen.view, None
        named = Found.read(self.head(view).movedim(1, -1), USUAL_LOG_SIZE)
        attention = named.heat.flatten(1).softmax(1)[:, None].to(view.dtype)
        role, form = ((attention @ x.movedim(1, -1).flatten(1, 2))[:, 0] for x in (view, features))
        gist = self.gist(torch.cat([role, form, view.mean((2, 3)), text], 1))
        moves = self.warp_head(gist).float()
        warp = torch.cat([(moves[:, :1] / 8).exp(), moves[:, 1:] / 16], 1)
        if true:
            pieces = true.pieces
            loss = self._naming_loss(named, form, true) + WARP_WEIGHT * drift(warp, true.boxes)
            loss = loss + self.chooser.loss(seen, gist, pieces)
        else:
            assert noise is not None
            pieces = self.chooser(seen, gist, noise)
        sketch = self.chooser.looks.stamp(*pieces, *(STRIDE * side for side in view.shape[2:]))
        placement = Placement(warp, sketch)
        geometry = torch.cat([placement.warped(view), pixel_unshuffle(sketch, STRIDE)], 1)
        return self.block(view + self.merge(geometry)), placement, loss

    def _naming_loss(self, named: Found, form: Tensor, true: Geometry) -> Tensor:
        """Few edits hang on the named object's colour or shape, so all practise seeing them."""
        box = true.boxes[:, 0]
        error = named.error(box)
        if true.look is not None:
            error = error + self.chooser.recognition_error(form, true.look) * (box[:, 2] > 0)
        return error.mean()
