"""Small tables of a user's own triples."""

import csv
import io

import numpy as np
from PIL import Image

import timdata

SQUARE = np.s_[16:32, 16:32]


def texture(seed, side=64):
    return np.random.default_rng(seed).integers(60, 200, (side, side, 3), np.uint8)


def pair(seed=0):
    """Return a textured picture, and a copy with a red square on a sixteenth of it."""
    target = (source := texture(seed)).copy()
    target[SQUARE] = 255, 0, 0
    return source, target


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def save(folder, **pictures):
    """Save each picture under its keyword, whose last underscore is the dot."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in pictures.items():
        image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        image.save(folder / ".".join(name.rsplit("_", 1)))


def write_table(file, rows, *more_columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", newline="", encoding="utf-8") as table:
        csv.writer(table).writerows([("source", "instruction", "target", *more_columns), *rows])
    return file


def built(root, out, **settings):
    timdata.build_folder(root, out, workers=1, **settings)
    return timdata.open_shards(out)
