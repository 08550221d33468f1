"""What passes between an encoder, a method and a decoder."""

from typing import NamedTuple

from torch import Tensor

from timmodel.editing.painter.placement import Geometry, Placement


class Encoded(NamedTuple):
    features: Tensor
    detail: Tensor | None = None
    """A painter reads these finer features directly."""


class AuxInputs(NamedTuple):
    """A method is given these beside the features and the words. Only `noise` is for inference."""

    geometry: Geometry | None = None
    mask: Tensor | None = None
    """The true mask is (B, 1, h, w)."""
    use_mask: Tensor | None = None
    """In these (B,) samples the true mask replaces the predicted one."""
    noise: Tensor | None = None
    """Each object that may be drawn has a row of Gumbel noise from a seed, or of zeros."""


class Edited(NamedTuple):
    """A method returns this, and leaves out the fields that it does not have."""

    features: Tensor
    mask_logits: Tensor | None = None
    where_attention: Tensor | None = None
    how_attention: Tensor | None = None
    routes: Tensor | None = None
    placement: Placement | None = None
    placement_loss: Tensor | None = None
    draft: Tensor | None = None
    """These first-stage features are also decoded and compared with the target."""
    penalty: Tensor | None = None
    """A method may add a loss of its own."""
