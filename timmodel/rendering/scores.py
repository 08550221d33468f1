"""`timmodel eval` for renderers: Fréchet distance and Inception Score, beside two references."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shards.console import progress
from shards.errors import InputError
from shards.files import write_atomically
from shards.images import encode_png, resize
from shards.locate import Shards, open_shards
from shards.pairs import Pair
from shards.reader import Split
from timmodel.metrics.backbones import Activations, load_backbone
from timmodel.metrics.realism import Gaussian, inception_score
from timmodel.rendering.renderer import Renderer
from timmodel.rendering.report import page

COLOUR_SAMPLES = 256
"""The training pairs from which each class's mean colour is taken."""
SHOWN_SAMPLES = 12
MIN_FOR_INCEPTION_SCORE = 20

Place = Path | str
Size = tuple[int, int]


def evaluate_renderer(
    runs: Place | Sequence[Place],
    shards: Shards,
    split: str = "test",
    *,
    backbone: Place | None = None,
    limit: int | None = None,
    save: Place | None = None,
    html: Place | None = None,
    out: Place | None = None,
    device: str | None = None,
    seed: int | None = None,
) -> dict[str, Any]:
    """Score renderers against a split's photos, all scaled to the smallest size among them.

    `mean_colours` paints each class flat. `real` is as many training photos: the distance that
    is left to a perfect renderer by the number of images and the difference between the splits.
    """
    names = list(dict.fromkeys(map(str, [runs] if isinstance(runs, Place) else runs)))
    if limit is not None and limit < 2:
        raise InputError(f"--limit must be 2 or more, not {limit}")
    if save and len(names) > 1:
        raise InputError("--save takes the photos of one renderer. Name them one at a time.")
    renderers = {name: Renderer(name, device) for name in names}
    data = open_shards(shards, "photos")
    for renderer in renderers.values():
        renderer.check_space(data.label_space, data.name)
    scored, train = data.split(split), data.splits.get("train")
    scored.check()
    size = min((renderer.size for renderer in renderers.values()), key=np.prod)
    pairs = list(_scaled(scored, range(len(scored))[:limit], size))
    network, count = load_backbone(backbone, device), len(pairs)

    def activations(title: str, photos: Iterable[np.ndarray]) -> Activations:
        return network(_counted(f"Scoring {title}", photos, count))

    truth = Gaussian(activations("photos", (pair.photo for pair in pairs)).features)

    def scores(title: str, photos: Iterable[np.ndarray]) -> dict[str, float]:
        features, logits = activations(title, photos)
        found = {"frechet": Gaussian(features).distance(truth)}
        if logits.size and len(logits) >= MIN_FOR_INCEPTION_SCORE:
            found["inception_score"], found["inception_score_deviation"] = inception_score(logits)
        return found

    models = {
        name: scores(name, _rendered(renderer, scored, count, size, seed or 0, save))
        for name, renderer in renderers.items()
    }
    protocol = {
        "split": split,
        "samples": count,
        "size": list(size),
        "frechet": network.title("FID"),
        "inception_score": network.title("IS"),
        "weights": network.weights,
        "resize": network.resize,
    }
    report = {"protocol": protocol, "model": models[names[0]], "models": models}
    colours = mean_colours(train or scored, size)
    report["mean_colours"] = scores("mean colours", (colours[pair.labels] for pair in pairs))
    if train and train is not scored and len(train) >= count:
        others = _scaled(train, _across(train, count), size)
        report["real"] = scores("training photos", (pair.photo for pair in others))
    if out:
        write_atomically(Path(out), json.dumps(report, indent=1) + "\n")
    if html:
        shown = [scored[n] for n in scored.spaced(SHOWN_SAMPLES)]
        write_atomically(Path(html), page(report, shown, renderers))
    return report


def mean_colours(split: Split, size: Size) -> np.ndarray:
    """(256, 3) uint8, by label id."""
    sums, counts = np.zeros((3, 256)), np.zeros(256)
    for pair in _scaled(split, _across(split, COLOUR_SAMPLES), size):
        labels = pair.labels.ravel()
        counts += np.bincount(labels, minlength=256)
        sums += [np.bincount(labels, plane, 256) for plane in pair.photo.reshape(-1, 3).T]
    return (sums / counts.clip(1)).T.round().astype(np.uint8)


def _counted(title: str, photos: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    with progress(title, count) as advance:
        for photo in photos:
            yield photo
            advance()


def _across(split: Split, count: int) -> range:
    """Positions from every shard, because each holds the scenes of a city or two."""
    return range(0, len(split), max(1, len(split) // count))[:count]


def _scaled(split: Split, positions: Iterable[int], size: Size) -> Iterator[Pair]:
    for pair in map(split.__getitem__, positions):
        yield Pair(resize(pair.labels, size), resize(pair.photo, size))


def _rendered(
    renderer: Renderer, split: Split, count: int, size: Size, seed: int, save: Place | None
) -> Iterator[np.ndarray]:
    for position in range(count):
        record = split.record(position)
        photo = renderer.draw([record.image("labels")], seed + position)[0]
        if save:
            write_atomically(Path(save, f"{Path(record.key).name}.png"), encode_png(photo))
        yield resize(photo, size)
