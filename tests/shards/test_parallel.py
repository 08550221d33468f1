import os
from itertools import count, islice

import pytest

from shards.support.errors import InputError
from shards.support.pools import parallel_map


@pytest.mark.parametrize(("workers", "chunk", "items"), [(1, 1, 9), (3, 4, 50), (2, 1, 0)])
def test_results_keep_their_order(workers, chunk, items):
    assert list(parallel_map(str, range(items), workers, chunk)) == list(map(str, range(items)))


def test_items_are_taken_only_as_needed():
    items = count()
    assert list(islice(parallel_map(abs, items, 2), 3)) == [0, 1, 2]
    assert next(items) < 20


def test_an_error_in_a_worker_comes_through():
    with pytest.raises(ValueError, match="'x'"):
        list(parallel_map(int, "12x4", 2))


def test_a_killed_worker_gets_a_message():
    with pytest.raises(InputError, match="a worker was killed"):
        list(parallel_map(os._exit, [1, 1], 2))
