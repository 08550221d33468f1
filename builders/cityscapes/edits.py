"""The four operations. Each gives an edit, or says why it is unfit."""

from dataclasses import dataclass

import numpy as np

from builders.cityscapes.classes import PERSON
from builders.cityscapes.cutout import Cutout
from builders.cityscapes.fill import without
from builders.cityscapes.outline import outline
from builders.cityscapes.placement import Unfit, place
from builders.cityscapes.places import Spot, strays
from builders.cityscapes.recipe import Recipe
from builders.cityscapes.references import Reference, references
from builders.cityscapes.scene import Scene, Thing, window
from shards.masks import Box

OPS = ("add", "remove", "pull", "push")
MIN_NEW_PIXELS = 0.85
"""The share of an added object that must land on another class than its own."""
RATIO_TOLERANCE = 1.2
"""How far occlusion may take the growth of what is visible from that of the whole object."""


@dataclass(frozen=True, slots=True)
class Subject:
    """An object in its scene, with what lies behind it and its whole shape."""

    scene: Scene
    thing: Thing
    behind: Scene
    cutout: Cutout
    box: Box


@dataclass(frozen=True, slots=True)
class Edit:
    op: str
    source: Scene
    target: Scene
    before: Thing | None
    after: Thing | None
    naming: Spot | list[Reference]
    """The place to add at, or the ways to name the object."""


def add(scene: Scene, spot: Spot, recipe: Recipe) -> Edit:
    target, thing = place(scene, spot.cutout, spot.box, recipe.placement)
    check_distinct(target, thing, recipe)
    at = window(thing.box)
    if np.count_nonzero(scene.labels[at] != target.labels[at]) < MIN_NEW_PIXELS * thing.area:
        raise Unfit("merges with its like")
    return Edit("add", scene, target, None, thing, spot)


def pasted(scene: Scene, spot: Spot, recipe: Recipe) -> Subject:
    source, thing = place(scene, spot.cutout, spot.box, recipe.placement)
    check_distinct(source, thing, recipe)
    covered = sum(t.area for t in scene.things.values()) + thing.area
    covered -= sum(t.area for t in source.things.values())
    if covered > recipe.placement.max_covered_objects * thing.area:
        raise Unfit("hides other objects")
    return Subject(source, thing, scene, spot.cutout, spot.box)


def native(scene: Scene, thing: Thing, recipe: Recipe) -> Subject:
    behind, at = without(scene, thing), window(thing.box)
    revealed = behind.labels[at][scene.owners[at] == thing.number]
    if np.count_nonzero(revealed >= PERSON) > recipe.native.max_invented * thing.area:
        raise Unfit("hides other objects")
    return Subject(scene, thing, behind, Cutout.of(scene, thing), thing.box)


def change(op: str, subject: Subject, recipe: Recipe) -> Edit:
    """Remove, pull or push."""
    if not (names := references(subject.scene, subject.thing, recipe)):
        raise Unfit("ambiguous")
    if op == "remove":
        return Edit(op, subject.scene, subject.behind, subject.thing, None, names)
    ratio = recipe.pull_ratio if op == "pull" else 1 / recipe.pull_ratio
    box = subject.scene.ground.nearer(subject.box, ratio)
    target, moved = place(subject.behind, subject.cutout, box, recipe.placement)
    if strays(subject.behind, moved.kind, (box[0] + box[2]) / 2, box[3], recipe):
        raise Unfit("no support")
    check_distinct(target, moved, recipe)
    growth = (moved.area / subject.thing.area) ** 0.5
    if not 1 / RATIO_TOLERANCE < growth / ratio < RATIO_TOLERANCE:
        raise Unfit("mostly hidden")
    return Edit(op, subject.scene, target, subject.thing, moved, names)


def check_distinct(scene: Scene, thing: Thing, recipe: Recipe) -> None:
    """A label map has no instances, so the object must stand out from its own class."""
    if thing.area < recipe.min_object_area * scene.labels.size:
        raise Unfit("barely visible")
    if outline(scene, thing).merged > recipe.reference.max_merged_outline:
        raise Unfit("merges with its like")
