"""Which of a frame's own objects can be edited without leaving a trace."""

from collections.abc import Iterator

from builders.cityscapes.cutout import Cutout
from builders.cityscapes.outline import outline
from builders.cityscapes.recipe import Recipe
from builders.cityscapes.scene import Scene, Thing

MAX_HIDDEN_OUTLINE_TO_REMOVE = 0.45


def editable(scene: Scene, recipe: Recipe) -> Iterator[tuple[Thing, tuple[str, ...]]]:
    """Each such object, and the operations that it allows."""
    rules = recipe.native
    for thing in scene.things.values():
        sized = recipe.min_changed_area * 0.7 <= thing.area / scene.labels.size <= rules.max_area
        if thing.crowd or not (sized and recipe.kind_weights.get(thing.kind_name)):
            continue
        edge = outline(scene, thing)
        if (
            edge.merged > recipe.reference.max_merged_outline
            or edge.covering > rules.max_covering_outline
            or edge.hidden > MAX_HIDDEN_OUTLINE_TO_REMOVE
        ):
            continue
        whole = thing.standing and not edge.truncated and edge.hidden <= rules.max_hidden_outline
        if whole and Cutout.of(scene, thing).size_error <= recipe.bank.max_size_error:
            yield thing, ("remove", "pull", "push")
        else:
            yield thing, ("remove",)
