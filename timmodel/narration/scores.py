"""`timmodel eval` for narratives: tags, retrieval, layouts and realism, each beside a baseline."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shards.coco import UNLABELLED
from shards.console import progress
from shards.errors import InputError
from shards.images import resize, size_of
from shards.locate import Shards, open_shards
from shards.narratives import NARRATED, Narrative, tagged_words
from shards.reader import Split
from timmodel.metrics.backbones import load_backbone
from timmodel.metrics.bootstrap import intervals
from timmodel.metrics.realism import Realism
from timmodel.narration.bank import Bank
from timmodel.narration.config import NarrateRunInfo
from timmodel.narration.narrator import Narrator
from timmodel.narration.photos import narrated_photos, other_photos
from timmodel.narration.report import summary
from timmodel.rendering.renderer import Renderer
from timmodel.runs import Run
from timmodel.scoring.methods import file_keys, is_run, photos_in
from timmodel.scoring.page import Album, write_page
from timmodel.scoring.places import Place, named, report_files, save_folders, saved
from timmodel.scoring.report import FORMAT_VERSION, write_report

Scores = dict[str, Any]
TEXTS = ("words.txt", "tags.txt", "json")


def evaluate_narrator(
    methods: Place | Sequence[Place],
    shards: Shards,
    split: str = "test",
    *,
    render: str | Path | None = None,
    backbone: str | Path | None = None,
    limit: int | None = None,
    save: Place | None = None,
    html: Place | None = None,
    out: Place | None = None,
    device: str | None = None,
    seed: int | None = None,
) -> Scores:
    """Score runs, and folders of another method's `KEY.png`, on a split's first `limit` narratives.

    Tags are scored on all of them, and the rest on those whose image is in the shards. `save`
    gets a run's `KEY.png` for each of those: its photo with `render`, or else its label map.
    """
    names = named(methods)
    runs = {path: name for path, name in names.items() if is_run(path)}
    encoders = {path: Run(path).info(NarrateRunInfo).config.model.image_encoder for path in runs}
    html, out = report_files(html, out, names)
    saves = save_folders(save, runs, names)
    if backbone and not render and runs == names:
        raise InputError("--backbone scores photos, and a narrator makes them only with --render")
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
    records = {n: record for n, record in told if record.meta().op == NARRATED}
    shown, keys = list(records), file_keys(records.values()) if save or runs != names else []
    if save and not shown:
        raise InputError("none of these narratives has its image in the shards, so none is saved")
    folders = {name: photos_in(path, keys) for path, name in names.items() if path not in runs}
    realism, album = None, Album(scored, shown, data.label_space)
    if folders or renderer:
        photos = narrated_photos(scored, shown)
        realism = Realism(load_backbone(backbone, device), photos, scored[0].size)
    models: Scores = {name: {} for name in names.values()}
    baselines: Scores = {}
    for path, name in runs.items():
        narrator = Narrator(path, device)
        readings = [(reading.tags, reading.embedding) for reading in narrator.read(words)]
        models[name] |= _tag_scores([r[0] for r in readings], tags, scenes)
        if shown:
            gallery = Bank.collect(scored, encoders[path], device or "auto")
            recall, chance = _recall(narrator, gallery, [r[1] for r in readings], scenes)
            layouts = _Layouts(narrator, renderer, seed or 0)
            drawn = layouts.drawn(map(scored.__getitem__, shown), len(shown))
            pictures = album.kept(name, saved(drawn, keys, saves.get(path), scored))
            models[name] |= realism(pictures) if realism and renderer else _exhausted(pictures)
            models[name] |= recall | layouts.scores()
            baselines |= {"chance": chance} | layouts.baselines()
    if runs and "train" in data.splits:
        guesses = _commonest_tags(data.split("train"), words)
        baselines["commonest tag of each word"] = _tag_scores(guesses, tags, scenes)
    protocol: Scores = {"split": split, "narratives": len(told), "with_images": len(shown)}
    if realism:
        models |= {name: realism(album.kept(name, given)) for name, given in folders.items()}
        if others := other_photos(data.splits.get("train"), len(shown)):
            baselines["real training photos"] = realism(others)
        protocol |= realism.protocol
    report = {
        "format_version": FORMAT_VERSION,
        "protocol": protocol,
        "model": next(iter(models.values())),
        "models": models,
        "baselines": baselines,
    }
    if out:
        write_report(report, out)
    if html:
        write_page(html, summary(report), album=album)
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

    def __init__(self, narrator: Narrator, renderer: Renderer | None, seed: int) -> None:
        self._narrator, self._renderer, self._seed = narrator, renderer, seed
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
                labels, renderer = drawing.labels, self._renderer
                yield renderer.render(labels, self._seed + len(self._rows)) if renderer else labels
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
