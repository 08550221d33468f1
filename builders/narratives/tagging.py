"""Tag words with classes: noisily from the hulls of their traces, and then with an HMM."""

from array import array
from dataclasses import dataclass

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array
from scipy.special import log_softmax

from shards.images.pixels import size_of
from shards.labels import UNLABELLED
from shards.support.settings import Settings, Size
from shards.tasks.traces import Recording, hull_mask, in_pixels

NARRATIVES_AT_ONCE = 256
STATES = UNLABELLED
START = STATES
"""This row of `transitions` leads to a narrative's first word."""


class Recipe(Settings):
    size: Size = (256, 256)
    """Images are stretched to this size, as for SPADE, so that a trace keeps its coordinates."""
    test_share: float = Field(default=0.2, ge=0, lt=0.9)
    """This share of the images is `test`, unless both COCO's `train` and `val` are narrated."""
    model1_iterations: PositiveInt = 10
    transition_power: NonNegativeFloat = 1
    hull_weight: NonNegativeFloat = 3
    """A word's own hull label adds this much to that label's log-likelihood."""


RECIPES = {"default": Recipe(), "paper": Recipe(transition_power=10, hull_weight=0)}


def hull_tags(recording: Recording, layout: np.ndarray) -> np.ndarray:
    """Give each word a label id: `UNLABELLED` if it took no time, or nothing was pointed at."""
    points = recording.points()
    pixels, tags = in_pixels(points, size_of(layout)), []
    for words, start, end in recording.phrases():
        first, last = points[:, 2].searchsorted([start, end])
        tags += [commonest_label(layout, pixels[first:last])] * len(words)
    return np.array(tags, np.uint8)


def commonest_label(layout: np.ndarray, pixels: np.ndarray) -> int:
    if not len(pixels):
        return UNLABELLED
    (left, top), (right, bottom) = pixels.min(0), pixels.max(0) + 1
    window = layout[top:bottom, left:right]
    inside = window[hull_mask(pixels - np.array([left, top], np.int32), size_of(window))]
    counts = np.bincount(inside)[:UNLABELLED]
    return int(counts.argmax()) if counts.any() else UNLABELLED


def aligned_counts(said: csr_array, shown: np.ndarray, iterations: int) -> np.ndarray:
    """Run IBM Model 1's EM, and return the expected (words, labels) counts of alignments.

    `said` is (narratives, words), counts. `shown` is (narratives, labels), bool, with no empty
    row. A column of the result, divided by its sum, is P(word | label).
    """
    counts = np.ones((said.shape[1], shown.shape[1]))
    firsts, labels = range(0, len(shown), NARRATIVES_AT_ONCE), csr_array(shown, dtype=float)
    for _ in range(iterations):
        chances = counts / counts.sum(0).clip(np.finfo(float).tiny)
        totals = []
        for rows in (slice(first, first + NARRATIVES_AT_ONCE) for first in firsts):
            narratives, words = said[rows].tocoo().coords
            used, places = np.unique(words, return_inverse=True)
            totals.append((labels[rows] @ chances[used].T)[narratives, places])
        weights = said.data / np.concatenate(totals)
        shares = csr_array((weights, said.indices, said.indptr), said.shape)
        counts = chances * (shares.T @ labels).toarray()
    return counts


@dataclass(frozen=True)
class Hmm:
    vocabulary: dict[str, int]
    emissions: np.ndarray
    """This holds log P(word | label), as (words, labels)."""
    transitions: np.ndarray
    """This holds log P(next label | label) at the recipe's power, as (labels + 1, labels)."""
    hull_weight: float

    def tag(self, words: list[str], noisy: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the likeliest tags among `labels`, which are those of the image."""
        scores = self.emissions[[self.vocabulary[word] for word in words]][:, labels]
        scores = scores + self.hull_weight * (noisy[:, None] == labels)
        moves = self.transitions[np.ix_(labels, labels)]
        return labels[viterbi(self.transitions[START, labels], moves, scores)]


class Corpus:
    """The HMM is estimated from this corpus, which keeps four bytes a word."""

    def __init__(self) -> None:
        self._vocabulary: dict[str, int] = {}
        self._words, self._ends, self._shown = array("i"), array("q", [0]), bytearray()
        self._moves = np.zeros((STATES + 1, STATES))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def add(self, words: list[str], noisy: np.ndarray, labels: np.ndarray) -> None:
        known = self._vocabulary
        self._words.extend(known.setdefault(word, len(known)) for word in words)
        self._ends.append(len(self._words))
        self._shown += np.bincount(labels, minlength=STATES).astype(bool).tobytes()
        path = np.insert(noisy[noisy < STATES], 0, START)
        np.add.at(self._moves, (path[:-1], path[1:]), 1)

    def fit(self, recipe: Recipe) -> Hmm:
        """Estimate the HMM from counts weighted by inverse document frequency, as in TF-IDF."""
        said = csr_array((np.ones(len(self._words)), np.array(self._words), np.array(self._ends)))
        said.sum_duplicates()
        shown = np.frombuffer(self._shown, bool).reshape(-1, STATES)
        aligned = aligned_counts(said, shown, recipe.model1_iterations)
        emissions = _smoothed(aligned.T * self._rarity(np.bincount(said.indices))).T
        transitions = _smoothed(self._moves * self._rarity(shown.sum(0)))
        return Hmm(
            self._vocabulary,
            np.ascontiguousarray(emissions, np.float32),
            log_softmax(recipe.transition_power * transitions, axis=1),
            recipe.hull_weight,
        )

    def _rarity(self, narratives: np.ndarray) -> np.ndarray:
        return 1 + np.log((1 + len(self)) / (1 + narratives))


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """Return the log of each row as a distribution, with one added to every count."""
    return np.log((counts + 1) / (counts + 1).sum(1, keepdims=True))


def viterbi(start: np.ndarray, moves: np.ndarray, scores: np.ndarray) -> list[int]:
    """Find the path of highest sum, from (S,) starts, (S, S) moves and (T, S) scores."""
    best, origins = start + scores[0], []
    for row in scores[1:]:
        options = best[:, None] + moves
        origins.append(options.argmax(0))
        best = options.max(0) + row
    path = [int(best.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
