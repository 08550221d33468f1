"""`timmodel eval` for renderers: Fréchet distance and Inception Score, beside two references."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from shards.console import progress
from shards.errors import InputError
from shards.images import resize
from shards.locate import Shards, open_shards
from shards.reader import Split
from timmodel.metrics.backbones import load_backbone
from timmodel.metrics.realism import Realism
from timmodel.rendering.renderer import Renderer
from timmodel.rendering.report import summary
from timmodel.scoring.methods import file_keys, is_run, photos_in
from timmodel.scoring.page import Album, write_page
from timmodel.scoring.places import Place, named, report_files, save_folders, saved
from timmodel.scoring.report import FORMAT_VERSION, Report, write_report

COLOUR_SAMPLES = 256
"""The training pairs from which each class's mean colour is taken."""

Size = tuple[int, int]


def evaluate_renderer(
    runs: Place | Sequence[Place],
    shards: Shards,
    split: str = "test",
    *,
    backbone: str | Path | None = None,
    limit: int | None = None,
    save: Place | None = None,
    html: Place | None = None,
    out: Place | None = None,
    device: str | None = None,
    seed: int | None = None,
) -> Report:
    """Score renderers, and folders of another method's `KEY.png`, against a split's photos.

    All are scaled to the smallest renderer's size, or without one to that of the shards.
    `mean_colours` paints each class flat. `real` is as many training photos: the distance that
    is left to a perfect renderer by the number of images and the difference between the splits.
    """
    names = named(runs)
    html, out = report_files(html, out, names)
    if limit is not None and limit < 2:
        raise InputError(f"--limit must be 2 or more, not {limit}")
    data = open_shards(shards, "photos")
    renderers = {path: Renderer(path, device) for path in names if _is_renderer(path)}
    for renderer in renderers.values():
        renderer.check_space(data.label_space, data.name)
    saves = save_folders(save, {path: names[path] for path in renderers}, names)
    scored, train = data.split(split), data.splits.get("train")
    scored.check()
    positions = range(len(scored))[:limit]
    count, uses_files = len(positions), save or len(renderers) < len(names)
    keys = file_keys(islice(scored.records(only=()), limit)) if uses_files else []
    pictures = {path: photos_in(path, keys) for path in names if path not in renderers}
    for path, renderer in renderers.items():
        drawn = _rendered(renderer, scored, positions, seed or 0)
        pictures[path] = saved(drawn, keys, saves.get(path), scored)
    size = min((r.size for r in renderers.values()), key=np.prod, default=scored[0].size)
    real = _counted("photos", (scored.record(n).rgb("photo") for n in positions), count)
    realism = Realism(load_backbone(backbone, device), real, size)
    album = Album(scored, positions, data.label_space)
    models = {
        name: realism(_counted(name, album.kept(name, pictures[path]), count))
        for path, name in names.items()
    }
    colours = mean_colours(train or scored, size)
    flat = (colours[resize(scored.record(n).image("labels"), size)] for n in positions)
    report = {
        "format_version": FORMAT_VERSION,
        "protocol": {"split": split, "samples": count} | realism.protocol,
        "model": next(iter(models.values())),
        "models": models,
        "mean_colours": realism(_counted("mean colours", flat, count)),
    }
    if train and train is not scored and len(train) >= count:
        others = (train.record(n).rgb("photo") for n in _across(train, count))
        report["real"] = realism(_counted("training photos", others, count))
    if out:
        write_report(report, out)
    if html:
        write_page(html, summary(report), album=album)
    return report


def mean_colours(split: Split, size: Size) -> np.ndarray:
    """(256, 3) uint8, by label id."""
    sums, counts = np.zeros((3, 256)), np.zeros(256)
    for pair in map(split.__getitem__, _across(split, COLOUR_SAMPLES)):
        labels, photo = resize(pair.labels, size).ravel(), resize(pair.photo, size)
        counts += np.bincount(labels, minlength=256)
        sums += [np.bincount(labels, plane, 256) for plane in photo.reshape(-1, 3).T]
    return (sums / counts.clip(1)).T.round().astype(np.uint8)


def _is_renderer(path: Path) -> bool:
    """A run or a checkpoint, as against predictions or saved scores."""
    return path.suffix != ".json" if path.is_file() else is_run(path)


def _counted(title: str, photos: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    with progress(f"Scoring {title}", count) as advance:
        for photo in photos:
            yield photo
            advance()


def _across(split: Split, count: int) -> range:
    """Positions from every shard, because each holds the scenes of a city or two."""
    return range(0, len(split), max(1, len(split) // count))[:count]


def _rendered(
    renderer: Renderer, split: Split, positions: range, seed: int
) -> Iterator[np.ndarray]:
    for position in positions:
        yield renderer.draw([split.record(position).image("labels")], seed + position)[0]
