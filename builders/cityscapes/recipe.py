"""Every choice that shapes the edits. Lengths in the picture are shares of its width or area."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from builders.cityscapes.classes import KINDS
from shards.settings import Settings, Size

BENCHMARK = "cityscapes-edits-v1"
"""Any change to what the default recipe puts in `test` needs a new version."""
TRAINING_OPTIONS = {"seed", "edits_per_frame"}

Share = Annotated[float, Field(ge=0, le=1)]
Ratio = Annotated[float, Field(gt=1, le=4)]


class Camera(Settings):
    """Cityscapes' usual camera, for frames with no `camera` file."""

    height_m: PositiveFloat = 1.22
    focal_length: PositiveFloat = 2.21
    """In picture heights."""
    horizon: Share = 0.417
    """From the top. It is only a first guess, which each frame's road and objects correct."""


class BankRules(Settings):
    max_hidden_outline: Share = 0.03
    min_height: Share = 0.08
    """Of the picture's height."""
    max_size_error: Ratio = 1.4
    """Between an object's height, as perspective gives it, and the usual one of its kind."""
    min_cutouts: PositiveInt = 8
    """A split with fewer whole objects takes its least hidden ones too."""
    full_variety: PositiveInt = 12
    """A kind with fewer cut-outs is pasted less often, in proportion."""
    max_enlargement: Ratio = 3.0
    max_bearing_change: Share = 0.12
    """How far sideways from where it was seen, or its mirror image, an object may be pasted."""


class PlacementRules(Settings):
    min_distance_m: PositiveFloat = 7.0
    max_distance_m: PositiveFloat = 32.0
    min_supported: Share = 0.92
    """Of the visible ground that the object stands on."""
    min_visible_fraction: Share = 0.75
    max_area: Share = 0.2
    max_covered_objects: Share = 0.3
    """Of a pasted object that is then edited. What it hides of others cannot be predicted."""
    clearance_m: NonNegativeFloat = 0.2
    max_kerb_distance_m: PositiveFloat = 1.5


class NativeRules(Settings):
    """For edits of a frame's own objects."""

    share: Share = 0.95
    """Of remove, pull and push edits, in frames that have a suitable object."""
    max_hidden_outline_to_remove: Share = 0.35
    max_hidden_outline_to_move: Share = 0.08
    max_covering_outline: Share = 0.25
    """Along other objects and clutter, whose hidden parts a fill cannot know."""
    max_invented: Share = 0.5
    """Of the hole, that goes to completing the objects behind."""
    max_area: Share = 0.15
    min_width_m: PositiveFloat = 0.6
    """Of one that the picture's edge cuts. Less is a sliver that nobody would name."""


class ReferenceRules(Settings):
    max_merged_outline: Share = 0.15
    """Along the object's own class, where a label map shows no boundary."""
    side_margin: Share = 0.08
    """From the middle of the picture to where left and right begin."""
    rival_margin: Share = 0.05
    """How far outside a named region, or behind in a sideways rank, any other must be."""
    distance_ratio: Ratio = 1.25
    min_counted_area: Share = 0.002
    """Of an object that "second from the left" or "next to the bus" relies on."""
    near_m: PositiveFloat = 14.0
    far_m: PositiveFloat = 22.0
    next_to_m: PositiveFloat = 1.5


class Recipe(Settings):
    size: Size = (512, 256)
    seed: int = 0
    edits_per_frame: Annotated[int, Field(ge=1, le=1000)] = 7
    held_out_edits_per_frame: Annotated[int, Field(ge=1, le=1000)] = 6
    attempts: PositiveInt = 12
    """For one edit, before another operation is tried."""
    pull_ratio: Ratio = 1.5
    """Pull divides the distance by this, and push multiplies it."""
    min_changed_area: Share = 0.0012
    min_object_area: Share = 0.0007
    bystander_share: Share = 0.2
    """Of edits whose source and target both get one more pasted object."""
    unseen_wording_share: Share = 0.15
    """Of `test`."""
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
    camera: Camera = Camera()
    bank: BankRules = BankRules()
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


RECIPES = {"default": Recipe(), "paper": Recipe(native=NativeRules(share=0), bystander_share=0)}
