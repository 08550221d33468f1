"""Each of the four operations gives an edit, or raises `Unfit` with the reason."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from builders.cityscapes.places import Spot
from builders.cityscapes.recipe import Recipe
from builders.cityscapes.references import Reference, references
from builders.scene.classes import PERSON
from builders.scene.cutout import Cutout
from builders.scene.fill import without
from builders.scene.objects import outline
from builders.scene.placement import Unfit, place, strays
from builders.scene.scene import Scene, Thing, window
from shards.masks import Box

OPS = ("add", "remove", "pull", "push")
MIN_NEW_PIXELS = 0.85
"""This share of an added object must land on another class than its own."""
RATIO_TOLERANCE = 1.2
"""Occlusion may change the visible part's growth by this ratio from the whole object's."""


@dataclass(frozen=True, slots=True)
class Subject:
    """The subject of an edit is an object in its scene, with its whole shape and what it hides."""

    scene: Scene
    thing: Thing
    behind: Scene
    cutout: Cutout
    box: Box


@dataclass(frozen=True, slots=True)
class SceneEdit:
    op: str
    source: Scene
    target: Scene
    before: Thing | None
    after: Thing | None
    naming: Spot | list[Reference]
    """The instruction names this place to add at, or the object in one of these ways."""


def editable(scene: Scene, recipe: Recipe) -> Iterator[tuple[Thing, tuple[str, ...]]]:
    """Yield each of the frame's objects that can be edited without a trace, with its operations."""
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


def add(scene: Scene, spot: Spot, recipe: Recipe) -> SceneEdit:
    target, thing = place(scene, spot.cutout, spot.box, recipe.placement)
    check_distinct(target, thing, recipe)
    at = window(thing.box)
    if np.count_nonzero(scene.labels[at] != target.labels[at]) < MIN_NEW_PIXELS * thing.area:
        raise Unfit("merges with its like")
    return SceneEdit("add", scene, target, None, thing, spot)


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


def change(op: str, subject: Subject, recipe: Recipe) -> SceneEdit:
    """Remove, pull or push the subject."""
    if not (names := references(subject.scene, subject.thing, recipe)):
        raise Unfit("ambiguous")
    if op == "remove":
        return SceneEdit(op, subject.scene, subject.behind, subject.thing, None, names)
    ratio = recipe.pull_ratio if op == "pull" else 1 / recipe.pull_ratio
    box = subject.scene.ground.nearer(subject.box, ratio)
    target, moved = place(subject.behind, subject.cutout, box, recipe.placement)
    if strays(subject.behind, moved.kind, (box[0] + box[2]) / 2, box[3], recipe.placement):
        raise Unfit("no support")
    check_distinct(target, moved, recipe)
    growth = (moved.area / subject.thing.area) ** 0.5
    if not 1 / RATIO_TOLERANCE < growth / ratio < RATIO_TOLERANCE:
        raise Unfit("mostly hidden")
    return SceneEdit(op, subject.scene, target, subject.thing, moved, names)


def check_distinct(scene: Scene, thing: Thing, recipe: Recipe) -> None:
    """A label map has no instances, so the object must stand out from its own class."""
    if thing.area < recipe.min_object_area * scene.labels.size:
        raise Unfit("barely visible")
    if outline(scene, thing).merged > recipe.reference.max_merged_outline:
        raise Unfit("merges with its like")
