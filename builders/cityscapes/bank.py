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
HOPELESS_HEIGHT = 0.7
"""Likewise one under this share of the recipe's least height."""
FAULT = 0.15
"""Being small, oddly sized or crosswise ranks like having this much of the outline hidden."""
HEIGHT_SPREAD = 0.08
"""A pasted object is within this share of its kind's usual height: the rest is horizon error."""


def candidates(frame: str, scene: Scene, rules: BankRules) -> Iterator[Cutout]:
    """The frame's untruncated objects that stand on the ground, each with its flaws summed up."""
    ground = scene.ground
    for thing in scene.things.values():
        height = (thing.box[3] - thing.box[1]) / ground.height
        if thing.crowd or not (thing.standing and thing.kind.surfaces):
            continue
        if height < HOPELESS_HEIGHT * rules.min_height:
            continue
        edge = outline(scene, thing)
        if edge.truncated or edge.hidden > HOPELESS_OUTLINE:
            continue
        cutout = Cutout.of(scene, thing, f"{frame}#{thing.instance}")
        faults = (
            height < rules.min_height,
            cutout.size_error > rules.max_size_error,
            not cutout.points_along_road(ground, cutout.bearing, ground.distance(thing.foot)),
        )
        low, high = (thing.kind.height * (1 + side * HEIGHT_SPREAD) for side in (-1, 1))
        yield replace(
            cutout,
            height_m=min(max(cutout.height_m, low), high),
            flaw=max(edge.hidden, cutout.damage()) + FAULT * sum(faults),
        )


class Bank:
    def __init__(self, cutouts: Iterable[Cutout], recipe: Recipe) -> None:
        rules, weights = recipe.bank, recipe.kind_weights
        ranked = sorted((c for c in cutouts if weights.get(c.kind_name)), key=lambda c: c.flaw)
        self.whole = sum(cutout.flaw <= rules.max_hidden_outline for cutout in ranked)
        kept = ranked[: max(self.whole, rules.min_cutouts)]
        self.flawed = len(kept) - self.whole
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
