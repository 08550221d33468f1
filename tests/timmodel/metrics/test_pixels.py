import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers

from timmodel.metrics import pixels

maps = arrays(np.uint8, (3, 5), elements=integers(0, 3))


def row(*values):
    return np.array([values], np.uint8)


def red(*values):
    return np.dstack([row(*values), *[row(*[0] * len(values))] * 2])


def test_labels_by_hand():
    triple = row(0, 0, 0, 0, 0, 0), row(1, 2, 0, 3, 0, 0), row(1, 1, 1, 0, 0, 0)
    assert pixels.change_iou(*triple) == 2 / 4
    assert pixels.edit_accuracy(*triple) == 1 / 4
    assert pixels.mask_errors(*triple[1:], row(9, 9, 9, 0, 0, 0)) == pytest.approx((2 / 3, 1 / 3))


def test_rgb_changes_above_12_and_matches_within_24():
    triple = red(0, 0, 0, 0), red(12, 13, 124, 125), red(0, 0, 100, 100)
    assert pixels.change_iou(*triple) == 2 / 3
    assert pixels.edit_accuracy(*triple) == 2 / 3
    errors = pixels.mask_errors(*triple[1:], row(0, 0, 255, 255))
    assert errors == pytest.approx((49 / 6 / 255, 25 / 6 / 255))


@given(maps, maps)
def test_the_target_scores_one_and_a_copy_zero(source, target):
    for score in pixels.change_iou, pixels.edit_accuracy:
        assert score(source, target, target) == 1
        assert score(source, source, target) == np.array_equal(source, target)


@given(maps, maps)
def test_class_overlaps_count_each_class(prediction, target):
    both = [((prediction == c) & (target == c)).sum() for c in range(4)]
    either = [((prediction == c) | (target == c)).sum() for c in range(4)]
    assert pixels.class_overlaps(prediction, target, 4).tolist() == [both, either]


def test_an_empty_mask_has_no_inside():
    inside, outside = pixels.mask_errors(row(1, 0), row(0, 0), row(0, 0))
    assert math.isnan(inside)
    assert outside == 0.5


def test_a_coarse_mask_is_enlarged():
    assert pixels.mask_iou(np.array([[1.0, 0.0]]), row(255, 255, 0, 0, 0, 0, 0, 0)) == 2 / 4
