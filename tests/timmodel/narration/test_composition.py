import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shards.labels import UNLABELLED
from shards.locate import open_shards
from shards.masks import bounding_box
from tests.narrated import ID, ring
from timmodel.narration.bank import Bank
from timmodel.narration.composition import compose
from timmodel.narration.config import Rules
from timmodel.narration.phrases import Phrase, spoken_phrases
from timmodel.narration.scoring import layout_iou


@pytest.fixture(scope="module")
def bank(narratives):
    return Bank.collect(open_shards(narratives, "narratives").split("train"), "", "cpu")


def phrase(name, points=(), confidence=1):
    return Phrase(name, ID[name], confidence, np.reshape(points, (-1, 2)))


def drawn(bank, *phrases, ranking=None):
    return compose(
        list(phrases), bank, np.arange(len(bank)) if ranking is None else ranking, Rules()
    )


strokes = st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), max_size=4)


@given(
    st.lists(
        st.tuples(st.sampled_from(["dog", "car", "sand", "sky-other", "zebra"]), strokes),
        max_size=4,
    )
)
def test_the_canvas_is_covered_and_each_phrase_is_shown_or_named(bank, given):
    drawing = drawn(bank, *(phrase(*pair) for pair in given))
    assert UNLABELLED not in drawing.labels
    assert len(drawing.parts) == len(given)
    assert all(part.fault or part.phrase.label in drawing.labels for part in drawing.parts)


@pytest.mark.parametrize(("x", "y", "radius"), [(0.2, 0.2, 0.1), (0.6, 0.6, 0.3)])
def test_a_thing_takes_the_place_and_size_of_its_trace(bank, x, y, radius):
    dog = (
        drawn(bank, phrase("dog", ring(x, y, radius)), phrase("sand", ring(x, y))).labels
        == ID["dog"]
    )
    expected = 64 * np.array([x - radius, y - radius, x + radius, y + radius])
    assert np.abs(bounding_box(dog) - expected).max() < 6


def test_stuff_goes_where_it_is_traced_even_if_no_image_has_it_there(bank):
    labels = drawn(bank, phrase("sky-other", ring(0.5, 0.9)), phrase("sand", ring(0.5, 0.1))).labels
    assert (labels[57, 32], labels[6, 32]) == (ID["sky-other"], ID["sand"])


def test_the_search_widens_and_the_rest_is_named(bank):
    dogs_last = np.argsort(bank.areas[:, ID["dog"]], kind="stable")
    phrases = phrase("dog"), phrase("sky-other"), phrase("zebra"), phrase("car", confidence=0.01)
    drawing = drawn(bank, *phrases, ranking=dogs_last)
    dog, sky, zebra, car = drawing.parts
    assert (dog.widened, sky.widened) == (True, False)
    assert ID["dog"] in drawing.labels
    assert drawing.undrawn == [zebra, car]
    assert "zebra" in zebra.fault
    assert ID["car"] not in drawing.labels


def test_a_second_mention_is_a_second_object_only_in_another_place():
    probabilities = np.eye(UNLABELLED)[[ID["dog"], ID["grass"], ID["dog"]]]
    for x, count in (0.2, 2), (0.8, 3):
        rings = ring(0.2, 0.5), ring(0.5, 0.9), ring(x, 0.5)
        trace = np.concatenate([np.insert(each, 2, n, axis=1) for n, each in enumerate(rings)])
        assert len(spoken_phrases(["dog", "grass", "dog"], probabilities, trace, 0.25)) == count


def test_layout_iou_ignores_unlabelled_pixels():
    real, ours = np.array([[1, 1, 2, UNLABELLED]], np.uint8), np.array([[1, 2, 2, 1]], np.uint8)
    assert layout_iou(ours, real) == 0.5
