"""Prototypes, the boxes that they are pasted in, and the choice of several in one edit."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

import timdata
import timmodel
from shards.masks import difference_mask
from shards.sample import Meta, Sample
from tests.toy import Toy
from timmodel.editing.painter.boxes import mean_shift
from timmodel.editing.painter.prototypes import MATCHED_SIDE, SIDE, Crops, Prototypes, crop
from timmodel.layers import coordinates, pixel_shuffle, pixel_unshuffle
from timmodel.metrics.pixels import change_iou

HEIGHT, WIDTH = 64, 96
UNKNOWN = torch.tensor([[-1]])
SHAPES = {
    "disc": lambda x, y: x**2 + y**2 < 1,
    "square": lambda x, y: torch.maximum(x.abs(), y.abs()) < 1,
    "wedge": lambda x, y: (x.abs() < (y + 1) / 2) & (y < 1),
}
boxes = st.tuples(st.floats(-0.9, 0.9), st.floats(-0.6, 0.6), st.floats(0.4, 0.7)).map(
    lambda box: torch.tensor([*box, box[2]])
)


def layer(shape, box):
    """Draw one opaque shape that fills its box, as a (1, 4, H, W) layer."""
    offsets = (coordinates(torch.empty(HEIGHT, WIDTH)) - box[:2]) / box[2:] * 2
    return SHAPES[shape](*offsets.unbind(-1)).float().expand(1, 4, -1, -1)


def cropped(shape, box, side=MATCHED_SIDE):
    return crop(layer(shape, box), box.view(1, 1, 4), side)


@pytest.fixture(scope="module")
def prototypes():
    torch.manual_seed(0)
    sizes = torch.linspace(0.4, 0.8, 5)
    crops = [cropped(shape, torch.tensor([0, 0, s, s]), SIDE) for shape in SHAPES for s in sizes]
    learnt = Prototypes(len(SHAPES))
    learnt.learn(
        Crops(*(torch.cat(parts)[:, 0] for parts in zip(*crops, strict=True))),
        torch.arange(15) // 5,
    )
    return learnt


@given(st.sampled_from(list(SHAPES)), boxes)
def test_a_shape_s_prototype_draws_it_again_even_at_the_image_s_edge(prototypes, shape, box):
    pasted = (
        prototypes.paste(
            prototypes.nearest(cropped(shape, box), UNKNOWN), box.view(1, 1, 4), HEIGHT, WIDTH
        )
        > 0.5
    )
    true = layer(shape, box) > 0.5
    assert (pasted & true).sum() > 0.85 * (pasted | true).sum()


def test_an_object_takes_a_prototype_of_its_own_kind(prototypes):
    disc, kinds = cropped("disc", torch.tensor([0, 0, 0.5, 0.5])), torch.arange(3).view(3, 1, 1)
    assert all(prototypes.kinds[prototypes.nearest(disc, kind)] == kind for kind in kinds)


def test_an_object_without_a_box_draws_nothing_and_later_ones_cover_earlier(prototypes):
    box, chosen = torch.tensor([0, 0, 0.8, 0.8]), torch.tensor([[0, 1]])
    assert not prototypes.paste(chosen, torch.zeros(1, 2, 4), HEIGHT, WIDTH).any()
    both = prototypes.paste(chosen, box.expand(1, 2, 4), HEIGHT, WIDTH)
    assert both.max() == pytest.approx(1, abs=1e-3)


def test_a_few_crops_fill_a_large_vocabulary():
    few = Prototypes(8)
    few.learn(
        Crops(*(part[:, 0] for part in cropped("disc", torch.tensor([0, 0, 1.0, 1]), SIDE))),
        UNKNOWN[0],
    )
    assert torch.allclose(few.patches, few.patches[0], atol=1e-5)
    assert few.patches.max() == pytest.approx(1, abs=1e-3)


def test_a_box_settles_in_one_mode_and_not_between_two():
    found = torch.tensor([[x, 0, 0.2, 0.2] for x in (-0.52, -0.48, 0.5)])
    box = mean_shift(torch.tensor([0.36, 0.34, 0.3]).log(), found)
    assert box.tolist() == pytest.approx([-0.5, 0, 0.2, 0.2], abs=0.005)


@settings(max_examples=5)
@given(st.integers(1, 4))
def test_unshuffling_undoes_shuffling(factor):
    x = torch.randn(2, 3 * factor**2, 4, 5)
    assert torch.equal(pixel_unshuffle(pixel_shuffle(x, factor), factor), x)


SPOTS = {"car": ((4, 4, 20, 20), (255, 0, 0)), "person": ((46, 14, 56, 28), (0, 0, 255))}
ASKED = [["car"], ["person"], ["car", "person"]]


def drawn(names, extra=None):
    source = np.full((32, 64, 3), 200, np.uint8)
    target = source.copy()
    for (x0, y0, x1, y1), colour in map(SPOTS.get, names):
        target[y0:y1, x0:x1] = colour
    meta = Meta(
        op="add", extra=extra or {"drawn": [{"object": n, "box": SPOTS[n][0]} for n in names]}
    )
    return Sample(source, f"add {' '.join(names)}", target, difference_mask(source, target), meta)


def test_a_model_draws_as_many_objects_as_it_is_told(quick, tmp_path):
    toy = Toy({"train": 24}, rgb=True, twist=lambda _, unit: drawn(ASKED[unit % 3]))
    timdata.run_build(toy, tmp_path / "shards")
    changes = quick | {"train.batch": 8, "model.prototypes": 4}
    run = timmodel.train(
        tmp_path / "shards", tmp_path / "run", preset="tiny", steps=120, settings=changes
    )
    samples = list(map(drawn, ASKED))
    edits = timmodel.Editor(run.folder).apply(
        [sample.source for sample in samples], [sample.instruction for sample in samples]
    )
    for sample, edit in zip(samples, edits, strict=True):
        assert change_iou(sample.source, edit.image, sample.target) > 0.6
        assert np.array_equal(edit.image[:, 28:38], sample.source[:, 28:38])


def test_a_build_names_a_wrongly_described_object(tmp_path):
    extra = {"drawn": [{"box": [1, 2, 3, 4]}]}
    toy = Toy({"train": 2}, rgb=True, twist=lambda *_: drawn(["car"], extra))
    with pytest.raises(timmodel.InputError, match=r"`extra` of .* drawn.0.object Field required"):
        timdata.run_build(toy, tmp_path, workers=1)


def test_drawn_objects_are_scaled_with_their_pictures(tmp_path):
    toy = Toy({"train": 1}, rgb=True, size=(64, 32), twist=lambda *_: drawn(["car"]))
    timdata.run_build(toy, tmp_path / "small")
    timdata.export(tmp_path / "small", out=tmp_path / "files", format="folders")
    timdata.build_folder(tmp_path / "files", tmp_path / "large", size="128x64")
    sample = timdata.open_shards(tmp_path / "large").split("train")[0]
    assert sample.meta.extra["drawn"] == [{"object": "car", "box": [8, 8, 40, 40]}]


def test_darkening_the_whole_picture_is_learnt_as_an_edit(quick, tmp_path):
    source = np.tile(np.arange(0, 256, 4, np.uint8)[:, None], (32, 1, 3))
    sample = Sample(source, "darker", source // 2, difference_mask(source, source // 2))
    timdata.run_build(Toy({"train": 4}, rgb=True, twist=lambda *_: sample), tmp_path / "shards")
    run = timmodel.train(tmp_path / "shards", tmp_path / "run", steps=60, settings=quick)
    (edit,) = timmodel.Editor(run.folder).apply([source], ["darker"])
    assert edit.image.mean() == pytest.approx(source.mean() / 2, rel=0.15)


def test_the_paper_s_backbone_takes_drawn_objects_too(quick, tmp_path):
    """The generator never sees the overlay, so objects reach the picture through the features."""
    toy = Toy({"train": 24}, rgb=True, twist=lambda _, unit: drawn(ASKED[unit % 2]))
    timdata.run_build(toy, tmp_path / "shards")
    changes = quick | {"model.context_layers": 1, "model.prototypes": 4, "train.rate": 3e-3}
    run = timmodel.train(
        tmp_path / "shards", tmp_path / "run", preset="paper", steps=80, settings=changes
    )
    editor, overlays = timmodel.Editor(run.folder), []
    method, samples = editor.network.method, list(map(drawn, ASKED[:2]))
    method.register_forward_hook(lambda *call: overlays.extend(call[-1].placement.overlay))
    asked = [sample.source for sample in samples], [sample.instruction for sample in samples]
    edits = editor.apply(*asked)
    for sample, overlay in zip(samples, overlays, strict=True):
        true = (sample.source != sample.target).any(2)
        pasted = F.adaptive_avg_pool2d(overlay.float(), true.shape)[0].numpy() > 0.5
        assert (pasted & true).sum() > 0.5 * (pasted | true).sum()

    method.placer.object_decoder.register_forward_hook(
        lambda *call: call[-1]._replace(boxes=0 * call[-1].boxes)
    )
    for edit, without in zip(edits, editor.apply(*asked), strict=True):
        assert not np.array_equal(edit.image, without.image)
