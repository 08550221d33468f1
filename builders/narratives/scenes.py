"""One image with its narratives: the unit of both passes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from builders.base import Rejection
from builders.narratives.images import Images
from builders.narratives.sources import Line
from builders.narratives.tagging import Hmm, Recipe, hull_tags
from shards.labels import UNLABELLED
from shards.manifest import SplitName
from shards.sample import Meta
from shards.support.errors import InputError
from shards.tasks.narratives import IMAGE_ONLY, NARRATED, WORDS_ONLY, Narrative, parse_tagged

NO_TRACE = np.zeros((0, 3))

Heard = tuple[list[str], np.ndarray, np.ndarray]
"""These are the words, their noisy tags, and the labels of the image."""
Pictures = tuple[np.ndarray, np.ndarray, np.ndarray]
"""These are the layout, the instances and the photo."""


@dataclass(frozen=True, slots=True)
class NarratedImage:
    image: int | None
    masked: bool
    lines: list[Line]
    noisy: dict[int, bytes] = field(default_factory=dict)
    """This holds the hull tags of each usable recording, by its place in `lines`."""

    @property
    def recorded(self) -> list[int]:
        return [place for place, line in enumerate(self.lines) if not line.released]


def listen(images: Images, scene: NarratedImage) -> dict[int, Heard]:
    """Tag each recording by its hulls. One that is unusable is left for `make` to reject."""
    assert scene.image is not None
    try:
        layout, _ = images.masks(scene.image)
    except InputError:
        return {}
    heard, labels = {}, _labels_in(layout)
    for place in scene.recorded if len(labels) else ():
        with suppress(InputError):
            recording = scene.lines[place].recording()
            if words := recording.words():
                noisy = hull_tags(recording, layout)
                untimed = np.full(len(words), UNLABELLED, np.uint8)
                heard[place] = words, noisy if len(noisy) else untimed, labels
    return heard


def make(
    images: Images, hmm: Hmm | None, recipe: Recipe, split: SplitName, scene: NarratedImage
) -> Iterator[Narrative | Rejection]:
    try:
        pictures = _pictures(images, recipe, scene)
    except InputError as error:
        yield from [Rejection("unusable image", str(error))] * (len(scene.lines) or 1)
        return
    if not scene.lines:
        meta = Meta(scene=str(scene.image), op=IMAGE_ONLY)
        yield Narrative([], np.zeros(0, np.uint8), NO_TRACE, *pictures, meta)
    traced = {scene.lines[place].annotator for place in scene.noisy}
    for place, line in enumerate(scene.lines):
        try:
            if line.released and line.annotator in traced:
                yield Rejection("also given with its trace")
            else:
                yield _narrative(hmm, scene, place, pictures)
        except InputError as error:
            yield Rejection("unreadable line", str(error))


def _narrative(
    hmm: Hmm | None, scene: NarratedImage, place: int, pictures: Pictures
) -> Narrative | Rejection:
    line, trace = scene.lines[place], NO_TRACE
    if line.released:
        words, tags = parse_tagged(*line.released, line)
    else:
        recording = line.recording()
        words, trace = recording.words(), recording.trace()
    if line.image is None:
        return Rejection("not of a COCO image", str(line), faulty=False)
    if not words:
        return Rejection("no words", str(line))
    if not line.released:
        if not hmm or place not in scene.noisy:
            return Rejection("no masks for its image", str(line), faulty=False)
        tags = hmm.tag(words, np.frombuffer(scene.noisy[place], np.uint8), _labels_in(pictures[0]))
    meta = Meta(
        scene=str(scene.image),
        op=NARRATED if scene.masked else WORDS_ONLY,
        origin="released" if line.released else "hmm",
        extra={"annotator": line.annotator},
    )
    return Narrative(words, tags, trace, *pictures, meta)


def _pictures(images: Images, recipe: Recipe, scene: NarratedImage) -> Pictures:
    shape, image = recipe.size[::-1], scene.image
    black = np.zeros((*shape, 3), np.uint8)
    if image is None or not scene.masked:
        return np.full(shape, UNLABELLED, np.uint8), np.zeros(shape, np.uint8), black
    return *images.masks(image), images.photo(image) if images.has_photo(image) else black


def _labels_in(layout: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(layout.ravel())[:UNLABELLED])
