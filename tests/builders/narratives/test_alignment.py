from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from builders.narratives import Recipe, tagging
from builders.narratives.tagging import Corpus, commonest_label, hull_tags, viterbi
from shards.labels import UNLABELLED
from shards.tasks.traces import Recording
from tests.narrated import ID, layout, recording, true_tags

WORDS, LABELS = 4, 3
pairs = st.tuples(
    st.lists(st.integers(0, WORDS - 1), min_size=1, max_size=4),
    st.sets(st.integers(0, LABELS - 1), min_size=1),
)


def by_every_alignment(corpus, iterations):
    """EM as defined: the expectation is over whole alignments, with no factoring by word."""
    chances = np.full((WORDS, LABELS), 1 / WORDS)
    for _ in range(iterations):
        counts = np.zeros_like(chances)
        for words, labels in corpus:
            alignments = list(product(labels, repeat=len(words)))
            weights = np.array([chances[words, list(each)].prod() for each in alignments])
            for each, weight in zip(alignments, weights / weights.sum(), strict=True):
                np.add.at(counts, (words, list(each)), weight)
        chances = counts / counts.sum(0).clip(1e-300)
    return counts


@given(st.lists(pairs, min_size=1, max_size=5), st.integers(1, 4))
def test_model_1_agrees_with_brute_force(corpus, iterations):
    said = csr_array([np.bincount(words, minlength=WORDS) for words, _ in corpus])
    shown = np.array([[label in labels for label in range(LABELS)] for _, labels in corpus])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tagging, "NARRATIVES_AT_ONCE", 2)
        counts = tagging.aligned_counts(said, shown, iterations)
    np.testing.assert_allclose(counts, by_every_alignment(corpus, iterations), atol=1e-9)


@given(st.integers(1, 4), st.integers(1, 5), st.integers(0, 1000))
def test_viterbi_agrees_with_brute_force(states, length, seed):
    random = np.random.default_rng(seed)
    start, moves, scores = (
        random.normal(size=shape) for shape in (states, (states, states), (length, states))
    )

    def total(path):
        steps = sum(moves[step] for step in pairwise(path))
        return start[path[0]] + steps + scores[range(length), path].sum()

    assert viterbi(start, moves, scores) == list(
        max(product(range(states), repeat=length), key=total)
    )


def test_words_overrule_a_stray_mouse_but_not_the_image():
    corpus, (dog, car, grass) = Corpus(), (ID["dog"], ID["car"], ID["grass"])
    for word, label in [("dog", dog), ("car", car)] * 100:
        for ground in "grass", "sand":
            both = np.array([label, ID[ground]])
            corpus.add([word, ground], both, both)
    hmm = corpus.fit(Recipe())
    on_grass = np.array([grass, grass])
    assert hmm.tag(["dog", "grass"], on_grass, np.array([dog, grass])).tolist() == [dog, grass]
    assert dog not in hmm.tag(["dog", "grass"], on_grass, np.array([car, grass]))


def test_a_circle_labels_what_it_encloses_and_not_what_it_runs_over():
    labels = np.zeros((20, 20), np.uint8)
    labels[3:17, 3:17] = 7
    assert commonest_label(labels, np.array([[2, 2], [17, 2], [17, 17], [2, 17]], np.int32)) == 7
    assert commonest_label(labels, np.array([[5, 5]], np.int32)) == 7
    assert commonest_label(labels, np.zeros((0, 2), np.int32)) == UNLABELLED


def test_hulls_follow_the_voice():
    assert hull_tags(Recording.model_validate(recording(4)), layout(4)).tolist() == true_tags(4)


def test_odd_utterances_and_points_off_the_image():
    said = [("two dogs", 0, 2), ("...", 2, 2), ("run", 2, 2)]
    told = Recording.model_validate(
        {
            "timed_caption": [{"utterance": u, "start_time": a, "end_time": b} for u, a, b in said],
            "traces": [
                [],
                [{"x": x, "y": 0.1, "t": t} for t, x in enumerate([0.2, 0.4, 0.6, 1.3])],
            ],
        }
    )
    assert told.words() == ["two", "dogs", "run"]
    assert told.trace()[:, [0, 2]].tolist() == [[0.2, 0], [0.4, 1], [0.6, 2]]
    assert hull_tags(told, layout(0)).tolist() == [ID["sky-other"]] * 2 + [UNLABELLED]
