"""Tell a frame's objects apart, and measure what each one's outline touches."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects

from builders.scene.classes import (
    BORDER,
    CLUTTER,
    DYNAMIC,
    FLAT,
    KIND_OF_LABELS,
    MOTORCYCLE,
    PERSON,
    RIDER,
    TERRAIN,
)
from builders.scene.ground import Ground
from builders.scene.scene import FOREMOST, Scene, Thing, crop, window
from shards.labels import IDS_PER_CLASS
from shards.masks import Box

LOWEST_PART = 0.1
"""This share of an object's height counts as its feet or wheels."""
NEIGHBOURS = np.ones((3, 3), np.uint8)
MAX_LUGGAGE_OUTLINE = 0.02
LEVEL_RATIO = 0.93
"""A neighbour this nearly as close as the object may be the one in front."""


def find_things(ids: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, dict[int, Thing]]:
    """Return the map of owners, and the things with their lowest visible rows as their feet."""
    values = ids[labels >= PERSON]
    present = np.unique(values[np.diff(values, prepend=values[:1] + 1) != 0]).tolist()
    single = [value for value in present if value >= IDS_PER_CLASS]
    numbering = np.zeros(2**16, np.uint16)
    numbering[single] = np.arange(1, len(single) + 1)
    owners = numbering.take(ids)
    made_of: list[tuple[int, ...]] = [(value // IDS_PER_CLASS,) for value in single]
    for label in present[: len(present) - len(single)]:
        crowds = ids == label
        count, parts = cv2.connectedComponents(crowds.view(np.uint8))
        owners[crowds] = parts[crowds] + len(made_of)
        made_of += [(label,)] * (count - 1)

    boxes = {
        number: (columns.start, rows.start, columns.stop, rows.stop)
        for number, (rows, columns) in enumerate(find_objects(owners, len(made_of)), 1)
    }
    mounts = {}
    for rider in range(1, len(single) + 1):
        mount = made_of[rider - 1] == (RIDER,) and _mount(rider, boxes, owners, made_of)
        if 0 < mount <= len(single):
            part, (x0, y0, x1, y1) = boxes.pop(mount), boxes[rider]
            owners[window(part)][owners[window(part)] == mount] = rider
            boxes[rider] = min(x0, part[0]), min(y0, part[1]), max(x1, part[2]), max(y1, part[3])
            made_of[rider - 1] += made_of[mount - 1]
            mounts[rider] = single[mount - 1]

    things = {}
    for number, box in boxes.items():
        mask = owners[window(box)] == number
        kind = KIND_OF_LABELS[made_of[number - 1]]
        area, standing = int(np.count_nonzero(mask)), _is_standing(mask, box, labels)
        crowd = number > len(single)
        instance = 0 if crowd else single[number - 1]
        things[number] = Thing(
            number,
            kind.name,
            box,
            area,
            box[3],
            standing,
            crowd,
            instance,
            mount=mounts.get(number, 0),
        )
    return owners, things


def _mount(
    rider: int, boxes: dict[int, Box], owners: np.ndarray, made_of: list[tuple[int, ...]]
) -> int:
    """Return the number of the two-wheeler that the rider touches most, or 0."""
    near = owners[window(boxes[rider], 1)]
    touched = near[cv2.dilate((near == rider).view(np.uint8), NEIGHBOURS).view(bool)]
    contacts = [
        (count, number)
        for number, count in enumerate(np.bincount(touched).tolist())
        if number and count and made_of[number - 1][0] >= MOTORCYCLE
    ]
    return max(contacts, default=(0, 0))[1]


def _is_standing(mask: np.ndarray, box: Box, labels: np.ndarray) -> bool:
    if box[3] >= len(labels):
        return False
    lowest = mask[-1 - int(len(mask) * LOWEST_PART) :].any(axis=0)
    beneath = labels[box[3], box[0] : box[2]][lowest]
    return 2 * int(np.count_nonzero(FLAT[beneath])) > len(beneath)


@dataclass(frozen=True, slots=True)
class Outline:
    """The pixels just outside an object tell whether it is whole and whether it stands out."""

    hidden: float
    """This share of them belongs to something in front of it."""
    covering: float
    """This share belongs to objects and clutter behind it."""
    merged: float
    """This share belongs to its own class."""
    truncated: bool
    accompanied: bool
    """An accompanied person has a pram, a dog or a suitcase with them."""
    overgrown: float
    """This share belongs to grass, which may hide the object although it counts as ground."""


def outline(scene: Scene, thing: Thing) -> Outline:
    ground, at = scene.ground, window(thing.box, 1)
    mask = (scene.owners[at] == thing.number).view(np.uint8)
    ring = np.divmod(np.flatnonzero(cv2.dilate(mask, NEIGHBOURS) > mask), mask.shape[1])
    labels, others = scene.labels[at][ring], scene.owners[at][ring] > 0
    x0, y0, x1, y1 = thing.box
    in_front = scene.feet[at][ring] > front_row(ground, thing)
    counts, length = np.bincount(labels, minlength=256), max(len(labels), 1)
    at_edge = min(x0, y0, ground.width - x1, ground.height - y1) <= 0
    return Outline(
        hidden=np.count_nonzero(in_front) / length,
        covering=np.count_nonzero((others | CLUTTER[labels]) & ~in_front) / length,
        merged=sum(counts[label] for label in thing.kind.labels) / length,
        truncated=at_edge or bool(counts[BORDER].any()),
        accompanied=not thing.kind.is_vehicle and counts[DYNAMIC] > MAX_LUGGAGE_OUTLINE * length,
        overgrown=counts[TERRAIN] / length,
    )


def front_row(ground: Ground, thing: Thing) -> float:
    """Return the row below which a neighbour has to stand, to be in front of the thing."""
    bottom = thing.box[3]
    return min(ground.horizon + (bottom - ground.horizon) * LEVEL_RATIO, bottom - 1)


def occluders(scene: Scene, thing: Thing, box: Box) -> np.ndarray:
    """Return the pixels of a box where the thing could go on unseen, or out of the picture."""
    in_front = crop(scene.feet, box, FOREMOST) > front_row(scene.ground, thing)
    return in_front & ~scene.mask(thing, box)
