"""The painter's objective, which aligns an RGB target with its source to learn the edit alone.

In data such as CSS the light changes and untouched objects shift.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from shards.masks import RGB_CHANGE, shift_pixels
from timmodel.editing.config import EditConfig
from timmodel.editing.interface import AuxInputs
from timmodel.editing.losses import EditObjective, change_mask
from timmodel.editing.network import EditNetwork
from timmodel.editing.painter.placement import Geometry
from timmodel.editing.paper.autoencoder import Generator
from timmodel.layers import coordinates
from timmodel.text.encoder import Words
from timmodel.training.objective import Batch, Losses

MAX_GAIN = 1.25
"""A greater change of exposure is taken for the edit itself."""


def aligned(
    source: Tensor, target: Tensor, mask: Tensor, boxes: Tensor, shift_fraction: float
) -> Tensor:
    """Return the aligned (B, H, W, 3) float target, given a (B, H, W) mask and (B, 2, 4) boxes.

    The target gets the source's exposure. Away from the object, each pixel then comes as near to
    the source as the target's values round it allow. That undoes a shift. The object's
    shadow, a part of the mask whose channels all move alike, is kept whole.
    """
    before, after = source.float(), target.float()
    ours, theirs = ((x.sum(-1) * (1 - mask)).sum((1, 2)) + 1 for x in (after, before))
    after = after * (theirs / ours).clamp(1 / MAX_GAIN, MAX_GAIN)[:, None, None, None]
    box = boxes[:, :, None, None]
    boxed = ((coordinates(mask) - box[..., :2]).abs() < box[..., 2:] / 2).all(-1).any(1)
    least, most = (after - before).aminmax(dim=-1)
    shadow = most - least < RGB_CHANGE
    edited = boxed | (mask > 0) & (shadow | ~boxed.any((1, 2), keepdim=True))
    reach = shift_pixels(shift_fraction, source.shape[2])
    unshifted = before.clamp(-_local_max(-after, reach), _local_max(after, reach))
    return torch.where(edited[..., None], after, unshifted)


def _local_max(images: Tensor, reach: int) -> Tensor:
    """Take the maximum over the pixels that might have shifted to each place."""
    for axis, padding in (1, (0, 0, 0, 0, reach, reach)), (2, (0, 0, reach, reach)):
        padded, size = F.pad(images, padding, value=-torch.inf), images.shape[axis]
        for start in range(2 * reach + 1):
            images = images.maximum(padded.narrow(axis, start, size))
    return images


class PainterObjective(EditObjective):
    """A painter learns the outline of the change, its content, and the mask of equation 5."""

    def __init__(
        self, network: EditNetwork, config: EditConfig, mirrorable: bool, shift_fraction: float
    ) -> None:
        super().__init__(network, config, mirrorable)
        self.shift_fraction = shift_fraction if network.palette is None else 0

    def forward(self, batch: Batch, words: Words, geometry: Geometry | None) -> Losses:
        source, target, mask = batch["source"], batch["target"], change_mask(batch).float()
        if self.shift_fraction:
            target = aligned(source, target, mask, batch["boxes"], self.shift_fraction)
        drawn, edited = self.network(source, words, AuxInputs(geometry))
        painter = self.network.decoder
        assert not isinstance(painter, Generator)
        painted = painter.losses(drawn, edited, source, target, mask)
        losses = {name: self.weights.image * loss for name, loss in painted.items()}
        if (logits := edited.mask_logits) is not None:
            touched = F.avg_pool2d(mask[:, None], mask.shape[-1] // logits.shape[-1]).ceil()
            losses["mask"] = self.weights.mask * F.binary_cross_entropy_with_logits(logits, touched)
        return losses | self.method_losses(edited)
