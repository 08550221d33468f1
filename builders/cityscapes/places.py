"""Choose what to paste and where: anywhere that suits it, or at a place that "add" can name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from builders.cityscapes.recipe import Recipe
from builders.scene.cutout import FAULT, Cutout
from builders.scene.placement import box_at, strays
from builders.scene.scene import Scene
from shards.masks import Box

BEARINGS = {
    "far_left": -0.39,
    "left": -0.26,
    "centre_left": -0.13,
    "centre": 0.0,
    "centre_right": 0.13,
    "right": 0.26,
    "far_right": 0.39,
}
DISTANCES_M = {"very_near": 7.0, "near": 10.0, "middle": 15.0, "far": 25.0}
BEARING_SLACK, DISTANCE_SLACK = 0.012, 0.03
"""An added object strays from its named place by these shares of the width and the distance."""
SIDESTEPS = (0, 0.02, -0.02, 0.04, -0.04)
"""Where the named place has the wrong surface, these shifts of bearing are tried in order."""
DRAWS = 48
CUTOUTS_PER_SPOT = 4
"""Few are tried, or the one cut-out that suits an awkward place would be pasted over and over."""


class CutoutPool:
    """A split pastes its own whole objects, or failing that the best that it has."""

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
        """Return the cut-outs of one kind, drawn by the recipe's weights and not by its count."""
        index = self._bounds.searchsorted(random.random() * self._bounds[-1])
        return list(self.by_kind.values())[index]


@dataclass(frozen=True, slots=True)
class Spot:
    cutout: Cutout
    box: Box
    surface: int
    side: str = ""
    distance: str = ""


def free_spots(
    scene: Scene,
    distances: tuple[float, float],
    cutouts: list[Cutout],
    recipe: Recipe,
    random: np.random.Generator,
) -> Iterator[Spot]:
    near, far = distances
    for across, along, chance in random.random((DRAWS, 3)).tolist():
        bearing, distance = 0.92 * (across - 0.5), near * (far / near) ** along
        if spot := _spot(scene, cutouts, bearing, distance, chance, recipe, random):
            yield Spot(*spot)


def named_spots(
    scene: Scene, cutouts: list[Cutout], recipe: Recipe, random: np.random.Generator
) -> Iterator[Spot]:
    names = [(side, distance) for side in BEARINGS for distance in DISTANCES_M]
    draws = random.random((len(names), 3)).tolist()
    for index in random.permutation(len(names)).tolist():
        (side, distance), (across, along, chance) = names[index], draws[index]
        bearing = BEARINGS[side] + BEARING_SLACK * (2 * across - 1)
        metres = DISTANCES_M[distance] * (1 + DISTANCE_SLACK * (2 * along - 1))
        outwards = 1 if bearing > 0 else -1
        for step in SIDESTEPS:
            aside = bearing + outwards * step
            if spot := _spot(scene, cutouts, aside, metres, chance, recipe, random):
                yield Spot(*spot, side, distance)
                break


def _spot(
    scene: Scene,
    cutouts: list[Cutout],
    bearing: float,
    distance: float,
    chance: float,
    recipe: Recipe,
    random: np.random.Generator,
) -> tuple[Cutout, Box, int] | None:
    """Pick a cut-out whose viewpoint suits this point of the ground, if its kind belongs there."""
    ground, kind, rules = scene.ground, cutouts[0].kind, recipe.bank
    column, foot = (bearing + 0.5) * ground.width, round(ground.foot_at(distance))
    if not 0 < foot < ground.height:
        return None
    surface = int(scene.labels[foot, int(column)])
    if chance >= kind.surfaces.get(surface, 0) or strays(
        scene, kind, column, foot, recipe.placement
    ):
        return None
    scale = ground.pixels_per_metre(foot)
    for draw in random.random(CUTOUTS_PER_SPOT).tolist():
        cutout = cutouts[int(draw * len(cutouts))]
        turn = abs(abs(cutout.bearing) - abs(bearing))
        if kind.name != "person" and turn > rules.max_bearing_change:
            continue
        sharp = cutout.height_m * scale <= rules.max_enlargement * len(cutout.labels)
        makeshift = cutout.flaw >= FAULT  # only a small folder has one, and nothing better
        if makeshift or (sharp and cutout.points_along_road(ground, bearing, distance)):
            box = box_at(ground, cutout, column, foot)
            return cutout.mirrored() if cutout.bearing * bearing < 0 else cutout, box, surface
    return None
