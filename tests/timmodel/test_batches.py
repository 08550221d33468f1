"""The loader, the augmentations, the pace and the optimiser."""

from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import timdata
from shards.order import batch_order
from timmodel.config import RuntimeConfig, TrainConfig
from timmodel.training.augment import ask_for_absent
from timmodel.training.checkpoint import Position
from timmodel.training.loader import Loader
from timmodel.training.optimisers import Muon
from timmodel.training.pace import Pace
from timmodel.training.triples import working_size


def key_of(record):
    return {"key": np.frombuffer(record.key.encode(), np.uint8)}


@settings(max_examples=12)
@given(st.sampled_from([0, 4e-8, 0.1]), st.integers(1, 300), st.integers(0, 9), st.integers(1, 2))
def test_batches_follow_the_order_whatever_is_cached(street_edits, share, size, start, workers):
    split = timdata.open_shards(street_edits).split("train")
    keys = np.stack([key_of(record)["key"] for record in split.records()])
    loader = Loader(split, key_of, 3, RuntimeConfig(cache_share=share, workers=workers))
    pairs = zip(loader.batches(size, start), batch_order(split.counts, 3, size, start), strict=True)
    for batch, positions in islice(pairs, 8):
        assert np.array_equal(batch["key"], keys[positions])


@given(st.integers(64, 4096), st.integers(64, 4096))
def test_the_working_size_keeps_the_shape_and_never_enlarges(width, height):
    scaled = np.array(working_size(TrainConfig(), (width, height)))
    exact = np.array([width, height]) * min(1, (256 * 128 / (width * height)) ** 0.5)
    assert not (scaled % 8).any()
    assert (np.abs(scaled - np.maximum(exact, 32)) <= 4).all()


def test_only_a_map_without_the_class_is_asked_for_it():
    source = torch.tensor([26, 7, 24, 24], dtype=torch.uint8).view(4, 1, 1)
    batch = {
        "source": source,
        "target": source + 1,
        "tokens": torch.arange(4)[:, None],
        "named": torch.tensor([26, 26, 24, 24]),
        "boxes": torch.ones(4, 2, 4),
    }
    batch["boxes"][1, 0] = 0  # an addition, which is possible in any map
    asked = ask_for_absent(batch, share=1)
    assert asked["tokens"].flatten().tolist() == [3, 0, 2, 3]
    assert (asked["target"] == source).flatten().tolist() == [True, True, False, False]
    assert not asked["boxes"][:2].any()


@pytest.mark.parametrize("shape", [(32, 48), (64, 32)])
def test_muon_steps_as_torch_s_does(shape):
    torch.manual_seed(0)
    ours = torch.randn(shape, requires_grad=True)
    theirs = ours.detach().clone().requires_grad_()
    optimisers = (
        Muon([{"params": [ours], "lr": torch.tensor(0.1)}], 0.05, torch.float32),
        torch.optim.Muon([theirs], 0.1, 0.05, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


def test_stages_share_the_minutes_that_compilation_leaves():
    position, config, ends = Position(), TrainConfig(minutes=5), []
    for shares, compiling in ([0.25], 100), ([0.25, 0.75], 30):
        position.step = position.progress = 0
        pace = Pace(config, shares, 0, position)
        pace.advance(position.seconds + compiling)
        while position.progress < 1:
            pace.advance(position.seconds + 0.1)
        ends.append(position.seconds)
    assert ends == pytest.approx([150, 300], abs=0.5)
