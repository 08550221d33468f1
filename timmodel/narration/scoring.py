"""`timmodel eval` for narratives: tags, retrieval, layouts and realism, each beside a baseline."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Unpack

import numpy as np

from shards.images.pixels import resize, size_of
from shards.labels import UNLABELLED
from shards.locate import Shards, open_shards
from shards.reader import Split
from shards.sample import Record
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.tasks.narratives import NARRATED, WORDS_ONLY, Narrative, tagged_words
from timmodel.metrics.bootstrap import intervals
from timmodel.metrics.realism import Realism
from timmodel.narration.bank import Bank
from timmodel.narration.config import NarrateRunInfo
from timmodel.narration.narrator import Narrator
from timmodel.rendering.renderer import Renderer
from timmodel.runs import Run
from timmodel.scoring.evaluation import EvalOptions, Evaluation, is_run
from timmodel.scoring.pictures import Album
from timmodel.scoring.report import Report, Summary, new_report, one_table

Scores = dict[str, Any]
TEXTS = ("words.txt", "tags.txt", "json")
STYLES = {
    "tag_accuracy": ".3f",
    "recall@1": ".1f",
    "recall@5": ".1f",
    "layout_iou": ".3f",
    "undrawn_share": ".3f",
    "frechet": ".1f",
    "inception_score": ".2f",
}


def evaluate_narrator(
    methods: PathLike | Sequence[PathLike],
    shards: Shards,
    split: str = "test",
    *,
    render: PathLike | None = None,
    **options: Unpack[EvalOptions],
) -> Report:
    """Score runs, and folders of another method's `KEY.png`, on a split's first `limit` narratives.

    Tags are scored on all of them, and the rest on those whose image is in the shards. `save`
    gets a run's `KEY.png` for each of those: its photo with `render`, or else its label map.
    """
    request = Evaluation(methods, **options)
    names, device = request.names, request.device
    runs = {path: name for path, name in names.items() if is_run(path)}
    encoders = {path: Run(path).info(NarrateRunInfo).config.model.image_encoder for path in runs}
    if request.backbone and not render and runs == names:
        raise InputError("--backbone scores photos, and a narrator makes them only with --render")
    data = open_shards(shards, "narratives")
    scored, renderer = data.split(split), Renderer(render, device) if render else None
    scored.check()
    if renderer:
        renderer.check_space(data.label_space, data.name)
    narratives = [
        (n, r) for n, r in enumerate(scored.records(only=TEXTS)) if r.members.get("words.txt")
    ]
    if not (narratives := narratives[: request.limit]):
        raise InputError(f"the {split} split of {data.name} has no narratives")
    words, tags = zip(*(tagged_words(record) for _, record in narratives), strict=True)
    scenes = [record.meta().scene for _, record in narratives]
    shown = [n for n, record in narratives if record.meta().op == NARRATED]
    if request.save and not shown:
        raise InputError("none of these narratives has its image in the shards, so none is saved")
    realism, album = None, Album(request, scored, shown, runs)
    if album.folders or renderer:
        realism = Realism(request.load_backbone(), narrated_photos(scored, shown), scored[0].size)
    models: Scores = {name: {} for name in names.values()}
    baselines: Scores = {}
    for path, name in runs.items():
        narrator = Narrator(path, device)
        readings = [(reading.tags, reading.embedding) for reading in narrator.read(words)]
        models[name] |= _tag_scores([r[0] for r in readings], tags, scenes)
        if shown:
            gallery = Bank.collect(scored, encoders[path], device or "auto")
            recall, chance = _recall(narrator, gallery, [r[1] for r in readings], scenes)
            layouts = _Layouts(narrator, renderer, request.seed or 0)
            pictures = album.kept(path, layouts.drawn(map(scored.__getitem__, shown)))
            if realism and renderer:
                models[name] |= realism(pictures)
            else:
                deque(pictures, maxlen=0)  # drawing them scores the layouts
            models[name] |= recall | layouts.scores()
            baselines |= {"chance": chance} | layouts.baselines()
    if runs and "train" in data.splits:
        guesses = _commonest_tags(data.split("train"), words)
        baselines["commonest tag of each word"] = _tag_scores(guesses, tags, scenes)
    protocol: Scores = {"split": split, "narratives": len(narratives), "with_images": len(shown)}
    if realism:
        models |= {names[folder]: realism(album.read(folder)) for folder in album.folders}
        if others := other_photos(data.splits.get("train"), len(shown)):
            baselines["real training photos"] = realism(others)
        protocol |= realism.protocol
    report = new_report(protocol, models, baselines=baselines)
    return request.publish(report, summary(report), album=album)


def layout_iou(drawn: np.ndarray, real: np.ndarray) -> float:
    """Return the mean IoU of the classes in the real map, over its labelled pixels."""
    labelled = real != UNLABELLED
    drawn, real = resize(drawn, size_of(real))[labelled], real[labelled]
    both, ours, theirs = (np.bincount(x, minlength=256) for x in (real[drawn == real], drawn, real))
    present = theirs > 0
    return float(np.mean(both[present] / (ours + theirs - both)[present])) if len(real) else 0.0


class _Layouts:
    """Draw narratives, and score their layouts on the way."""

    def __init__(self, narrator: Narrator, renderer: Renderer | None, seed: int) -> None:
        self._narrator, self._renderer, self._seed = narrator, renderer, seed
        self._rows: list[tuple[float, float, float, float]] = []

    def drawn(self, items: Iterable[Narrative]) -> Iterator[np.ndarray]:
        bank, random = self._narrator.bank, np.random.default_rng(0)
        for item in items:
            drawing = self._narrator.follow(item.words, item.trace)
            nearest = bank.layout(bank.scenes.index(drawing.neighbours[0]))
            maps = drawing.labels, nearest, bank.layout(int(random.integers(len(bank))))
            ours, near, other = (layout_iou(labels, item.layout) for labels in maps)
            self._rows.append((ours, len(drawing.undrawn) / len(drawing.parts), near, other))
            labels, renderer = drawing.labels, self._renderer
            yield renderer.render(labels, self._seed + len(self._rows)) if renderer else labels

    def scores(self) -> Scores:
        iou, undrawn, _, _ = np.mean(self._rows, axis=0).tolist()
        return {"layout_iou": iou, "undrawn_share": undrawn}

    def baselines(self) -> Scores:
        _, _, nearest, other = np.mean(self._rows, axis=0).tolist()
        return {"nearest image": {"layout_iou": nearest}, "random image": {"layout_iou": other}}


def _tag_scores(
    guesses: Sequence[np.ndarray], tags: Sequence[np.ndarray], scenes: list[str]
) -> Scores:
    right = np.concatenate(guesses) == np.concatenate(tags)
    interval = intervals(right[:, None].astype(float), np.repeat(scenes, list(map(len, tags))))[0]
    return {"tag_accuracy": float(right.mean()), "tag_accuracy_interval": interval.tolist()}


def _commonest_tags(train: Split, narratives: Sequence[list[str]]) -> list[np.ndarray]:
    """Give each word its commonest tag in training, or for an unseen word the commonest of all."""
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    overall: Counter[int] = Counter()
    for words, tags in map(tagged_words, train.records(only=TEXTS)):
        overall.update(tags.tolist())
        for word, tag in zip(words, tags.tolist(), strict=True):
            counts[word][tag] += 1
    best = {word: seen.most_common(1)[0][0] for word, seen in counts.items()}
    fallback = max(overall, key=overall.__getitem__, default=UNLABELLED)
    return [np.array([best.get(word, fallback) for word in words]) for words in narratives]


def _recall(
    narrator: Narrator, gallery: Bank, embeddings: list[np.ndarray], scenes: list[str]
) -> tuple[Scores, Scores]:
    """Return the recall of each narrative's own image among the split's, and that of chance."""
    if not gallery:
        return {}, {}
    images, rows = narrator.embed(gallery), {scene: n for n, scene in enumerate(gallery.scenes)}
    queries = ((images @ e, rows[s]) for e, s in zip(embeddings, scenes, strict=True) if s in rows)
    ranks = np.array([np.count_nonzero(scores >= scores[own]) for scores, own in queries])
    recall = {f"recall@{k}": 100 * float(np.mean(ranks <= k)) for k in (1, 5)}
    chance = {f"recall@{k}": 100 * min(1, k / len(gallery)) for k in (1, 5)}
    return recall | {"gallery": len(gallery)}, chance


def narrated_photos(split: Split, positions: list[int]) -> Iterator[np.ndarray]:
    if not _has_two(map(split.record, positions)):
        raise InputError(
            "pictures are scored against photos, and under two of these narratives have one. "
            "Build with COCO's images in --coco."
        )
    return _photos(map(split.record, positions))


def other_photos(train: Split | None, count: int) -> Iterator[np.ndarray] | None:
    """Return training photos, whose distance is the floor that the sample size sets."""
    return islice(_photos(train.records()), count) if train and _has_two(train.records()) else None


def _has_two(records: Iterable[Record]) -> bool:
    return len(list(islice(_photos(records), 2))) == 2


def _photos(records: Iterable[Record]) -> Iterator[np.ndarray]:
    """Yield each photo once, however many people narrated it."""
    seen = set()
    for record in records:
        if (meta := record.meta()).op != WORDS_ONLY and meta.scene not in seen:
            seen.add(meta.scene)
            if (photo := record.rgb("photo")).any():
                yield photo


def summary(report: Report) -> Summary:
    headline = "{narratives:,} narratives of {split}, {with_images:,} with their image"
    return one_table(report, headline.format(**report["protocol"]), report["baselines"], STYLES)
