"""The recipe holds every choice that shapes the edits. Lengths are shares of the picture."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from builders.scene.classes import KINDS
from builders.scene.rules import CameraPrior, CutoutRules, PlacementRules, Ratio, Share
from shards.support.settings import Settings, Size

BENCHMARK = "cityscapes-edits-v1"
"""Any change to what the default recipe puts in `test` needs a new version."""
TRAINING_OPTIONS = {"seed", "edits_per_frame"}


class NativeRules(Settings):
    """These rules govern edits of a frame's own objects."""

    share: Share = 0.95
    """This share of removals, pulls and pushes takes a native object, where the frame has one."""
    max_hidden_outline_to_remove: Share = 0.35
    max_hidden_outline_to_move: Share = 0.08
    max_covering_outline: Share = 0.25
    """At most this share of the outline covers objects and clutter, which a fill cannot know."""
    max_invented: Share = 0.5
    """At most this share of the hole goes to completing the objects behind."""
    max_area: Share = 0.15
    min_width_m: PositiveFloat = 0.6
    """An object that the picture's edge cuts narrower than this is a sliver that nobody names."""


class ReferenceRules(Settings):
    max_merged_outline: Share = 0.15
    """At most this share of the outline meets its own class, where a label map shows no edge."""
    side_margin: Share = 0.08
    """Left and right begin this far from the middle of the picture."""
    rival_margin: Share = 0.05
    """Any other object must be this far outside a named region, or behind in a sideways rank."""
    distance_ratio: Ratio = 1.25
    min_counted_area: Share = 0.002
    """An object that "second from the left" or "next to the bus" relies on is at least so large."""
    near_m: PositiveFloat = 14.0
    far_m: PositiveFloat = 22.0
    next_to_m: PositiveFloat = 1.5


class Recipe(Settings):
    size: Size = (512, 256)
    seed: int = 0
    edits_per_frame: Annotated[int, Field(ge=1, le=1000)] = 7
    held_out_edits_per_frame: Annotated[int, Field(ge=1, le=1000)] = 6
    attempts: PositiveInt = 12
    """One edit gets this many attempts before another operation is tried."""
    pull_ratio: Ratio = 1.5
    """Pull divides the distance by this, and push multiplies it."""
    min_changed_area: Share = 0.0012
    min_object_area: Share = 0.0007
    bystander_share: Share = 0.2
    """In this share of edits, source and target both get one more pasted object."""
    unseen_wording_share: Share = 0.15
    """This share of `test` uses sentences that no other split has."""
    kind_weights: dict[str, NonNegativeFloat] = Field(
        default={
            "car": 22,
            "person": 22,
            "cyclist": 12,
            "bicycle": 12,
            "truck": 9,
            "bus": 9,
            "motorcyclist": 5,
            "motorcycle": 5,
            "train": 3,
            "caravan": 2,
            "trailer": 2,
        },
        validate_default=True,
    )
    camera: CameraPrior = CameraPrior()
    bank: CutoutRules = CutoutRules()
    placement: PlacementRules = PlacementRules()
    native: NativeRules = NativeRules()
    reference: ReferenceRules = ReferenceRules()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        known = [name for name, kind in KINDS.items() if kind.surfaces]
        if unknown := sorted(set(self.kind_weights) - set(known)):
            raise ValueError(f"kind_weights has {unknown[0]}; the kinds are {', '.join(known)}")
        if self.placement.min_distance_m >= self.placement.max_distance_m:
            raise ValueError("placement.min_distance_m must be under max_distance_m")
        return self

    @property
    def benchmark(self) -> str | None:
        mine, frozen = (recipe.model_dump(exclude=TRAINING_OPTIONS) for recipe in (self, Recipe()))
        return BENCHMARK if mine == frozen else None


class PhotoRecipe(Recipe):
    """In a photo, touching objects can be told apart, so more of a frame's own can be edited."""

    photos: Literal[True] = True
    size: Size = (1024, 512)
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] = 90
    bystander_share: Share = 0
    """Whatever this is, a pasted object that is then edited gets a bystander."""
    native: NativeRules = NativeRules(
        share=1, max_hidden_outline_to_move=0.15, max_covering_outline=0.4, max_invented=0.6
    )
    reference: ReferenceRules = ReferenceRules(max_merged_outline=0.35)


PHOTO_RECIPES = {"default": PhotoRecipe(), "paper": PhotoRecipe(native=NativeRules(share=0))}
RECIPES = {"default": Recipe(), "paper": Recipe(native=NativeRules(share=0), bystander_share=0)}
