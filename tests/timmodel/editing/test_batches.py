"""The loader, the augmentations, the progress of a stage and the optimiser."""

from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import timdata
from shards.order import batch_order
from timmodel.config import RuntimeConfig, TrainConfig
from timmodel.editing.batches import add_no_ops, mirror, object_components
from timmodel.editing.painter.losses import aligned
from timmodel.training.checkpoint import Position
from timmodel.training.loader import Loader, working_size
from timmodel.training.loop import StageProgress
from timmodel.training.optimisers import Muon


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


def maps(*rows):
    """Make a batch of maps two pixels wide, from (left id, right id, class named, side named)."""
    rows, count = torch.tensor(rows), len(rows)
    return {
        "source": rows[:, None, :2].byte(),
        "target": rows[:, None, :2].byte() + 1,
        "tokens": torch.arange(count)[:, None],
        "named": rows[:, 2],
        "side": rows[:, 3],
        "boxes": torch.ones(count, 2, 4),
        "objects": torch.ones(count, 1, 4),
    }


def test_only_a_map_without_the_class_is_asked_for_it():
    batch = maps((26, 7, 26, 0), (7, 7, -1, 0), (24, 7, 24, 0), (7, 24, 24, 0))
    asked = add_no_ops(batch, share=1)
    assert asked["tokens"].flatten().tolist() == [3, 0, 2, 3]
    assert (asked["target"] == batch["source"]).all(2).flatten().tolist() == [1, 1, 0, 0]
    assert not asked["boxes"][:2].any()
    assert not asked["objects"][:2].any()


@pytest.mark.parametrize("flipped", [0, 1])
def test_a_map_is_asked_for_a_class_on_the_side_that_lacks_it(flipped):
    batch = maps((26, 7, 26, -1), (26, 7, 26, -1), (7, 26, 26, 1), (26, 26, 26, 1))
    batch["tokens"] = batch["tokens"][:, None].expand(-1, 2, -1)
    asked = add_no_ops(mirror(batch, share=flipped), share=1)
    assert asked["tokens"].flatten().tolist() == [3, 1, 1, 3]


def test_a_picture_is_asked_again_only_for_an_idempotent_edit():
    batch = {
        "source": torch.zeros(2, 1, 1, 3),
        "target": torch.ones(2, 1, 1, 3),
        "mask": torch.ones(2, 1, 1),
        "idempotent": torch.tensor([True, False]),
        "boxes": torch.ones(2, 2, 4),
        "objects": torch.ones(2, 1, 4),
    }
    asked = add_no_ops(batch, share=1)
    assert (asked["source"] == asked["target"]).flatten(1).all(1).tolist() == [True, False]
    assert asked["mask"].flatten().tolist() == [0, 1]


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
        tracker = StageProgress(config, shares, 0, position)
        tracker.advance(position.seconds + compiling)
        while position.progress < 1:
            tracker.advance(position.seconds + 0.1)
        ends.append(position.seconds)
    assert ends == pytest.approx([150, 300], abs=0.5)


@given(st.integers(2, 50), st.floats(0.01, 0.49))
def test_stages_share_exactly_the_steps_asked_for(steps, first):
    position = Position()
    for shares in [first], [first, 1 - first]:
        position.step = position.progress = 0
        tracker = StageProgress(TrainConfig(steps=steps), shares, 0, position)
        while position.progress < 1:
            tracker.advance(0)
    assert position.total_steps == steps


def test_only_the_components_that_touch_the_object_are_learnt():
    own, stray = np.zeros((2, 40, 100), np.uint8)
    own[10:30, 40:70], stray[:35, 80:] = 255, 255
    none, box = (0, 0, 0, 0), (60, 5, 75, 20)
    assert np.array_equal(object_components(own | stray, [none, box]), own)
    assert np.array_equal(object_components(own | stray, [none, none]), own | stray)


def solids(*spans, floor=150):
    """Draw a (1, 40, 100, 3) floor with bands of the given (first column, last column, colour)."""
    picture = torch.full((1, 40, 100, 3), float(floor))
    for first, last, colour in spans:
        picture[:, 10:30, first:last] = torch.tensor(colour) * floor / 150
    return picture


@given(st.integers(-2, 2), st.integers(140, 160))
def test_alignment_undoes_shifts_and_exposure_and_keeps_the_edit(shift, floor):
    red, blue, shadow = (200, 0, 0), (0, 0, 200), (100, 100, 100)
    source = solids((10, 25, red))
    target = solids((10 + shift, 25 + shift, red), (60, 70, blue), (74, 90, shadow), floor=floor)
    mask = torch.zeros(1, 40, 100)
    mask[:, 10:30, 60:90] = 1
    boxes = torch.tensor([[[0, 0, 0, 0], [0.3, 0, 0.2, 1]]])
    wanted = solids((10, 25, red), (60, 70, blue), (74, 90, shadow))
    found = aligned(source, target, mask, boxes, 0.02)
    assert torch.allclose(found[:, 12:28], wanted[:, 12:28], atol=0.1)
    assert torch.equal(aligned(source, wanted, mask, 0 * boxes, 0.02), wanted)
