"""Which object an edit falls on, and the warp that carries it."""

import numpy as np
import torch

import timdata
import timmodel
from shards.masks import difference_mask
from shards.sample import Meta, Sample
from tests.toy import Toy
from timmodel.editing.painter.warp import Warper, warp_loss
from timmodel.layers import coordinates

ROAD, CAR = 7, 26


def two_cars(unit):
    """Make a sample with two cars, in which nothing tells which of them is removed."""
    random, source = np.random.default_rng(unit // 2), np.full((32, 64), ROAD, np.uint8)
    corners = random.integers([[2, 2], [36, 2]], [[16, 20], [50, 20]]).tolist()
    for x, y in corners:
        source[y : y + 10, x : x + 12] = CAR
    (x, y), target = corners[unit % 2], source.copy()
    target[y : y + 10, x : x + 12] = ROAD
    meta = Meta(op="remove", object="car", source_box=(x, y, x + 12, y + 10))
    return Sample(source, "remove the car", target, difference_mask(source, target), meta)


def test_of_two_objects_that_fit_the_words_one_is_edited_whole(quick, tmp_path):
    toy = Toy({"train": 200}, size=(64, 32), twist=lambda _, unit: two_cars(unit))
    timdata.run_build(toy, tmp_path / "shards", workers=1)
    changes = quick | {"train.batch": 8, "model.prototypes": 4}
    run = timmodel.train(
        tmp_path / "shards", tmp_path / "run", preset="tiny", steps=200, settings=changes
    )
    sources = [two_cars(unit).source for unit in range(200, 240, 2)]
    edits = timmodel.Editor(run.folder).apply(sources, ["remove the car"] * len(sources))
    left = [[(half == CAR).sum() / 120 for half in np.hsplit(edit.image, 2)] for edit in edits]
    removed, kept = np.sort(left).mean(0)
    assert removed < 0.15 < 0.85 < kept


def test_the_warp_that_matches_the_boxes_has_no_warp_loss():
    boxes = torch.tensor([[[0.2, 0.1, 0.2, 0.1], [0.35, 0.3, 0.4, 0.2]]])
    matching, resting = torch.tensor([[[0.5, 0.025, -0.05]], [[1, 0, 0]]])
    assert warp_loss(matching, boxes) < 1e-6 < 0.1 < warp_loss(resting, boxes)


def test_the_warp_learns_to_scale_about_a_row_that_the_view_shows():
    """The features hold no position, so only the cells' votes can give it."""
    torch.manual_seed(0)
    warper = Warper(8)
    optimiser = torch.optim.Adam(warper.parameters())
    for rate in np.linspace(0.1, 0, 300):
        rows, ways, view = (
            torch.randint(8, (32,)),
            torch.randint(2, (32,)),
            torch.zeros(32, 8, 8, 8),
        )
        view[torch.arange(32), 0, rows] = 1
        pivot = coordinates(view)[rows, 0] * torch.tensor([0, 1])
        before = torch.rand(32, 4) - torch.tensor([0.5, 0.5, -0.1, -0.1])
        ratio = torch.tensor([[1.5], [1 / 1.5]])[ways]
        after = torch.cat([pivot + (before[:, :2] - pivot) * ratio, before[:, 2:] * ratio], 1)
        error = warp_loss(warper(view, torch.eye(8)[ways]), torch.stack([before, after], 1))
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
    assert error < 0.01
