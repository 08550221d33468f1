import re
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from builders.cityscapes import Recipe
from builders.cityscapes.edits import OPS
from builders.cityscapes.references import Reference, references
from builders.cityscapes.wordings import InstructionWriter, sentences, wordings
from shards.instructions import swap_sides
from shards.support.settings import flatten
from tests.builders.cityscapes.drawn import scene, street
from tests.builders.cityscapes.listener import Seen, meant

RECIPE = Recipe()
KINDS = st.sampled_from(["car", "car", "car", "person", "bus"])
OBJECTS = st.lists(st.tuples(KINDS, st.floats(-7, 7), st.floats(8, 45)), min_size=1, max_size=6)


def names(ids):
    found = scene(ids)
    return {t.instance: set(references(found, t, RECIPE)) for t in found.things.values()}


@given(OBJECTS)
def test_no_reference_fits_two_objects(objects):
    said = [(id // 1000, name) for id, own in names(street(objects)).items() for name in own]
    assert len(said) == len(set(said))


@given(OBJECTS, st.sampled_from(["remove", "pull", "push"]), st.integers(0, 1000))
def test_an_independent_listener_finds_the_object(objects, op, seed):
    found, writer = (
        scene(street(objects)),
        InstructionWriter(np.random.default_rng(seed), "train", unseen=False),
    )
    seen = {n: Seen(thing.kind.labels[0], thing.box) for n, thing in found.things.items()}
    for number, thing in found.things.items():
        for reference in references(found, thing, RECIPE):
            text = writer.change(op, thing.kind_name, reference)
            assert meant(text, list(seen.values()), found.ground.horizon) == [seen[number]], text


@given(OBJECTS)
def test_the_mirrored_scene_has_the_mirrored_references(objects):
    ids = street(objects)
    assert names(ids[:, ::-1]) == {
        id: {replace(name, side=swap_sides(name.side)) for name in own}
        for id, own in names(ids).items()
    }


def test_a_crowd_counts_against_a_reference():
    ids = street([("person", -3, 12)])
    assert {Reference("only"), Reference("on_side", "left")} <= names(ids)[24000]
    ids[100:125, 200:330] = 24
    assert not {Reference("only"), Reference("on_side", "left")} & names(ids)[24000]
    assert Reference("nearest") in names(ids)[24000]


def test_a_person_is_named_by_the_bus_beside_them():
    found = names(street([("bus", 2, 20), ("person", 4.2, 19), ("person", -4, 19)]))
    assert sum(Reference("next_to", anchor="bus") in own for own in found.values()) == 1


def test_left_and_right_come_only_from_the_side_slot():
    every = [*flatten(wordings()), *flatten(wordings("paraphrases"))]
    assert not re.search("left|right", str([value for _, value in every]))


def test_test_only_sentences_are_not_training_sentences():
    for op in OPS:
        unseen, trained = set(sentences(op, "test", True)), set(sentences(op, "train", False))
        assert unseen
        assert not unseen & trained
        assert trained > set(sentences(op, "val", False)) == set(sentences(op, "test", False))


def test_paraphrases_give_away_no_word_that_only_test_has():
    def words(lists):
        return set(re.findall("[a-z]+", str(lists).lower()))

    shared = {name: lists for name, lists in wordings().items() if name != "test_only"}
    unseen = words(wordings()["test_only"]) - words(shared)
    assert {"recede", "vanish"} <= unseen
    assert not unseen & words(wordings("paraphrases"))
