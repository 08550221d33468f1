"""Make sense of the ids, points and class names that a user gives an edit, or refuse them."""

from collections.abc import Set

import numpy as np

from builders.scene.classes import KIND_OF_NAME, ObjectKind
from builders.scene.ground import Ground
from builders.scene.library import Library
from builders.scene.records import Refusal
from builders.scene.scene import Scene, Thing
from shards.labels import IDS_PER_CLASS

IDS_LISTED = 12
"""A refusal suggests at most so many ids."""


def find_thing(op: str, scene: Scene, instance: int) -> Thing:
    if not isinstance(instance, int | np.integer):
        raise Refusal(op, f"Name the object by its instance id, such as 26003, not {instance!r}.")
    things = {i: thing for thing in scene.things.values() for i in thing.ids}
    if instance in things:
        return things[instance]
    alike = [i for i in things if i // IDS_PER_CLASS in (instance, instance // IDS_PER_CLASS)]
    ids = sorted(alike or things)
    listed = ", ".join(map(str, ids[:IDS_LISTED])) + (" and more" if ids[IDS_LISTED:] else "")
    cure = f"Choose one of {listed}." if ids else "It has no object with an instance id."
    raise Refusal(op, f"The frame has no object {instance}. {cure}")


def ground_point(op: str, ground: Ground, x: float | None, y: float | None) -> tuple[float, int]:
    """Return the column and row of a point that lies in the picture, below the horizon."""
    if x is None or y is None:
        raise Refusal(op, "A point needs both x and y.")
    first = max(int(ground.horizon) + 2, 0)
    if not (0 <= x < ground.width and first <= y < ground.height):
        raise Refusal(
            op,
            f"The point ({x:g}, {y:g}) is not on the ground. Choose x from 0 to "
            f"{ground.width - 1}, and y from {first}, below the horizon, to {ground.height - 1}.",
        )
    return x, int(y)


def on_offer(
    op: str, class_name: str, library: Library, frame: str, with_photo: bool
) -> np.ndarray:
    """Return the indices of the library's objects of a class, from other frames if it has any."""
    if library.lacks(class_name, with_photo):
        raise Refusal(
            op,
            f"The library has no whole {class_name}{' with a photo' * with_photo}. Take objects "
            "from more frames, or choose another class.",
        )
    offered = library.of_kind(kind_named(op, class_name), with_photo)
    foreign = offered & ~library.from_frame(frame)
    return np.flatnonzero(foreign if foreign.any() else offered)


def kind_named(op: str, class_name: str) -> ObjectKind:
    if class_name not in KIND_OF_NAME:
        names = ", ".join(KIND_OF_NAME)
        raise Refusal(op, f"{class_name!r} is no class of object. Choose from {names}.")
    return KIND_OF_NAME[class_name]


def fresh_ids(op: str, kind: ObjectKind, used: Set[int]) -> tuple[int, ...]:
    """Return an unused id for each of a kind's labels, above the used ones if there is room."""
    ids = []
    for label in kind.labels:
        every = range(label * IDS_PER_CLASS, (label + 1) * IDS_PER_CLASS)
        if not (free := [i for i in every if i not in used]):
            raise Refusal(op, f"The frame has used every id of label {label}. Start a new frame.")
        last = max((i for i in every if i in used), default=0)
        ids.append(next((i for i in free if i > last), free[0]))
    return tuple(ids)
