"""The geometry of an edit, settled before anything is painted.

The named object is grounded. A moved label keeps its outline if it is copied through a warp.
What must be drawn anew (an added object, and any changed one in an RGB picture) is pasted from
prototypes into an overlay. All three are learnt from a sample's boxes, and idle without them.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.editing.config import ModelConfig
from timmodel.editing.painter.context import ContextFeatures
from timmodel.editing.painter.grounding import Grounded, Grounding
from timmodel.editing.painter.objects import DrawnObjects, ObjectDecoder
from timmodel.editing.painter.prototypes import CHANNELS
from timmodel.editing.painter.warp import Warper, warp_loss
from timmodel.layers import STRIDE, coordinates, painter_block, pixel_unshuffle

GROUNDING_WEIGHT, WARP_WEIGHT = 3, 30


class Geometry(NamedTuple):
    """Training supervises placement with this ground truth."""

    boxes: Tensor
    """The object's boxes in the source and in the target are (B, 2, 4)."""
    prototype: Tensor | None
    """In an RGB source, the named objects have these (B,) prototypes."""
    objects: DrawnObjects


class Placement(NamedTuple):
    warp: Tensor
    """The warp is a (B, 3) scale and shift, as `Warper` gives it."""
    overlay: Tensor
    """The pasted objects make a (B, CHANNELS, H, W) layer. In training they are the true ones."""

    def grid(self, like: Tensor) -> Tensor:
        """Return the (B, h, w, 2) positions in the source that the cells of `like` come from."""
        warp = self.warp.detach()[:, None, None]
        return coordinates(like) * warp[..., :1] + warp[..., 1:]

    def warped(self, features: Tensor) -> Tensor:
        moved = F.grid_sample(features.float(), self.grid(features), align_corners=False)
        return moved.to(features.dtype, memory_format=torch.channels_last)


class Placer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        channels = config.channels
        self.grounding = Grounding(channels)
        self.gist = nn.Sequential(nn.Linear(3 * channels + config.text_width, channels), nn.ReLU())
        self.warper = Warper(channels)
        self.object_decoder = ObjectDecoder(channels, config.prototypes)
        self.merge = nn.Conv2d(channels + CHANNELS * STRIDE**2, channels, 1)
        self.block = painter_block(channels)

    def forward(
        self,
        features: Tensor,
        context: ContextFeatures,
        text: Tensor,
        true: Geometry | None,
        noise: Tensor | None,
    ) -> tuple[Tensor, Placement, Tensor | None]:
        """Return the view with the placement merged in, the placement, and its loss in training."""
        view, loss = context.view, None
        grounded = self.grounding(view, features, true.boxes[:, 0] if true else None)
        pooled = [grounded.context, grounded.appearance, view.mean((2, 3)), text]
        condition = self.gist(torch.cat(pooled, 1))
        warp = self.warper(view, condition)
        if true:
            objects = true.objects
            loss = GROUNDING_WEIGHT * self._grounding_loss(grounded, true)
            loss = loss + WARP_WEIGHT * warp_loss(warp, true.boxes)
            loss = loss + self.object_decoder.loss(context, condition, objects)
        else:
            assert noise is not None
            objects = self.object_decoder(context, condition, noise)
        height, width = (STRIDE * side for side in view.shape[2:])
        overlay = self.object_decoder.prototypes.paste(*objects, height, width)
        placement, view = Placement(warp, overlay), view + grounded.pointer
        geometry = torch.cat([placement.warped(view), pixel_unshuffle(overlay, STRIDE)], 1)
        return self.block(view + self.merge(geometry)), placement, loss

    def _grounding_loss(self, grounded: Grounded, true: Geometry) -> Tensor:
        """Few edits depend on the named object's colour or shape, so all learn to recognise it."""
        assert grounded.error is not None
        if true.prototype is None:
            return grounded.error.mean()
        recognition = self.object_decoder.recognition_error(grounded.appearance, true.prototype)
        return (grounded.error + recognition * (true.boxes[:, 0, 2] > 0)).mean()
