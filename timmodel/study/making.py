"""`timmodel study make`: from sets of outputs to a page that raters can open anywhere."""

import hashlib
import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

from shards.images.files import picture_files, read_image
from shards.images.id_schemes import IGNORED
from shards.images.pixels import LOSSY, as_rgb, encode_png, is_grey, open_image, resize, stored_rgb
from shards.labels import LabelSpace
from shards.locate import Shards, open_shards
from shards.reader import Split
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path, write_atomically
from shards.support.folders import LocalFolder
from shards.support.ownership import Contents, Files, claim
from shards.support.pages import filled
from shards.support.settings import fingerprint
from shards.tasks import TaskName
from timmodel.scoring.evaluation import named
from timmodel.study.records import FORMAT_VERSION, KEY, PAGE, Comparison, Key

CONTEXT: dict[TaskName, tuple[str, ...]] = {
    "edits": ("source", "target"),
    "photos": ("labels",),
    "narratives": (),
}
"""These pictures stand beside the second question. An edit has one right result, which the paper
shows. A map or a narrative has many, so its real photo would make it a question of likeness."""


def _unrecorded_files(folder: LocalFolder) -> Files:
    """Recognise a study by its key alone, since it makes its other files again byte for byte."""
    with suppress(InputError):
        Key.read(folder.path / KEY)
        return {KEY: None}
    return {}


STUDY = Contents("a study", KEY, _unrecorded_files)


def make_study(
    sets: Sequence[PathLike],
    shards: Shards,
    out: PathLike,
    *,
    split: str = "test",
    samples: int = 100,
    per_rater: int | None = None,
    seed: int = 0,
) -> Key:
    """Compare every two `sets`, folders of `KEY.png` as `eval --save` writes, on random samples.

    `out/page` is for the raters, and `out/key.json` says which set is behind each picture.
    With `per_rater`, each rater is shown only so many comparisons, drawn at random.
    """
    if min(samples, 1 if per_rater is None else per_rater) < 1:
        raise InputError("--samples and --per-rater must be 1 or more")
    folders, out = _named(sets), local_path(out)
    data = open_shards(shards, task=None)
    source, space, rng = data.split(split), data.label_space, random.Random(seed)
    files = {folder: picture_files(folder) for folder in folders.values()}
    positions = _shared_positions(source, files)
    pictures, maps = _Pictures(), None if data.task == "photos" else space
    comparisons: dict[str, Comparison] = {}
    shown, identical = {}, 0
    for position in rng.sample(positions, min(samples, len(positions))):
        item = source[position]
        caption, given = item.shown(space)
        outputs = {n: _output(files[f][item.key], maps, item.size) for n, f in folders.items()}
        for pair in combinations(folders, 2):
            if np.array_equal(outputs[pair[0]], outputs[pair[1]]):
                identical += 1
                continue
            names = {pictures.add(outputs[name]): name for name in pair}
            label = fingerprint([item.key, sorted(names), len(comparisons), rng.random()])
            comparisons[label] = Comparison(sample=item.key, pictures=names)
            context = [(title, pictures.add(given[title])) for title in CONTEXT[data.task]]
            shown[label] = {"pictures": sorted(names), "caption": caption, "context": context}
    if not comparisons:
        raise InputError("the sets hold the same pictures, so there is nothing to compare")
    key = Key(
        study=fingerprint(shown), sets=tuple(folders), comparisons=comparisons, identical=identical
    )
    study = {
        "id": key.study,
        "version": FORMAT_VERSION,
        "perRater": per_rater,
        "comparisons": shown,
    }
    values = {"study": study, "task": data.task, "has_context": bool(CONTEXT[data.task])}
    with claim(LocalFolder(out), STUDY) as owned:
        # A key that was replaced could no longer read the answers that raters have given.
        if (out / KEY).exists() and Key.read(out / KEY) != key:
            raise InputError(f"{out} holds another study. Choose a new or empty folder.")
        with owned.replacing() as staged:
            staged.write(KEY, key.model_dump_json(indent=1) + "\n")
            pictures.write(staged.path / PAGE)
            staged.write(f"{PAGE}/index.html", filled("timmodel.study", "study.html", **values))
    return key


class _Pictures:
    """Pictures are encoded alike, and named and ordered by content, so that none shows its set."""

    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}

    def add(self, pixels: np.ndarray) -> str:
        file = encode_png(pixels)
        name = hashlib.sha256(file).hexdigest()[:16]
        self._files[name] = file
        return name

    def write(self, folder: Path) -> None:
        for name, file in sorted(self._files.items()):
            write_atomically(folder / "pictures" / f"{name}.png", file)


def _named(sets: Sequence[PathLike]) -> dict[str, Path]:
    folders = list({path.resolve(): path for path in map(local_path, sets)}.values())
    if len(folders) < 2:
        raise InputError("a study needs two or more sets. Write each with `timmodel eval --save`.")
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise InputError(f"{missing[0]} is not a folder. Write it with `timmodel eval --save`.")
    return {name: folder for folder, name in named(folders).items()}


def _shared_positions(split: Split, files: Mapping[Path, Mapping[str, Path]]) -> list[int]:
    keys = {record.key: position for position, record in enumerate(split.records(only=()))}
    shared = set(keys)
    for folder, pictures in files.items():
        shared &= pictures.keys()
        if not shared:
            raise InputError(
                f"{folder} has no picture of a sample that the split and the other sets have, "
                f"such as {next(iter(keys))}.png. Check --shards and --split."
            )
    return sorted(keys[key] for key in shared)


def _output(path: Path, space: LabelSpace | None, size: tuple[int, int]) -> np.ndarray:
    """Read an output as RGB at the sample's size, since a size of its own would give a set away."""
    image = open_image(path, path)
    lossless = image.format not in LOSSY
    if space and lossless and (len(image.getbands()) == 1 or _holds_ids(image, space)):
        return space.paint(resize(read_image(path, space).pixels, size))
    return resize(as_rgb(image, path), size)


def _holds_ids(image: Image.Image, space: LabelSpace) -> bool:
    """Tell ids in three channels from a photo, which a set may hold in place of a map."""
    colours = stored_rgb(image)
    return is_grey(colours) and 0 < colours.max(where=colours != IGNORED, initial=0) < len(space)
