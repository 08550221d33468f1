"""Every option that affects a build of narratives."""

from pydantic import Field, NonNegativeFloat, PositiveInt

from shards.settings import Settings, Size


class Recipe(Settings):
    size: Size = (256, 256)
    """Images are stretched to it, as for SPADE, so that a trace keeps its coordinates."""
    test_share: float = Field(default=0.2, ge=0, lt=0.9)
    """Of the images, unless there are narratives of both COCO's `train` and `val`."""
    model1_iterations: PositiveInt = 10
    transition_power: NonNegativeFloat = 1
    hull_weight: NonNegativeFloat = 3
    """What a word's own hull label adds to that label's log-likelihood."""


RECIPES = {"default": Recipe(), "paper": Recipe(transition_power=10, hull_weight=0)}
