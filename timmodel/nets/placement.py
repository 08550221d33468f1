"""The geometry of an edit, settled before anything is painted.

The named object is pointed out. A moved label keeps its outline if it is copied through a warp.
What must be drawn anew (an added object, and any changed one in an RGB picture) is sketched by
stamping its pieces. All three are learnt from a sample's boxes, and idle without them.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.config import ModelConfig
from timmodel.nets.context import Seen
from timmodel.nets.layers import STRIDE, coordinates, painter_block, pixel_unshuffle
from timmodel.nets.looks import CHANNELS
from timmodel.nets.naming import Named, Namer
from timmodel.nets.pieces import Chooser, Pieces
from timmodel.nets.warp import Warper, drift

NAMING_WEIGHT, WARP_WEIGHT = 3, 30


class Geometry(NamedTuple):
    """What training knows of an edit."""

    boxes: Tensor
    """(B, 2, 4): the object in the source and in the target."""
    look: Tensor | None
    """(B,): the look that it has in an RGB source."""
    pieces: Pieces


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
        self.namer = Namer(channels)
        self.gist = nn.Sequential(nn.Linear(3 * channels + config.text_width, channels), nn.ReLU())
        self.warper = Warper(channels)
        self.chooser = Chooser(channels, config.looks)
        self.merge = nn.Conv2d(channels + CHANNELS * STRIDE**2, channels, 1)
        self.block = painter_block(channels)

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
        named = self.namer(view, features, true.boxes[:, 0] if true else None)
        gist = self.gist(torch.cat([named.role, named.form, view.mean((2, 3)), text], 1))
        warp = self.warper(view, gist)
        if true:
            pieces = true.pieces
            loss = NAMING_WEIGHT * self._naming_loss(named, true)
            loss = loss + WARP_WEIGHT * drift(warp, true.boxes)
            loss = loss + self.chooser.loss(seen, gist, pieces)
        else:
            assert noise is not None
            pieces = self.chooser(seen, gist, noise)
        sketch = self.chooser.looks.stamp(*pieces, *(STRIDE * side for side in view.shape[2:]))
        placement, view = Placement(warp, sketch), view + named.marks
        geometry = torch.cat([placement.warped(view), pixel_unshuffle(sketch, STRIDE)], 1)
        return self.block(view + self.merge(geometry)), placement, loss

    def _naming_loss(self, named: Named, true: Geometry) -> Tensor:
        """Few edits hang on the named object's colour or shape, so all practise seeing them."""
        assert named.error is not None
        if true.look is None:
            return named.error.mean()
        misread = self.chooser.recognition_error(named.form, true.look)
        return (named.error + misread * (true.boxes[:, 0, 2] > 0)).mean()
