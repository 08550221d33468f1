"""These settings say how a frame is read, and which objects may be pasted where."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from shards.support.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]
Ratio = Annotated[float, Field(gt=1, le=4)]


class CameraPrior(Settings):
    """Frames with no `camera` file are taken to come from Cityscapes' usual camera."""

    height_m: PositiveFloat = 1.22
    focal_length: PositiveFloat = 2.21
    """The focal length is in picture heights."""
    horizon: Share = 0.417
    """The horizon's share of the height from the top is a guess that each frame corrects."""


class CutoutRules(Settings):
    """These rules choose the objects that may be pasted, and limit how they are changed."""

    max_hidden_outline: Share = 0.03
    min_height: Share = 0.08
    """A cut-out is at least this share of the picture's height."""
    max_size_error: Ratio = 1.4
    """Its height by perspective is within this ratio of the usual one of its kind."""
    min_cutouts: PositiveInt = 8
    """A split with fewer whole objects takes its least hidden ones too."""
    full_variety: PositiveInt = 12
    """A kind with fewer cut-outs is pasted less often, in proportion."""
    max_enlargement: Ratio = 3.0
    max_bearing_change: Share = 0.12
    """It is pasted within this share of the width from where it, or its mirror image, was seen."""


class PlacementRules(Settings):
    """These rules say where an object may stand."""

    min_distance_m: PositiveFloat = 7.0
    max_distance_m: PositiveFloat = 32.0
    min_supported: Share = 0.92
    """This share of the visible ground under an object must be a surface that bears it."""
    min_visible_fraction: Share = 0.75
    max_area: Share = 0.2
    max_covered_objects: Share = 0.3
    """At most this share of a pasted object that is then edited may cover other objects."""
    clearance_m: NonNegativeFloat = 0.2
    max_kerb_distance_m: PositiveFloat = 1.5
