import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from timmodel.rendering.blending import blend, edited_region

ROAD, SKY, PERSON, CAR = 7, 23, 24, 26
COLOURS = np.zeros((34, 3), np.uint8)
COLOURS[[ROAD, SKY, CAR]] = (80, 80, 80), (150, 180, 220), (200, 20, 20)


def street(*car):
    labels = np.full((128, 256), ROAD, np.uint8)
    labels[:64] = SKY
    if car:
        labels[car] = CAR
    return labels


def test_a_removal_takes_each_class_colour_from_its_own_surroundings():
    before, after = street(slice(50, 90), slice(100, 150)), street()
    wrong = COLOURS.copy()
    wrong[[ROAD, SKY]] = (120, 110, 60), (130, 170, 240)
    error = np.abs(blend(COLOURS[before], wrong[after], before, after) - np.int16(COLOURS[after]))
    assert np.delete(error, np.s_[62:66], 0).max() <= 2


def test_a_new_object_keeps_its_colour_under_the_light_of_the_photo():
    before, after = street(), street(slice(50, 90), slice(100, 150))
    result = blend(COLOURS[before] - 10, COLOURS[after], before, after)
    assert result[70, 125].tolist() == (COLOURS[CAR] - 10).tolist()


def test_an_object_that_grew_is_rendered_whole():
    small, large = street(slice(60, 90), slice(100, 140)), street(slice(50, 100), slice(90, 150))
    assert edited_region(small, large)[large == CAR].all()


def test_a_person_in_front_of_a_removed_car_is_kept():
    before, after = street(slice(50, 100), slice(90, 150)), street()
    before[60:110, 110:130] = after[60:110, 110:130] = PERSON
    assert not edited_region(before, after)[64:110, 114:126].any()


@given(st.integers(0, 127), st.integers(0, 255), st.integers(0, 300), st.sampled_from([0.1, 1, 2]))
def test_the_photo_is_kept_away_from_the_edit(top, left, side, scale):
    before, after = street(), street(slice(top, top + side), slice(left, left + side))
    photo = np.random.default_rng(0).integers(
        1, 256, (int(128 * scale), int(256 * scale), 3), np.uint8
    )
    rows, columns = (blend(photo, photo * 0, before, after) != photo).any(2).nonzero()
    reach = 6 * scale + 4
    assert ((rows > top * scale - reach) & (rows < (top + 1.1 * side) * scale + reach)).all()
    assert ((columns > left * scale - reach) & (columns < (left + side) * scale + reach)).all()
