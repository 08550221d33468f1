"""Which of a frame's own objects can be edited without leaving a trace."""

from collections.abc import Iterator

from builders.cityscapes.cutout import Cutout
from builders.cityscapes.outline import outline
from builders.cityscapes.recipe import Recipe
from builders.cityscapes.scene import Scene, Thing


def editable(scene: Scene, recipe: Recipe) -> Iterator[tuple[Thing, tuple[str, ...]]]:
    """Each such object, and the operations that it allows."""
    rules = recipe.native
    for thing in scene.things.values():
        sized = recipe.min_object_area <= thing.area / scene.labels.size <= rules.max_area
        if thing.crowd or not (sized and recipe.kind_weights.get(thing.kind_name)):
            continue
        edge = outline(scene, thing)
        if (
            edge.accompanied
            or edge.merged > recipe.reference.max_merged_outline
            or edge.covering > rules.max_covering_outline
            or edge.hidden > rules.max_hidden_outline_to_remove
        ):
            continue
        width_m = (thing.box[2] - thing.box[0]) / scene.ground.pixels_per_metre(thing.foot)
        if edge.truncated and width_m < rules.min_width_m:
            continue
        whole = (
            thing.standing
            and not edge.truncated
            and edge.hidden <= rules.max_hidden_outline_to_move
        )
        cutout = Cutout.of(scene, thing)
        usual = cutout.size_error <= recipe.bank.max_size_error
        if whole and usual and cutout.damage() <= recipe.bank.max_hidden_outline:
            yield thing, ("remove", "pull", "push")
        else:
            yield thing, ("remove",)
