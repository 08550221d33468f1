"""`timmodel narrate eval`: tags, retrieval, layouts and realism, each beside a baseline."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shards.coco import UNLABELLED
from shards.console import progress
from shards.errors import InputError
from shards.files import write_atomically
from shards.images import encode_png, resize, size_of
from shards.locate import Shards, open_shards
from shards.narratives import NARRATED, Narrative, tagged_words
from shards.reader import Split
from timmodel.metrics.bootstrap import intervals
from timmodel.narration import is_narrator
from timmodel.narration.bank import Bank
from timmodel.narration.config import NarrateRunInfo
from timmodel.narration.narrator import Narrator
from timmodel.narration.realism import Realism, pictures_in
from timmodel.rendering.renderer import Renderer
from timmodel.runs import Run

Place = Path | str
Scores = dict[str, Any]
TEXTS = ("words.txt", "tags.txt", "json")


def evaluate_narrator(
    methods: Place | Sequence[Place],
    shards: Shards,
    split: str = "test",
    *,
    render: Place | None = None,
    backbone: Place | None = None,
    limit: int | None = None,
    save: Place | None = None,
    device: str | None = None,
) -> Scores:
    """Score runs, and folders of another method's `KEY.png`, on a split's first `limit` narratives.

    Tags are scored on all of them, and the rest on those whose image is in the shards. `save`
    gets a run's `KEY.png` for each of those: its photo with `render`, or else its label map.
    """
    names = list(dict.fromkeys(map(str, [methods] if isinstance(methods, Place) else methods)))
    runs = [name for name in names if is_narrator(name)]
    if save and len(runs) != 1:
        raise InputError("--save takes the pictures of one run of `timmodel narrate train`")
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be 1 or more, not {limit}")
    data = open_shards(shards, "narratives")
    scored, renderer = data.split(split), Renderer(render, device) if render else None
    scored.check()
    if renderer:
        renderer.check_space(data.label_space, data.name)
    told = [(n, r) for n, r in enumerate(scored.records(only=TEXTS)) if r.members.get("words.txt")]
    if not (told := told[:limit]):
        raise InputError(f"the {split} split of {data.name} has no narratives")
    words, tags = zip(*(tagged_words(record) for _, record in told), strict=True)
    scenes = [record.meta().scene for _, record in told]
    shown = {n: record.key for n, record in told if record.meta().op == NARRATED}
    folders = {name: pictures_in(Path(name), shown.values()) for name in names if name not in runs}
    realism = Realism(scored, list(shown), backbone, device) if folders or renderer else None
    report: Scores = {"models": {}, "baselines": {}}
    for name in runs:
        narrator = Narrator(name, device)
        readings = [(reading.tags, reading.embedding) for reading in narrator.read(words)]
        scores = report["models"][name] = _tag_scores([r[0] for r in readings], tags, scenes)
        if shown:
            encoder = Run(name).info(NarrateRunInfo).config.model.image_encoder
            gallery = Bank.collect(scored, encoder, device or "auto")
            recall, chance = _recall(narrator, gallery, [r[1] for r in readings], scenes)
            layouts = _Layouts(narrator, renderer, save)
            pictures = layouts.drawn(map(scored.__getitem__, shown), len(shown))
            scores |= realism(pictures) if realism and renderer else _exhausted(pictures)
            scores |= recall | layouts.scores()
            report["baselines"] |= {"chance": chance} | layouts.baselines()
    if runs and "train" in data.splits:
        guesses = _commonest_tags(data.split("train"), words)
        report["baselines"]["commonest tag of each word"] = _tag_scores(guesses, tags, scenes)
    report["protocol"] = {"split": split, "narratives": len(told), "with_images": len(shown)}
    if realism:
        report["models"] |= {name: realism(pictures) for name, pictures in folders.items()}
        report["baselines"] |= realism.baselines(data.splits.get("train"))
        report["protocol"] |= realism.protocol
    return report


def layout_iou(drawn: np.ndarray, real: np.ndarray) -> float:
    """The mean IoU of the classes in the real map, over its labelled pixels."""
    labelled = real != UNLABELLED
    drawn, real = resize(drawn, size_of(real))[labelled], real[labelled]
    both, ours, theirs = (np.bincount(x, minlength=256) for x in (real[drawn == real], drawn, real))
    present = theirs > 0
    return float(np.mean(both[present] / (ours + theirs - both)[present])) if len(real) else 0.0


class _Layouts:
    """Draws narratives, and tallies their layouts on the way."""

    def __init__(self, narrator: Narrator, renderer: Renderer | None, save: Place | None) -> None:
        self._narrator, self._renderer, self._save = narrator, renderer, save
        self._rows: list[tuple[float, float, float, float]] = []

    def drawn(self, items: Iterable[Narrative], count: int) -> Iterator[np.ndarray]:
        bank, random = self._narrator.bank, np.random.default_rng(0)
        with progress("Drawing", count) as advance:
            for item in items:
                drawing = self._narrator.follow(item.words, item.trace)
                nearest = bank.layout(bank.scenes.index(drawing.neighbours[0]))
                maps = drawing.labels, nearest, bank.layout(int(random.integers(len(bank))))
                ours, near, other = (layout_iou(labels, item.layout) for labels in maps)
                self._rows.append((ours, len(drawing.undrawn) / len(drawing.parts), near, other))
                picture, renderer = drawing.labels, self._renderer
                if renderer:
                    picture = renderer.render(picture, len(self._rows))
                if self._save:
                    file = encode_png(picture, None if renderer else self._narrator.label_space)
                    write_atomically(Path(self._save, f"{Path(item.key).name}.png"), file)
                yield picture
                advance()

    def scores(self) -> Scores:
        iou, undrawn, _, _ = np.mean(self._rows, axis=0).tolist()
        return {"layout_iou": iou, "undrawn_share": undrawn}

    def baselines(self) -> Scores:
        _, _, nearest, other = np.mean(self._rows, axis=0).tolist()
        return {"nearest image": {"layout_iou": nearest}, "random image": {"layout_iou": other}}


def _exhausted(pictures: Iterator[np.ndarray]) -> Scores:
    for _ in pictures:
        pass
    return {}


def _tag_scores(
    guesses: Sequence[np.ndarray], tags: Sequence[np.ndarray], scenes: list[str]
) -> Scores:
    right = np.concatenate(guesses) == np.concatenate(tags)
    interval = intervals(right[:, None].astype(float), np.repeat(scenes, list(map(len, tags))))[0]
    return {"tag_accuracy": float(right.mean()), "tag_accuracy_interval": interval.tolist()}


def _commonest_tags(train: Split, narratives: Sequence[list[str]]) -> list[np.ndarray]:
    """A word that training lacks gets the commonest tag of all."""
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
    """Each narrative looks for its own image among all of the split's. Also the odds of a guess."""
    if not gallery:
        return {}, {}
    images, rows = narrator.embed(gallery), {scene: n for n, scene in enumerate(gallery.scenes)}
    ranks = np.array(
        [
            np.count_nonzero((scores := images @ embedding) >= scores[rows[scene]])
            for embedding, scene in zip(embeddings, scenes, strict=True)
            if scene in rows
        ]
    )
    recall = {f"recall@{k}": 100 * float(np.mean(ranks <= k)) for k in (1, 5)}
    chance = {f"recall@{k}": 100 * min(1, k / len(gallery)) for k in (1, 5)}
    return recall | {"gallery": len(gallery)}, chance
