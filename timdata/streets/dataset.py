"""Write generated frames under Cityscapes' own folder and file names."""

import json
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from pydantic import Field, field_validator

from builders.base import unit_random
from shards.console import progress
from shards.errors import InputError
from shards.files import check_empty, sole_writer, write_atomically
from shards.labels import class_ids
from shards.parallel import parallel_map
from shards.settings import Settings, Size, differences, read_versioned
from timdata.streets.layout import Street
from timdata.streets.photo import photograph
from timdata.streets.render import Drawing, instance_map

MARKER = "sample-data.json"
VERSION = 1
"""Rises whenever the same options would give other frames."""
VAL_EVERY = 6
SUPERSAMPLING = 2
MIN_SIDE, MAX_SIDE = 32, 4096
CITIES = {
    "train": (
        "ahornau", "birkfurt", "dornwalde", "eschenried", "farnstedt", "ginsterbach",
        "haselmund", "kiefernau", "lindwerder", "mispelheim", "quittenau", "ruesterfeld",
    ),
    "val": ("schlehdorn", "ulmenried", "weidenfurt"),
}  # fmt: skip
FILES = (
    ("gtFine", "gtFine_instanceIds.png"),
    ("gtFine", "gtFine_labelIds.png"),
    ("leftImg8bit", "leftImg8bit.png"),
    ("camera", "camera.json"),
)


class Options(Settings):
    format_version: int = VERSION
    frames: int = Field(ge=1, le=1_000_000)
    size: Size
    seed: int

    @field_validator("size")
    @classmethod
    def _drawable(cls, size: Size) -> Size:
        if not all(MIN_SIDE <= side <= MAX_SIDE for side in size):
            raise ValueError(f"each side takes {MIN_SIDE} to {MAX_SIDE} pixels")
        return size


def sample_data(
    folder: Path | str,
    *,
    frames: int = 480,
    size: tuple[int, int] | str = (512, 256),
    seed: int = 0,
    workers: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Generate street scenes in Cityscapes' layout, a sixth of them in `val`. Returns `folder`.

    A frame depends on the seed and its number alone. Running again writes what is missing.
    """
    folder = Path(folder).expanduser()
    options = Options.checked({"frames": frames, "size": size, "seed": seed})
    with sole_writer(folder):
        _claim(folder, options, overwrite)
        todo = [n for n in range(options.frames) if not all(map(Path.exists, _paths(folder, n)))]
        with progress("Drawing streets", options.frames, options.frames - len(todo)) as advance:
            for _ in parallel_map(partial(_write_frame, folder, options), todo, workers, chunk=4):
                advance()
    return folder


def _claim(folder: Path, options: Options, overwrite: bool) -> None:
    marker = folder / MARKER
    if marker.exists():
        earlier = Options.checked(read_versioned(marker.read_bytes(), marker, VERSION), marker)
        if overwrite:
            for number in range(earlier.frames):
                for path in _paths(folder, number):
                    path.unlink(missing_ok=True)
        elif changes := differences(earlier.model_dump(), options.model_dump()):
            raise InputError(
                f"{folder} holds sample data with other options: {'; '.join(changes)}. "
                "Choose another folder, or pass --overwrite."
            )
    else:
        check_empty(folder, "files that are not sample data")
    write_atomically(marker, options.model_dump_json(indent=1) + "\n")


def _paths(folder: Path, number: int) -> list[Path]:
    vals, place = divmod(number, VAL_EVERY)
    split, rank = ("val", vals) if place == VAL_EVERY - 1 else ("train", number - vals)
    sequence, city_number = divmod(rank, len(CITIES[split]))
    city = CITIES[split][city_number]
    name = f"{city}_{sequence:06}_000019"
    return [folder / kind / split / city / f"{name}_{suffix}" for kind, suffix in FILES]


def _write_frame(folder: Path, options: Options, number: int) -> None:
    street = Street(unit_random(options.seed, "street", number))
    width, height = options.size
    drawing = Drawing(street, (width * SUPERSAMPLING, height * SUPERSAMPLING))
    instances = instance_map(drawing, SUPERSAMPLING)
    photo = photograph(drawing, options.size, unit_random(options.seed, "light", number))
    contents = (
        _png(instances),
        _png(class_ids(instances).astype(np.uint8)),
        _png(cv2.cvtColor(photo, cv2.COLOR_RGB2BGR)),
        json.dumps(street.camera.calibration(), indent=4).encode(),
    )
    for path, content in zip(_paths(folder, number), contents, strict=True):
        write_atomically(path, content)


def _png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()
