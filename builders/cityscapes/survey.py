"""In the one pass over the source files, each frame becomes a packed scene and a few cut-outs."""

import io
import math
import pickle
import zlib
from dataclasses import dataclass

import numpy as np
from PIL import Image

from builders.cityscapes.recipe import PhotoRecipe, Recipe
from builders.files import File
from builders.scene.analysis import analyse, read_instances
from builders.scene.classes import OUT_OF_ROI, RECTIFICATION
from builders.scene.cutout import Cutout, candidates
from builders.scene.scene import Scene
from shards.images.id_schemes import LABEL_IDS, likeliest_scheme
from shards.images.pixels import ASPECT_TOLERANCE
from shards.labels import class_ids
from shards.support.errors import InputError

GRID = (512, 256)
"""Edits are worked out on this grid, so every size up to it gets the same ones."""


@dataclass(frozen=True, slots=True)
class PackedScene:
    """A frame's scene is compressed, so that the whole dataset fits in some tens of megabytes."""

    name: str
    packed: bytes
    whole: bool
    """Whether it is known to show all of a frame, unstretched."""

    def scene(self) -> Scene:
        return pickle.loads(zlib.decompress(self.packed))


def survey(
    recipe: Recipe, source: tuple[str, File, File | None]
) -> tuple[PackedScene, list[Cutout]] | None:
    """Read a frame from its name, instance map and camera file. Dummy labels give None."""
    name, instances, camera = source
    scale = math.ceil(max(side / grid for side, grid in zip(recipe.size, GRID, strict=True)))
    scale = 1 if isinstance(recipe, PhotoRecipe) else scale  # whose edits are only planned here
    ids = read_instances(instances, (GRID[0] * scale, GRID[1] * scale))
    if ids.max() <= OUT_OF_ROI:
        return None
    if (scheme := likeliest_scheme(class_ids(ids).astype(np.uint8))) not in (None, LABEL_IDS):
        raise InputError(f"{instances} seems to hold {scheme}. Use the original instanceIds.")
    whole = _shows_whole_frame(instances, ids)
    scene = analyse(ids, recipe.camera, camera)
    frame = PackedScene(name, zlib.compress(pickle.dumps(scene, pickle.HIGHEST_PROTOCOL), 1), whole)
    return frame, list(candidates(name, scene, recipe.bank))


def _shows_whole_frame(file: File, ids: np.ndarray) -> bool:
    """Sizes and distances rest on the whole 2:1 view, which has a border on either side."""
    width, height = Image.open(io.BytesIO(file.read())).size
    bordered = bool(np.isin(ids[:, [0, -1]], (RECTIFICATION, OUT_OF_ROI)).mean(0).min() > 0.5)
    stretched = abs(width / height / 2 - 1) > ASPECT_TOLERANCE
    if stretched and not bordered:
        raise InputError(
            f"{file} is {width}x{height} and lacks Cityscapes' border, so it is a crop, in which "
            "sizes and distances would be wrong. Use whole frames; they may be scaled down."
        )
    return not stretched and (bordered or width < GRID[0])  # at which size the border can vanish
