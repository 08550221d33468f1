from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shards.order import batch_order, epoch_order

counts = st.lists(st.integers(0, 30), min_size=1, max_size=12).filter(any)
seeds = st.integers(-5, 2**70)


def epoch(*arguments, **options):
    return np.concatenate(list(epoch_order(*arguments, **options))).tolist()


def batches(count, *arguments, **options):
    return [batch.tolist() for batch in islice(batch_order(*arguments, **options), count)]


@given(counts, seeds, st.integers(0, 5), st.integers(1, 13))
def test_an_epoch_holds_each_sample_once(counts, seed, number, window):
    assert sorted(epoch(counts, seed, number, window)) == list(range(sum(counts)))


@given(counts, seeds, st.integers(1, 5))
def test_a_window_touches_few_shards(counts, seed, window):
    shard_of = np.repeat(np.arange(len(counts)), counts)
    assert all(len(set(shard_of[part])) <= window for part in epoch_order(counts, seed, 0, window))


@given(counts, seeds, st.integers(1, 50))
def test_batches_are_the_epochs_end_to_end(counts, seed, batch):
    seen = np.concatenate(batches(-(-2 * sum(counts) // batch), counts, seed, batch)).tolist()
    assert seen[: 2 * sum(counts)] == epoch(counts, seed, 0) + epoch(counts, seed, 1)


@given(counts, seeds, st.integers(1, 6), st.integers(1, 9))
def test_any_number_of_ranks_share_the_same_batches(counts, seed, each, ranks):
    whole = batches(6, counts, seed, each * ranks)
    shares = [batches(6, counts, seed, each * ranks, rank=r, ranks=ranks) for r in range(ranks)]
    for step, batch in enumerate(whole):
        assert [len(share[step]) for share in shares] == [each] * ranks
        assert sorted(p for share in shares for p in share[step]) == sorted(batch)


@given(counts | st.just([2] * 600), seeds, st.integers(1, 40), st.integers(0, 60))
def test_resuming_gives_the_batches_of_an_unbroken_run(counts, seed, batch, start):
    unbroken = batches(start + 4, counts, seed, batch)
    assert batches(4, counts, seed, batch, start=start) == unbroken[start:]


def test_each_epoch_and_seed_has_its_own_order():
    orders = {tuple(epoch([20, 20], seed, number)) for seed in range(3) for number in range(3)}
    assert len(orders) == 9


def test_a_batch_is_mixed_across_the_set():
    (batch,) = batches(1, [1000] * 20, 0, 64)
    assert len({position // 1000 for position in batch}) > 15
    assert len({position // 7 for position in batch}) > 60
