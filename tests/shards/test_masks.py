import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from shards.masks import NO_BOX, Tolerance, bounding_box, changed, difference_mask

SIDES = st.integers(1, 24)


def scene(*squares, light=1.0):
    image = np.full((120, 180, 3), 140.0)
    for x, y, side, colour in squares:
        image[y : y + side, x : x + side] = colour
    return (image * light).astype(np.uint8)


@given(arrays(np.uint8, (2, 9, 7), elements=st.integers(0, 2)))
def test_label_maps_are_differenced_exactly(maps):
    assert np.array_equal(difference_mask(*maps), 255 * (maps[0] != maps[1]))


@given(arrays(np.uint8, st.tuples(st.just(2), SIDES, SIDES, st.just(3))))
def test_rgb_masks_of_any_size(images):
    plain = np.abs(images[0].astype(int) - images[1]).max(2) > 12
    assert np.array_equal(changed(*images), plain)
    assert difference_mask(*images).any() == plain.any()
    tolerant = difference_mask(*images, Tolerance())
    assert tolerant.shape == plain.shape
    assert set(np.unique(tolerant)) <= {0, 255}
    assert not difference_mask(images[0], images[0], Tolerance()).any()


def test_specks_and_pinholes_are_cleaned():
    target = scene((20, 30, 10, 0), (24, 34, 1, 140), (100, 100, 1, 0))
    mask = difference_mask(scene(), target)
    assert bounding_box(mask) == (20, 30, 30, 40)
    assert mask[30:40, 20:30].all()


def test_an_edit_of_one_pixel_is_not_a_speck():
    assert bounding_box(difference_mask(scene(), scene((5, 6, 1, 0)))) == (5, 6, 6, 7)
    assert bounding_box(difference_mask(scene(), scene())) == NO_BOX


def test_tolerance_overlooks_shift_and_light_but_not_the_edit():
    red, blue = (190, 40, 40), (40, 80, 200)
    source = scene((20, 20, 25, red), (100, 60, 20, red))
    target = scene((23, 18, 25, red), (100, 60, 20, blue), light=1.15)
    assert changed(source, target).mean() > 0.9
    assert bounding_box(difference_mask(source, target, Tolerance())) == (100, 60, 120, 80)


def test_a_thing_that_grew_is_covered_whole():
    source, target = scene((60, 50, 12, 20)), scene((52, 42, 28, 20))
    assert difference_mask(source, target, Tolerance())[42:70, 52:80].all()
