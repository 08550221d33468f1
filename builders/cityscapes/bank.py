"""The objects that a split may paste: its own whole ones, or failing that the best it has."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from builders.cityscapes.cutout import Cutout
from builders.cityscapes.outline import outline
from builders.cityscapes.recipe import BankRules, Recipe
from builders.cityscapes.scene import Scene

HOPELESS_OUTLINE = 0.35
"""An object with more of its outline hidden is of no use even to a small folder."""
HEIGHT_SPREAD = 0.08
"""A pasted object is within this share of its kind's usual height: the rest is horizon error."""
WIDTH_RANGE = (0.6, 1.25)
"""Of a vehicle that points along the road, relative to the width expected at its bearing."""


def candidates(frame: str, scene: Scene, rules: BankRules) -> Iterator[Cutout]:
    for thing in scene.things.values():
        tall = thing.box[3] - thing.box[1] >= rules.min_height * scene.ground.height
        if thing.crowd or not (tall and thing.standing and thing.kind.surfaces):
            continue
        edge = outline(scene, thing)
        if edge.truncated or edge.hidden > HOPELESS_OUTLINE:
            continue
        cutout = Cutout.of(scene, thing, f"{frame}#{thing.number}")
        if cutout.size_error <= rules.max_size_error and _points_along_road(cutout, scene):
            usual = thing.kind.height
            low, high = usual * (1 - HEIGHT_SPREAD), usual * (1 + HEIGHT_SPREAD)
            height_m = min(max(cutout.height_m, low), high)
            yield replace(cutout, height_m=height_m, hidden=max(edge.hidden, cutout.damage()))


def _points_along_road(cutout: Cutout, scene: Scene) -> bool:
    """A vehicle seen across a junction would block the road anywhere else."""
    kind = cutout.kind
    if not kind.is_vehicle:
        return True
    focal_length = scene.ground.focal_length
    distance = focal_length * cutout.height_m / len(cutout.labels)
    side = kind.length * distance / (distance + kind.length / 2)
    expected = kind.width + side * abs(cutout.bearing) * scene.ground.width / focal_length
    return WIDTH_RANGE[0] <= cutout.aspect * kind.height / expected <= WIDTH_RANGE[1]


class Bank:
    def __init__(self, cutouts: Iterable[Cutout], recipe: Recipe) -> None:
        rules, weights = recipe.bank, recipe.kind_weights
        ranked = sorted((c for c in cutouts if weights.get(c.kind_name)), key=lambda c: c.hidden)
        self.whole = sum(cutout.hidden <= rules.max_hidden_outline for cutout in ranked)
        kept = ranked[: max(self.whole, rules.min_cutouts)]
        self.partly_hidden = len(kept) - self.whole
        self.by_kind: dict[str, list[Cutout]] = {}
        for cutout in kept:
            self.by_kind.setdefault(cutout.kind_name, []).append(cutout)
        self._bounds = np.cumsum(
            [weights[k] * min(len(c), rules.full_variety) for k, c in self.by_kind.items()]
        )

    def __bool__(self) -> bool:
        return bool(self.by_kind)

    def pick_kind(self, random: np.random.Generator) -> list[Cutout]:
        """The cut-outs of one kind, drawn by the recipe's weights and not by how common it is."""
        index = self._bounds.searchsorted(random.random() * self._bounds[-1])
        return list(self.by_kind.values())[index]
