"""Plain streets drawn to order, whose geometry is known exactly."""

import numpy as np

from builders.scene.analysis import analyse
from builders.scene.classes import KINDS
from builders.scene.rules import CameraPrior

WIDTH, HEIGHT = 512, 256
FOCAL_LENGTH, CAMERA_HEIGHT = 2.21 * HEIGHT, 1.22


def box(kind, lateral, distance, horizon=107):
    scale, size = FOCAL_LENGTH / distance, KINDS[kind]
    middle, foot = WIDTH / 2 + lateral * scale, round(horizon + CAMERA_HEIGHT * scale)
    left, right = (round(middle + side * size.width * scale / 2) for side in (-1, 1))
    return left, foot - round(size.height * scale), right, foot


def street(objects=(), horizon=107):
    """An instance map: a road 10 m wide between pavements, with (kind, lateral, distance) on it."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    aside = abs(columns - WIDTH / 2) * CAMERA_HEIGHT / np.maximum(rows - horizon, 1e-3)
    ids = np.select([rows < horizon + 5, aside < 5, aside < 8], [11, 7, 8], 11).astype(np.uint16)
    for number, (kind, lateral, distance) in enumerate(sorted(objects, key=lambda o: -o[2])):
        x0, y0, x1, y1 = np.maximum(box(kind, lateral, distance, horizon), 0)
        ids[y0:y1, x0:x1] = KINDS[kind].labels[0] * 1000 + number
    return ids


def scene(ids):
    return analyse(np.ascontiguousarray(ids), CameraPrior())
