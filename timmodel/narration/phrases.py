"""A phrase is some words, the class that they speak of, and where the mouse was meanwhile."""

import re
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from shards.labels import UNLABELLED, coco_stuff
from shards.tasks.narratives import FIRST_STUFF

ARTICLES = {"a", "an", "the", "some"}


@dataclass(frozen=True, eq=False)
class Phrase:
    text: str
    label: int
    confidence: float
    points: np.ndarray
    """The trace's (N, 2) points are x and y from 0 to 1. N is 0 where there is no trace."""

    @property
    def name(self) -> str:
        return coco_stuff().classes[self.label]

    @property
    def is_thing(self) -> bool:
        return self.label < FIRST_STUFF


def spoken_phrases(
    words: list[str], probabilities: np.ndarray, trace: np.ndarray, stray_share: float
) -> list[Phrase]:
    """Make a phrase of each run of a tag, from (words, classes) probabilities and an (N, 3) trace.

    Speakers come back to what they have named, so runs that may be of one object are joined.
    """
    tags = probabilities.argmax(1)
    phrases: list[Phrase] = []
    for label, run in groupby(range(len(words)), tags.__getitem__):
        places = list(run)
        points = _without_strays(trace[np.isin(trace[:, 2], places), :2], stray_share)
        text, confidence = (
            " ".join(words[n] for n in places),
            float(probabilities[places, label].max()),
        )
        phrase = Phrase(text, int(label), confidence, points)
        for number, earlier in enumerate(phrases):
            if _same_object(earlier, phrase):
                phrases[number] = replace(
                    earlier,
                    text=f"{earlier.text} ... {text}",
                    confidence=max(earlier.confidence, confidence),
                    points=np.concatenate([earlier.points, points]),
                )
                break
        else:
            phrases.append(phrase)
    return phrases


def typed_phrase(words: list[str], probabilities: np.ndarray, points: np.ndarray) -> Phrase:
    """A class's own name means that class, however seldom the tagger has seen it."""
    text, nouns = " ".join(words), " ".join(word for word in words if word not in ARTICLES)
    for label, name in enumerate(coco_stuff().classes[: probabilities.shape[1]]):
        if nouns.replace(" ", "-") == name.replace(" ", "-"):
            return Phrase(text, label, 1, points)
    label = int(probabilities.sum(0).argmax())
    return Phrase(text, label, float(probabilities[:, label].max()), points)


def unheard_names(phrases: list[Phrase]) -> list[tuple[str, Phrase]]:
    """List words that name a class which no phrase got, each with the phrase that absorbed it."""
    names = {name.partition("-")[0] for name in coco_stuff().classes[:UNLABELLED]}
    names -= {word for phrase in phrases for word in re.split("[ -]", phrase.name)}
    said = ((word, phrase) for phrase in phrases for word in dict.fromkeys(phrase.text.split()))
    return [(word, phrase) for word, phrase in said if {word, word.removesuffix("s")} & names]


def _without_strays(points: np.ndarray, share: float) -> np.ndarray:
    if not len(points):
        return points
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return points[distances <= np.quantile(distances, 1 - share)]


def _same_object(one: Phrase, other: Phrase) -> bool:
    if one.label != other.label:
        return False
    if not len(one.points) or not len(other.points):
        return True
    return _centred_in(one.points, other.points) or _centred_in(other.points, one.points)


def _centred_in(points: np.ndarray, others: np.ndarray) -> bool:
    centre = points.mean(0)
    return bool(np.all((others.min(0) <= centre) & (centre <= others.max(0))))
