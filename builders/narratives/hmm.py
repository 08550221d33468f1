"""The HMM that cleans up noisy tags: its states are labels, and it emits words."""

from array import array
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax

from builders.narratives.model1 import aligned_counts
from builders.narratives.recipe import Recipe
from shards.coco import UNLABELLED

STATES = UNLABELLED
START = STATES
"""The row of `transitions` that leads to a narrative's first word."""


@dataclass(frozen=True)
class Hmm:
    vocabulary: dict[str, int]
    emissions: np.ndarray
    """(words, labels): log P(word | label)."""
    transitions: np.ndarray
    """(labels + 1, labels): log P(next label | label), sharpened by the recipe's power."""
    hull_weight: float

    def tag(self, words: list[str], noisy: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The likeliest tags among `labels`, which are those of the image."""
        scores = self.emissions[[self.vocabulary[word] for word in words]][:, labels]
        scores = scores + self.hull_weight * (noisy[:, None] == labels)
        moves = self.transitions[np.ix_(labels, labels)]
        return labels[viterbi(self.transitions[START, labels], moves, scores)]


class Corpus:
    """What the HMM is estimated from. It keeps four bytes a word."""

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
        """Counts are weighted by inverse document frequency, which makes them TF-IDF scores."""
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
    """The log of each row as a distribution, with one added to every count."""
    return np.log((counts + 1) / (counts + 1).sum(1, keepdims=True))


def viterbi(start: np.ndarray, moves: np.ndarray, scores: np.ndarray) -> list[int]:
    """The path of highest sum, from (S,) starts, (S, S) moves and (T, S) scores."""
    best, origins = start + scores[0], []
    for row in scores[1:]:
        options = best[:, None] + moves
        origins.append(options.argmax(0))
        best = options.max(0) + row
    path = [int(best.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
