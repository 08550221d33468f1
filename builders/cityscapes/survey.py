"""The one pass over the source files: each frame becomes a packed scene and a few cut-outs."""

import math
import pickle
import zlib
from dataclasses import dataclass

import numpy as np
from PIL import Image

from builders.cityscapes.bank import candidates
from builders.cityscapes.classes import BICYCLE, OUT_OF_ROI, PERSON
from builders.cityscapes.cutout import Cutout
from builders.cityscapes.depth import feet_map, with_foot
from builders.cityscapes.ground import calibrated_ground, estimated_ground
from builders.cityscapes.recipe import Recipe
from builders.cityscapes.scene import Scene
from builders.cityscapes.things import find_things
from builders.files import File
from shards.errors import InputError
from shards.images import open_image
from shards.labels import IDS_PER_CLASS, class_ids

GRID = (512, 256)
"""Edits are worked out on this grid, so every size up to it gets the same ones."""


@dataclass(frozen=True, slots=True)
class Frame:
    """A scene, compressed so that the whole dataset fits in some tens of megabytes."""

    name: str
    packed: bytes

    def scene(self) -> Scene:
        return pickle.loads(zlib.decompress(self.packed))


def survey(
    recipe: Recipe, source: tuple[str, File, File | None]
) -> tuple[Frame, list[Cutout]] | None:
    """From a frame's name, instance map and camera file. None if its labels are dummies."""
    name, instances, camera = source
    scale = math.ceil(max(side / grid for side, grid in zip(recipe.size, GRID, strict=True)))
    ids = read_instances(instances, (GRID[0] * scale, GRID[1] * scale))
    if ids.max() <= OUT_OF_ROI:
        return None
    scene = analyse(ids, recipe, camera)
    frame = Frame(name, zlib.compress(pickle.dumps(scene, pickle.HIGHEST_PROTOCOL), 1))
    return frame, list(candidates(name, scene, recipe.bank))


def read_instances(file: File, size: tuple[int, int]) -> np.ndarray:
    image = open_image(file.read(), file)
    sixteen_bit = image.mode.startswith("I")
    if not sixteen_bit and (image.mode != "L" or np.asarray(image).max() > OUT_OF_ROI):
        raise InputError(
            f"{file} is an 8-bit picture (mode {image.mode}), which cannot hold instance ids. "
            "Use the 16-bit file from gtFine_trainvaltest.zip, unconverted."
        )
    ids = np.asarray(image.resize(size, Image.Resampling.NEAREST)).astype(np.uint16)
    unknown = (ids > BICYCLE) & (ids < PERSON * IDS_PER_CLASS)
    unknown |= ids >= (BICYCLE + 1) * IDS_PER_CLASS
    if unknown.any():
        raise InputError(
            f"{file} holds {ids[unknown][0]}, which is no Cityscapes instance id. Use the "
            "original instanceIds: not train ids, and resized by nearest neighbour only."
        )
    return ids


def analyse(ids: np.ndarray, recipe: Recipe, camera: File | None = None) -> Scene:
    labels = class_ids(ids).astype(np.uint8)
    owners, things = find_things(ids, labels)
    if camera:
        ground = calibrated_ground(camera, ids.shape[1], ids.shape[0])
    else:
        standing = [(t.kind, t.box) for t in things.values() if t.standing and not t.crowd]
        ground = estimated_ground(labels, standing, recipe.camera)
    things = {number: with_foot(thing, ground) for number, thing in things.items()}
    return Scene(labels, owners, feet_map(labels, owners, things), things, ground)
