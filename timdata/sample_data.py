"""Write generated frames under Cityscapes' own folder and file names."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from builders.base import unit_random
from builders.streets.layout import StreetLayout
from builders.streets.photo import photograph
from builders.streets.render import Raster, instance_map
from shards.images.pixels import quick_png
from shards.labels import class_ids
from shards.support.console import tracked
from shards.support.errors import InputError
from shards.support.files import PathLike, checksum, local_path
from shards.support.folders import LocalFolder
from shards.support.ownership import Contents, Files, OwnedFolder, claim
from shards.support.pools import parallel_map
from shards.support.settings import Settings, Size, read_versioned
from timdata.frame_files import frame_path

MARKER = "sample-data.json"
VERSION = 1
"""The version rises whenever the same options would give other frames."""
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
FILES = ("instances", "labels", "photo", "camera")


class SampleDataOptions(Settings):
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
    folder: PathLike,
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
    folder = local_path(folder)
    options = SampleDataOptions.checked({"frames": frames, "size": size, "seed": seed})
    wanted = options.model_dump()
    with claim(LocalFolder(folder), Contents("sample data", MARKER, _unrecorded_files)) as owned:
        target = owned.destination(wanted, _stored_options, overwrite)
        _draw(target, options, workers)
        if target is not owned:
            owned.promote()
    return folder


def _draw(
    target: OwnedFolder[LocalFolder], options: SampleDataOptions, workers: int | None
) -> None:
    """Write the files that are missing."""
    folder = target.folder
    missing = {n: [x for x in _names(n) if not folder.exists(x)] for n in range(options.frames)}
    todo = [(number, names) for number, names in missing.items() if names]
    target.reserve([MARKER, *(name for _, names in todo for name in names)])
    folder.write(MARKER, options.model_dump_json(indent=1) + "\n")
    drawn = parallel_map(partial(_write_frame, folder, options), todo, workers, chunk=4)
    for files in tracked("Drawing streets", drawn, options.frames, options.frames - len(todo)):
        target.record(files)
    target.keep_only(target.files)


def _options_in(folder: LocalFolder) -> SampleDataOptions | None:
    if (stored := folder.read(MARKER)) is None:
        return None
    origin = folder / MARKER
    return SampleDataOptions.checked(read_versioned(stored, origin, VERSION), origin)


def _stored_options(owned: OwnedFolder[LocalFolder]) -> dict[str, Any] | None:
    if options := _options_in(owned.folder):
        return options.model_dump()
    if any(map(owned.folder.exists, owned.files)):
        raise InputError(f"the sample data in {owned} has lost its {MARKER}.")
    return None


def _unrecorded_files(folder: LocalFolder) -> Files:
    if not (options := _options_in(folder)):
        return {}
    return dict.fromkeys([MARKER, *(name for n in range(options.frames) for name in _names(n))])


def _names(number: int) -> list[str]:
    vals, place = divmod(number, VAL_EVERY)
    split, rank = ("val", vals) if place == VAL_EVERY - 1 else ("train", number - vals)
    sequence, city_number = divmod(rank, len(CITIES[split]))
    city = CITIES[split][city_number]
    name = f"{city}_{sequence:06}_000019"
    return [frame_path(split, name, kind) for kind in FILES]


def _write_frame(
    folder: LocalFolder, options: SampleDataOptions, job: tuple[int, list[str]]
) -> Files:
    number, missing = job
    street = StreetLayout(unit_random(options.seed, "street", number))
    width, height = options.size
    drawing = Raster(street, (width * SUPERSAMPLING, height * SUPERSAMPLING))
    instances = instance_map(drawing, SUPERSAMPLING)
    photo = photograph(drawing, options.size, unit_random(options.seed, "light", number))
    contents = (
        quick_png(instances),
        quick_png(class_ids(instances).astype(np.uint8)),
        quick_png(photo),
        json.dumps(street.camera.calibration(), indent=4).encode(),
    )
    files = dict(zip(_names(number), contents, strict=True))
    for name in missing:
        folder.write(name, files[name])
    return {name: checksum(files[name]) for name in missing}
