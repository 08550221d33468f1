"""Carry out one of the builder's edits of a label map on the frame's street, photo included."""

from builders.cityscapes.edits import SceneEdit
from builders.scene.placement import Unfit
from builders.scene.records import Refusal
from builders.scene.scene import Scene, Thing
from builders.scene.street import Street
from shards.images.pixels import size_of
from shards.masks import scaled_box

MAX_DRIFT = 0.25
"""An edge of the object may differ from the plan's by this share of its longer side."""


def replay(edit: SceneEdit, street: Street, pull_ratio: float) -> tuple[Street, Street, int]:
    """Return the source, the target and the edited object's id, from the untouched `street`.

    Pasted objects are chosen anew, to suit the photo's light and sharpness. If one then comes out
    too unlike the plan for the instruction to hold, or the street refuses, `Unfit` is raised.
    """
    instance = edit.before.instance if edit.before else 0
    try:
        for thing in edit.source.things.values():
            if thing.donor and thing is not edit.before:
                street, _ = _with(street, thing, edit.source)
        if edit.before and edit.before.donor:
            street, instance = _with(street, edit.before, edit.source)
        if not edit.after:
            return street, street.remove(instance), instance
        if not edit.before:
            return street, *_with(street, edit.after, edit.target)
        target = (street.pull if edit.op == "pull" else street.push)(instance, pull_ratio)
    except Refusal:
        raise Unfit("does not fit the photo") from None
    return street, target, _checked(target, edit.after, edit.target)


def _with(street: Street, thing: Thing, plan: Scene) -> tuple[Street, int]:
    """Add an object of the thing's kind where the plan has it, and return its id too."""
    x0, _, x1, foot = scaled_box(thing.box, size_of(plan.labels), size_of(street.labels))
    street = street.add(thing.kind_name, (x0 + x1) / 2, foot)
    return street, _checked(street, thing, plan)


def _checked(street: Street, thing: Thing, plan: Scene) -> int:
    """Return the id of the object that was placed last, if it stands as the plan has `thing`."""
    assert street.record and street.record.target_box
    planned = scaled_box(thing.box, size_of(plan.labels), size_of(street.labels))
    drift = max(abs(a - b) for a, b in zip(planned, street.record.target_box, strict=True))
    if drift > MAX_DRIFT * max(planned[2] - planned[0], planned[3] - planned[1]):
        raise Unfit("does not fit the photo")
    return street.record.objects[0]
