"""In the one pass over the source files, each frame becomes a packed scene and a few cut-outs."""

import math
import pickle
import zlib
from dataclasses import dataclass

from builders.cityscapes.recipe import Recipe
from builders.files import File
from builders.scene.analysis import analyse, read_instances
from builders.scene.classes import OUT_OF_ROI
from builders.scene.cutout import Cutout, candidates
from builders.scene.scene import Scene

GRID = (512, 256)
"""Edits are worked out on this grid, so every size up to it gets the same ones."""


@dataclass(frozen=True, slots=True)
class PackedScene:
    """A frame's scene is compressed, so that the whole dataset fits in some tens of megabytes."""

    name: str
    packed: bytes

    def scene(self) -> Scene:
        return pickle.loads(zlib.decompress(self.packed))


def survey(
    recipe: Recipe, source: tuple[str, File, File | None]
) -> tuple[PackedScene, list[Cutout]] | None:
    """Read a frame from its name, instance map and camera file. Dummy labels give None."""
    name, instances, camera = source
    scale = math.ceil(max(side / grid for side, grid in zip(recipe.size, GRID, strict=True)))
    ids = read_instances(instances, (GRID[0] * scale, GRID[1] * scale))
    if ids.max() <= OUT_OF_ROI:
        return None
    scene = analyse(ids, recipe.camera, camera)
    frame = PackedScene(name, zlib.compress(pickle.dumps(scene, pickle.HIGHEST_PROTOCOL), 1))
    return frame, list(candidates(name, scene, recipe.bank))
