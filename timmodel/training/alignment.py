"""Bring an RGB target into line with its source, so that a painter learns the edit alone.

In data such as CSS the light changes and untouched objects shift.
"""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from shards.masks import RGB_CHANGE, Box, shift_pixels
from timmodel.nets.layers import coordinates

MAX_GAIN = 1.25
"""A greater change of exposure is taken for the edit itself."""


def own_patches(mask: np.ndarray, boxes: list[Box]) -> np.ndarray:
    """The parts of a mask that touch the edited object's boxes, or all of it if none does.

    The others are things that turned. A long run would learn them by heart, and smudge their like.
    """
    count, numbered = cv2.connectedComponents(mask)
    patches, kept = np.asarray(numbered, np.int32), np.zeros(count, np.uint8)
    for x0, y0, x1, y1 in np.maximum(boxes, 0):
        kept[patches[y0:y1, x0:x1]] = 1
    return mask * kept.take(patches) if kept[1:].any() else mask


def aligned(
    source: Tensor, target: Tensor, mask: Tensor, boxes: Tensor, shift_fraction: float
) -> Tensor:
    """(B, H, W, 3) float, from a (B, H, W) mask and the edited object's (B, 2, 4) boxes.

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
    unshifted = before.clamp(-_highest(-after, reach), _highest(after, reach))
    return torch.where(edited[..., None], after, unshifted)


def _highest(images: Tensor, reach: int) -> Tensor:
    """Of the pixels that might have shifted to each place."""
    for axis, padding in (1, (0, 0, 0, 0, reach, reach)), (2, (0, 0, reach, reach)):
        padded, size = F.pad(images, padding, value=-torch.inf), images.shape[axis]
        for start in range(2 * reach + 1):
            images = images.maximum(padded.narrow(axis, start, size))
    return images
