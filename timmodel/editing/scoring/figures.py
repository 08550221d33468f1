"""What the page shows of one method: its best and worst cases, and the paper's figures 6 and 7."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from shards.images.pixels import picture, resize
from shards.images.sheets import data_uri, fitted, mask_overlay
from shards.labels import LabelSpace
from shards.masks import changed
from shards.sample import Sample
from shards.support.console import log
from timmodel.editing.scoring.methods import Method, Prediction
from timmodel.editing.scoring.tally import Tally, groups_of
from timmodel.editing.scoring.targets import DEPTH, ScoredSplit, Targets
from timmodel.metrics import pixels

CASES = 8
RETRIEVALS = 3
"""The page shows this many successful retrievals, and as many failures."""
MAX_POINTS, MIN_POINTS, MAX_COLOURS = 1000, 10, 8
LARGEST_VIEW = (512, 512)


class View(NamedTuple):
    caption: str
    uri: str
    right: bool = False


@dataclass(frozen=True)
class Case:
    sample: Sample
    views: list[View]
    note: str = ""
    attention: Sequence[tuple[str, list[tuple[str, float]]]] = ()
    """Each attention head gives each word a weight."""


class RoutePoint(NamedTuple):
    x: float
    y: float
    instruction: str


@dataclass(frozen=True)
class Figures:
    best: list[Case]
    worst: list[Case]
    attention: list[Case]
    retrieval: list[Case]
    routes: dict[str, list[RoutePoint]]
    """The t-SNE points of the routes lie in the unit square, and are grouped by operation."""


def draw_figures(method: Method, scored: ScoredSplit, tally: Tally) -> Figures:
    space, ops = scored.space, groups_of(tally.targets.metas)["by_op"]
    quality = tally.column("change_iou") + tally.column("edit_accuracy")
    shuffled = np.random.default_rng(0).permutation(scored.count)
    retrieved = tally.column("recall@1")[shuffled] > 0

    def edits(order: np.ndarray, count: int) -> list[tuple[int, Sample, Prediction]]:
        """Predict the first `count` samples in `order`, taking each operation in turn."""
        queues = [order[np.isin(order, members)] for members in ops.values()]
        turns = (int(p) for p in chain(*zip_longest(*queues), order) if p is not None)
        positions = list(islice(dict.fromkeys(turns), count))
        samples = [scored.split[position] for position in positions]
        return list(zip(positions, samples, method(samples) if samples else (), strict=True))

    queries = edits(shuffled[retrieved], RETRIEVALS) + edits(shuffled[~retrieved], RETRIEVALS)
    attended = [
        _attention(sample, prediction, space) for _, sample, prediction in edits(shuffled, CASES)
    ]
    return Figures(
        best=[_outcome(*edit[1:], space) for edit in edits(np.argsort(-quality), CASES)],
        worst=[_outcome(*edit[1:], space) for edit in edits(np.argsort(quality), CASES)],
        attention=[case for case in attended if case],
        retrieval=_retrievals(queries, scored, tally.targets),
        routes=_route_map(tally, scored, shuffled[:MAX_POINTS]),
    )


def _view(caption: str, image: np.ndarray, space: LabelSpace | None, right: bool = False) -> View:
    if max(image.shape[:2]) > max(LARGEST_VIEW):
        image = resize(image, fitted(image, LARGEST_VIEW))
    return View(caption, data_uri(image, space), right)


def _before_and_after(
    sample: Sample, prediction: Prediction, space: LabelSpace | None
) -> list[View]:
    return [_view("source", sample.source, space), _view("prediction", prediction.image, space)]


def _outcome(sample: Sample, prediction: Prediction, space: LabelSpace | None) -> Case:
    triple = sample.source, prediction.image, sample.target
    wrong = mask_overlay(picture(sample.target, space), changed(prediction.image, sample.target))
    views = [_view("target", sample.target, space), _view("where they differ", wrong, None)]
    note = (
        f"change IoU {pixels.change_iou(*triple):.2f}, "
        f"edit accuracy {pixels.edit_accuracy(*triple):.2f}"
    )
    return Case(sample, _before_and_after(sample, prediction, space) + views, note)


def _attention(sample: Sample, prediction: Prediction, space: LabelSpace | None) -> Case | None:
    heads = [
        (head, _whole_words(getattr(prediction, "words", ()), weights))
        for head in ("where", "how")
        if (weights := getattr(prediction, f"{head}_attention", None)) is not None
    ]
    views = [*_before_and_after(sample, prediction, space), _view("target", sample.target, space)]
    if prediction.mask is not None:
        mask = pixels.enlarged_mask(prediction.mask, sample.source)
        lit = mask_overlay(picture(sample.source, space), mask)
        views.insert(1, _view("predicted mask", lit, None))
    return Case(sample, views, attention=heads) if heads or prediction.mask is not None else None


def _whole_words(pieces: Sequence[str], weights: np.ndarray) -> list[tuple[str, float]]:
    """Merge BERT's word pieces, of which all but the first begin with ##, and sum their weights."""
    words: list[tuple[str, float]] = []
    for piece, weight in zip(pieces, weights.tolist(), strict=True):
        start, before = words.pop() if words and piece.startswith("##") else ("", 0)
        words.append((start + piece.removeprefix("##"), before + weight))
    return words


def _retrievals(
    queries: Sequence[tuple[int, Sample, Prediction]], scored: ScoredSplit, targets: Targets
) -> list[Case]:
    nearest = targets.nearest([prediction.image for *_, prediction in queries], DEPTH)
    cases = []
    for (position, sample, prediction), matches in zip(queries, nearest, strict=True):
        views = _before_and_after(sample, prediction, scored.space)
        for rank, match in enumerate(matches, 1):
            right = targets.answer(match.position) == targets.answer(position)
            caption = f"{rank}: {match.cosine:.4f}" + ", the target" * right
            target = scored.split.record(match.position).image("target")
            views.append(_view(caption, target, scored.space, right))
        cases.append(Case(sample, views))
    return cases


def _route_map(
    tally: Tally, scored: ScoredSplit, positions: np.ndarray
) -> dict[str, list[RoutePoint]]:
    if len(tally.routes) < MIN_POINTS:
        return {}
    routes = np.stack([tally.routes[position] for position in positions])
    if not np.ptp(routes, axis=0).any():
        return {}
    if not find_spec("sklearn"):
        log("The t-SNE of the routes is left out: it needs `pip install scikit-learn`.")
        return {}
    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=min(30, len(routes) / 4), init="random", max_iter=500, random_state=0)
    places = tsne.fit_transform(routes / routes.std(0).max())
    places = (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9)
    ops = [tally.targets.metas[position].op or "edit" for position in positions]
    commonest = dict(Counter(ops).most_common(MAX_COLOURS))
    points: dict[str, list[RoutePoint]] = {op: [] for op in sorted(commonest)}
    for position, op, (x, y) in zip(positions, ops, places.tolist(), strict=True):
        point = RoutePoint(x, y, scored.split.record(int(position)).instruction())
        points.setdefault(op if op in commonest else "others", []).append(point)
    return points
