"""`timmodel eval` for renderers: Fréchet distance and Inception Score, beside two references."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from shards.images.pixels import resize
from shards.locate import Shards, open_shards
from shards.reader import Split
from shards.support.console import tracked
from shards.support.errors import InputError
from shards.support.files import PathLike
from timmodel.metrics.realism import Realism
from timmodel.rendering.renderer import Renderer
from timmodel.scoring.evaluation import EvalOptions, Evaluation, is_run
from timmodel.scoring.pictures import Album
from timmodel.scoring.report import Report, Summary, new_report, one_table

COLOUR_SAMPLES = 256
"""Each class's mean colour is taken from this many training pairs."""
REFERENCES = {"mean_colours": "mean colour of each class", "real": "real training photos"}
STYLES = {"frechet": ".2f", "inception_score": ".2f"}


def evaluate_renderer(
    runs: PathLike | Sequence[PathLike],
    shards: Shards,
    split: str = "test",
    **options: Unpack[EvalOptions],
) -> Report:
    """Score renderers, and folders of another method's `KEY.png`, against a split's photos.

    All are scaled to the smallest renderer's size, or without one to that of the shards.
    `mean_colours` paints each class flat. `real` is as many training photos: the distance that
    is left to a perfect renderer by the number of images and the difference between the splits.
    """
    request, data = Evaluation(runs, **options), open_shards(shards, "photos")
    renderers = {
        path: Renderer(path, request.device) for path in request.names if _is_renderer(path)
    }
    for renderer in renderers.values():
        renderer.check_space(data.label_space, data.name)
    scored, train = data.split(split), data.splits.get("train")
    scored.check()
    if (count := len(positions := range(len(scored))[: request.limit])) < 2:
        raise InputError(f"renderers are scored on 2 or more photos, not {count}. Check --limit.")
    album = Album(request, scored, positions, renderers)
    size = min((r.size for r in renderers.values()), key=np.prod, default=scored[0].size)
    real = tracked("Scoring photos", (scored.record(n).rgb("photo") for n in positions), count)
    realism = Realism(request.load_backbone(), real, size)

    def labels(position: int) -> np.ndarray:
        return scored.record(position).image("labels")

    def pictures(path: Path) -> Iterator[np.ndarray]:
        if path not in renderers:
            return album.read(path)
        seed, draw = request.seed or 0, renderers[path].draw
        return album.kept(path, (draw([labels(n)], seed + n)[0] for n in positions))

    models = {name: realism(pictures(path)) for path, name in request.names.items()}
    colours = mean_colours(train or scored, size)
    references = {"mean_colours": (colours[resize(labels(n), size)] for n in positions)}
    if train and train is not scored and len(train) >= count:
        references["real"] = (train.record(n).rgb("photo") for n in _across(train, count))
    counted = {k: tracked(f"Scoring {REFERENCES[k]}", x, count) for k, x in references.items()}
    scores = {name: realism(photos) for name, photos in counted.items()}
    report = new_report({"split": split, "samples": count} | realism.protocol, models, **scores)
    return request.publish(report, summary(report), album=album)


def mean_colours(split: Split, size: tuple[int, int]) -> np.ndarray:
    """Return the (256, 3) uint8 mean colour of each label id."""
    sums, counts = np.zeros((3, 256)), np.zeros(256)
    for pair in map(split.__getitem__, _across(split, COLOUR_SAMPLES)):
        labels, photo = resize(pair.labels, size).ravel(), resize(pair.photo, size)
        counts += np.bincount(labels, minlength=256)
        sums += [np.bincount(labels, plane, 256) for plane in photo.reshape(-1, 3).T]
    return (sums / counts.clip(1)).T.round().astype(np.uint8)


def _is_renderer(path: Path) -> bool:
    """Tell a run or a checkpoint from predictions or saved scores."""
    return path.suffix != ".json" if path.is_file() else is_run(path)


def _across(split: Split, count: int) -> range:
    """Take positions from every shard, because each holds the scenes of a city or two."""
    return range(0, len(split), max(1, len(split) // count))[:count]


def summary(report: Report) -> Summary:
    protocol = report["protocol"]
    headline = "{samples:,} photos of {split}, at {}x{}".format(*protocol["size"], **protocol)
    references = {title: report[name] for name, title in REFERENCES.items() if name in report}
    return one_table(report, headline, references, STYLES)
