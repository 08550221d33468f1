"""The geometry of an edit, settled before anything is painted.

The named object is pointed out. A moved label keeps its outline if it is copied through a warp.
What must be drawn anew (an added object, and any changed one in an RGB picture) is sketched by
stamping its pieces. All three are learnt from a sample's boxes, and idle without them.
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
    """What training knows of an edit."""

    boxes: Tensor
    """(B, 2, 4): the object in the source and in the target."""
    prototype: Tensor | None
    """(B,): the look that it has in an RGB source."""
    objects: DrawnObjects


class Placement(NamedTuple):
    warp: Tensor
    """(B, 3): as `Warper` gives it."""
    sketch: Tensor
    """(B, CHANNELS, H, W): the stamped pieces. In training, the true ones."""

    def grid(self, like: Tensor) -> Tensor:
        """(B, h, w, 2): where in the source each cell of `like` comes from."""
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
        """The view with the geometry drawn in, that geometry, and its loss if `true` is given."""
        view, loss = context.view, None
        grounded = self.grounding(view, features, true.boxes[:, 0] if true else None)
        gist = self.gist(torch.cat([grounded.role, grounded.form, view.mean((2, 3)), text], 1))
        warp = self.warper(view, gist)
        if true:
            objects = true.objects
            loss = GROUNDING_WEIGHT * self._grounding_loss(grounded, true)
            loss = loss + WARP_WEIGHT * warp_loss(warp, true.boxes)
            loss = loss + self.object_decoder.loss(context, gist, objects)
        else:
            assert noise is not None
            objects = self.object_decoder(context, gist, noise)
        sketch = self.object_decoder.prototypes.stamp(
            *objects, *(STRIDE * side for side in view.shape[2:])
        )
        placement, view = Placement(warp, sketch), view + grounded.marks
        geometry = torch.cat([placement.warped(view), pixel_unshuffle(sketch, STRIDE)], 1)
        return self.block(view + self.merge(geometry)), placement, loss

    def _grounding_loss(self, grounded: Grounded, true: Geometry) -> Tensor:
        """Few edits hang on the named object's colour or shape, so all practise seeing them."""
        assert grounded.error is not None
        if true.prototype is None:
            return grounded.error.mean()
        misread = self.object_decoder.recognition_error(grounded.form, true.prototype)
        return (grounded.error + misread * (true.boxes[:, 0, 2] > 0)).mean()
