"""Read an instance map as a scene, ordering its parts by where each meets the ground."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from PIL import Image

from builders.files import File
from builders.scene.classes import (
    BICYCLE,
    CLUTTER,
    FIXED,
    OUT_OF_ROI,
    PERSON,
    POLES,
    SIGNS,
    UPRIGHT,
)
from builders.scene.ground import Ground, calibrated_ground, estimated_ground
from builders.scene.objects import NEIGHBOURS, find_things
from builders.scene.rules import CameraPrior
from builders.scene.scene import FOREMOST, Scene, Thing, window
from shards.images.pixels import open_image
from shards.labels import IDS_PER_CLASS, class_ids
from shards.support.errors import InputError

OVERHANG = 0.04
"""Clutter may overhang its base by this share of the picture's height."""
MIN_TALL_M = 1.6
"""The top of anything lower is so near the horizon that it tells nothing of its distance."""


def read_instances(file: File, size: tuple[int, int] | None = None) -> np.ndarray:
    """Decode and check an instance map, at `size` or else at its own."""
    image = open_image(file.read(), file)
    sixteen_bit = image.mode.startswith("I")
    if not sixteen_bit and (image.mode != "L" or np.asarray(image).max() > OUT_OF_ROI):
        raise InputError(
            f"{file} is an 8-bit picture (mode {image.mode}), which cannot hold instance ids. "
            "Use the 16-bit file from gtFine_trainvaltest.zip, unconverted."
        )
    scaled = image.resize(size, Image.Resampling.NEAREST) if size else image
    return checked_ids(np.asarray(scaled).astype(np.uint16), file)


def checked_ids(ids: np.ndarray, origin: object) -> np.ndarray:
    """Return the ids as uint16, or raise an error that names `origin` and a value out of place."""
    unknown = (ids < 0) | (ids > BICYCLE) & (ids < PERSON * IDS_PER_CLASS)
    unknown |= ids >= (BICYCLE + 1) * IDS_PER_CLASS
    if unknown.any():
        raise InputError(
            f"{origin} holds {ids[unknown][0]}, which is no Cityscapes instance id. Use the "
            "original instanceIds: not train ids, and resized by nearest neighbour only."
        )
    return ids.astype(np.uint16)


def analyse(ids: np.ndarray, prior: CameraPrior, camera: File | None = None) -> Scene:
    labels = class_ids(ids).astype(np.uint8)
    owners, things = find_things(ids, labels)
    if camera:
        ground = calibrated_ground(camera, ids.shape[1], ids.shape[0])
    else:
        standing = [(t.kind, t.box) for t in things.values() if t.standing and not t.crowd]
        ground = estimated_ground(labels, standing, prior)
    things = {number: with_foot(thing, ground) for number, thing in things.items()}
    return Scene(labels, owners, feet_map(labels, owners, things), things, ground)


def with_foot(thing: Thing, ground: Ground) -> Thing:
    """An object whose base is hidden stands where one of the usual height would."""
    if thing.standing:
        return thing
    _, top, _, bottom = thing.box
    above_camera = thing.kind.height / ground.camera_height_m - 1
    if thing.kind.height < MIN_TALL_M:
        foot = ground.horizon + (bottom - top) / (above_camera + 1)
    else:
        foot = ground.horizon + (ground.horizon - top) / above_camera
    return replace(thing, foot=max(bottom, min(round(foot), 2 * bottom - top)))


def feet_map(labels: np.ndarray, owners: np.ndarray, things: dict[int, Thing]) -> np.ndarray:
    """Return each pixel's foot row as (H, W) int16. Ground and sky hide nothing, and have 0."""
    rows = np.arange(1, len(labels) + 1, dtype=np.int16)[:, None]
    # A wall, hedge or trunk stands where its column of pixels ends.
    ends = np.full(labels.shape, len(labels), np.int16)
    np.copyto(ends[:-1], rows[:-1], where=labels[:-1] != labels[1:])
    for below, row in pairwise(ends[::-1]):  # several times quicker than minimum.accumulate
        np.minimum(row, below, out=row)
    feet = ends * _mask(UPRIGHT, labels)

    # A bin may overhang its base, but a row of cones does not all stand at its near end.
    clutter, reach = _mask(CLUTTER, labels), round(OVERHANG * len(labels))
    feet += cv2.dilate(ends * clutter, np.ones((1, 2 * reach + 1), np.uint8)) * clutter

    # A pole stands as one piece, and a sign stands where its pole does.
    poles = _mask(POLES, labels)
    _stand_together(feet, poles, ends)
    held = cv2.dilate(feet * poles, NEIGHBOURS)
    _stand_together(feet, _mask(SIGNS, labels), np.maximum(held, rows))

    for thing in things.values():
        at = window(thing.box)
        feet[at][owners[at] == thing.number] = thing.foot
    feet[_mask(FIXED, labels)] = FOREMOST
    return feet


def _mask(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return cv2.LUT(labels, table.view(np.uint8)).view(bool)


def _stand_together(feet: np.ndarray, mask: np.ndarray, evidence: np.ndarray) -> None:
    """Give each connected part of `mask` the greatest `evidence` within it."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    part = parts[mask]
    lowest = np.zeros(count, np.int16)
    np.maximum.at(lowest, part, evidence[mask])
    feet[mask] = lowest[part]
