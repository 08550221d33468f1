"""What passes between an encoder, a method and a decoder."""

from typing import NamedTuple

from torch import Tensor

from timmodel.editing.painter.placement import Geometry, Placement


class Encoded(NamedTuple):
    features: Tensor
    detail: Tensor | None = None
    """Finer features, which a painter reads directly."""


class Hints(NamedTuple):
    """What a method is given beside the source and the words."""

    geometry: Geometry | None = None
    """In training."""
    mask: Tensor | None = None
    """In training, (B, 1, h, w): the true mask..."""
    use_mask: Tensor | None = None
    """...and (B,) bool: the samples in which it replaces the predicted one."""
    noise: Tensor | None = None
    """After training, a row for each piece that may be drawn: Gumbel noise from a seed, or 0."""


class Edited(NamedTuple):
    """A method's result. It leaves out what it does not have."""

    features: Tensor
    mask_logits: Tensor | None = None
    where_attention: Tensor | None = None
    how_attention: Tensor | None = None
    routes: Tensor | None = None
    placement: Placement | None = None
    placement_loss: Tensor | None = None
    draft: Tensor | None = None
    """Features of a first attempt, which are also decoded and held to the target."""
    penalty: Tensor | None = None
    """A loss of the method's own."""
