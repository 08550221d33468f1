import numpy as np
import pytest

from timmodel.metrics.bootstrap import intervals

HITS = np.tile([0.0, 1.0], 1000)[:, None]


def test_the_interval_is_the_binomial_one():
    reach = 1.96 * (0.25 / len(HITS)) ** 0.5
    found = intervals(HITS, np.arange(len(HITS)))[0]
    assert found == pytest.approx([0.5 - reach, 0.5 + reach], abs=0.003)


def test_copies_of_a_scene_add_no_certainty():
    scenes = np.arange(len(HITS))
    assert np.allclose(intervals(HITS.repeat(6, 0), scenes.repeat(6)), intervals(HITS, scenes))
