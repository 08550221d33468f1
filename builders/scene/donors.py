"""Choose the library object that suits a place, for an addition or a replacement.

An object suits a place if it is whole and sharp, needs no enlarging, and was seen from the same
side in the same light.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from builders.scene import positions
from builders.scene.classes import ObjectKind
from builders.scene.cutout import Cutout, width_error
from builders.scene.library import Library
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.placement import Unfit, box_at, drawn_in
from builders.scene.positions import Placing
from builders.scene.scene import Scene, Thing, window
from shards.masks import Box

CUTOUTS_TRIED = 4
"""At a given point, so many of the best cut-outs are tried before the edit is refused."""
PLACES_TRIED, PLACES_COMPARED = 60, 4
"""With no point given, the first few places that fit are compared by their best cut-outs."""
COVERING_COST = 6
"""A place costs this much for hiding as many pixels of other objects as the new one has."""

# A cut-out's cost adds up these terms, each for one unit of the fault that its docstring names.
FLAW_COST, SIZE_COST, USUAL_SIZE = 40, 8, 1.15
"""The faults are its hidden share, and the ratio to its kind's height beyond `USUAL_SIZE`."""
TURN_COST, WIDTH_COST = 18, 1.2
"""The faults are the change of bearing, and the `width_error` at the new place."""
MIRROR_COST = 3
"""A mirrored vehicle has mirrored lettering, and probably drives on the wrong side."""
ENLARGEMENT_COST, SHARPNESS_COST = 9, 8
"""The faults are the log of the enlargement, and the sharpness that it lacks."""
LIGHT_COSTS = np.array([3, 8, 8, 0.08, 2])
"""The faults are the differences in each measure of the light."""
TEMPERATURE = 0.35
"""Gumbel noise of this scale is taken from the costs, to vary the choice."""


@dataclass(frozen=True)
class Donors:
    """These are the library's objects of one kind, which may be pasted into one frame."""

    library: Library
    indices: np.ndarray
    kind: ObjectKind
    scene: Scene
    photo: LabelledPhoto | None
    random: np.random.Generator

    def at(self, point: tuple[float, int]) -> Placing:
        """Stand the best donor that fits at a column and row, or raise `Unfit`."""
        kind = positions.with_surfaces(self.kind, self.scene)
        return positions.first_fit(self.scene, self._tries(point), kind)

    def anywhere(self) -> Placing:
        """Stand a donor in plain view where its kind belongs, or raise `Unfit`."""
        fits = list(islice(self._free_fits(), PLACES_COMPARED))
        if not fits:
            raise Unfit("no place")
        return min(fits, key=lambda fit: fit[0])[1]

    def instead_of(self, thing: Thing, box: Box, cleared: Scene) -> Placing:
        """Stand a donor in the `cleared` scene, where the whole of `thing` had its box."""
        x0, top, x1, foot = box
        tries = self._tries(((x0 + x1) / 2, min(foot, cleared.ground.height - 1)))
        if self.kind is not thing.kind:
            kind = positions.with_surfaces(self.kind, self.scene, thing)
            return positions.first_fit(cleared, tries, kind)
        # Its like stood there, which proves the room and the ground, and gives the true size.
        cutout, box = next(tries)
        box = positions.as_tall(box, max(box[3] - top, 1))
        return Placing(cutout, box, *drawn_in(cleared, cutout, box, positions.PROVEN))

    def _tries(self, point: tuple[float, int]) -> Iterator[tuple[Cutout, Box]]:
        return ((cutout, box) for _, cutout, box in islice(self._ranked(point), CUTOUTS_TRIED))

    def _free_fits(self) -> Iterator[tuple[float, Placing]]:
        scene = self.scene
        for point in islice(positions.free_points(scene, self.kind, self.random), PLACES_TRIED):
            cost, cutout, box = next(self._ranked(point))
            with suppress(Unfit):
                placing = positions.stand(scene, cutout, box, self.kind, positions.FOUND)
                covered = scene.owners[window(box)][
                    placing.scene.owners[window(box)] == placing.thing.number
                ]
                yield cost + COVERING_COST * float(np.mean(covered > 0)), placing

    def _ranked(self, point: tuple[float, int]) -> Iterator[tuple[float, Cutout, Box]]:
        """Yield the donors with their costs and their boxes at a point, the best first."""
        costs, mirrored = self._costs(*point)
        noisy = costs - TEMPERATURE * self.random.gumbel(size=len(costs))
        for rank in noisy.argsort(kind="stable"):
            cutout = self.library.cutout(self.indices[rank])
            cutout = cutout.mirrored() if mirrored[rank] else cutout
            yield float(costs[rank]), cutout, box_at(self.scene.ground, cutout, *point)

    def _costs(self, column: float, foot: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each donor's cost at a point, and whether it is better mirrored there."""
        rows, ground, kind = self.library.objects[self.indices], self.scene.ground, self.kind
        bearing, height = column / ground.width - 0.5, kind.height * ground.pixels_per_metre(foot)
        costs = FLAW_COST * rows["flaw"] + SIZE_COST * np.maximum(
            rows["size_error"] - USUAL_SIZE, 0
        )
        costs += WIDTH_COST * width_error(
            ground, kind, rows["aspect"], bearing, ground.distance(foot)
        )
        turn_cost = 0 if kind.name == "person" else TURN_COST
        as_seen = turn_cost * abs(rows["bearing"] - bearing)
        mirrored = turn_cost * abs(rows["bearing"] + bearing) + MIRROR_COST
        costs += np.minimum(as_seen, mirrored)
        if self.photo:
            box = round(column - height / 2), round(foot - height), round(column + height / 2), foot
            box = self.photo.box_of(box, self.scene)
            height = box[3] - box[1]
            costs += abs(rows["light"] - self.photo.light(box)) @ LIGHT_COSTS
            costs += SHARPNESS_COST * (rows["sharpness"].max() - rows["sharpness"])
        costs += ENLARGEMENT_COST * np.maximum(np.log(height / rows["height"]), 0)
        return costs, mirrored < as_seen
