"""Turn an edit into a sample: maps at the asked size, an instruction, and what is known of it."""

from typing import Any

import numpy as np

from builders.cityscapes.edits import SceneEdit
from builders.cityscapes.places import Spot
from builders.cityscapes.recipe import Recipe
from builders.cityscapes.wordings import InstructionWriter
from builders.scene.placement import Unfit
from builders.scene.scene import Scene, Thing
from shards.images.pixels import resize, size_of
from shards.masks import NO_BOX, Box, bounding_box, difference_mask
from shards.sample import Meta, Sample


def check_visible(edit: SceneEdit, recipe: Recipe) -> None:
    source, target = edit.source.labels, edit.target.labels
    if np.count_nonzero(source != target) < recipe.min_changed_area * source.size:
        raise Unfit("barely visible")


def as_sample(frame: str, edit: SceneEdit, writer: InstructionWriter, recipe: Recipe) -> Sample:
    check_visible(edit, recipe)
    source, target = (resize(scene.labels, recipe.size) for scene in (edit.source, edit.target))
    mask = difference_mask(source, target)
    if not mask.any():
        raise Unfit("barely visible")

    thing = edit.before or edit.after
    assert thing
    ground = edit.source.ground
    extra: dict[str, Any] = {"horizon": round(ground.horizon / ground.height, 4)}
    if isinstance(edit.naming, Spot):
        instruction = writer.add(edit.naming)
    else:
        reference = writer.choose(edit.naming)
        instruction = writer.change(edit.op, thing.kind_name, reference)
        if reference.form.endswith("on_side"):
            extra["named_side"] = reference.side

    if thing.donor:
        extra["donor"] = thing.donor
    if bystanders := [
        {"object": t.kind.class_name, "box": _box(edit.source, t, recipe), "donor": t.donor}
        for t in edit.source.things.values()
        if t.donor and t is not edit.before
    ]:
        extra["bystanders"] = bystanders
    if writer.unseen:
        extra["unseen_wording"] = True
    meta = Meta(
        scene=frame,
        op=edit.op,
        object=thing.kind.class_name,
        origin="pasted" if thing.donor else "native",
        source_box=_box(edit.source, edit.before, recipe),
        target_box=_box(edit.target, edit.after, recipe),
        extra=extra,
    )
    return Sample(source, instruction, target, mask, meta)


def _box(scene: Scene, thing: Thing | None, recipe: Recipe) -> Box:
    if not thing:
        return NO_BOX
    if size_of(scene.owners) == recipe.size:
        return thing.box
    if (box := bounding_box(resize(scene.owners, recipe.size) == thing.number)) == NO_BOX:
        raise Unfit("barely visible")
    return box
