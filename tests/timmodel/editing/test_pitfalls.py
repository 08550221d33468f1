"""Faults that are common in tools like this one, on the model's side."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import timdata
import timmodel
from shards.images.files import read_image
from shards.labels import cityscapes
from shards.support.errors import InputError
from tests.toy import Toy, toy_sample
from timmodel.editing.batches import PrepareTriple, mirror
from timmodel.editing.config import EditRunInfo
from timmodel.editing.editor import Editor
from timmodel.runs import Run, load_tensors, save_tensors
from timmodel.text.pretrained import described_bert


@pytest.fixture(scope="module")
def narrow(toy_build, quick, tmp_path_factory):
    """Train a run whose network is not its preset's."""
    return timmodel.train(
        toy_build, tmp_path_factory.mktemp("run"), preset="tiny", steps=1, settings=quick
    ).folder


def test_a_flipped_image_gets_flipped_words(narrow, tmp_path):
    texts = ["remove the left car", "remove the right car"]
    toy = Toy({"train": 2}, twist=lambda _, unit: toy_sample(instruction=texts[unit]))
    timdata.run_build(toy, tmp_path)
    prepare = PrepareTriple(
        Run(narrow).info(EditRunInfo).data, described_bert(Run(narrow).text)[1], True
    )
    left, right = map(prepare, timdata.open_shards(tmp_path).split("train").records())
    for row in left, right:
        row["tokens"] = row["tokens"].item()
    batch = mirror(
        {name: torch.from_numpy(np.stack([row] * 32)) for name, row in left.items()}, 0.5
    )
    flips = set()
    for image, tokens in zip(batch["target"].numpy(), batch["tokens"].numpy(), strict=True):
        flips.add(flipped := np.array_equal(image, left["target"][:, ::-1]))
        assert np.array_equal(tokens, (right if flipped else left)["tokens"][0])
    assert flips == {True, False}


def test_ids_that_share_a_colour_go_back_out_as_they_came(tmp_path):
    space, ids = cityscapes(), np.repeat([[0, 1, 2, 3, 4, 17, 18, 26]], 8, 0).astype(np.uint8)
    Image.fromarray(space.paint(ids)).save(tmp_path / "colours.png")
    image = read_image(tmp_path / "colours.png", space)
    assert [len(set(image.pixels[0, part])) for part in (slice(5), slice(5, 7))] == [1, 1]
    image.save(np.where(ids == 26, 7, image.pixels).astype(np.uint8), tmp_path / "out.png")
    assert np.array_equal(
        Image.open(tmp_path / "out.png"), space.paint(np.where(ids == 26, 7, ids))
    )


def test_a_run_refuses_a_void_map_and_other_kinds_of_shards(narrow, tmp_path):
    Image.fromarray(np.full((8, 8), 255, np.uint8)).save(tmp_path / "map.png")
    with pytest.raises(InputError, match=r"map\.png.*255"):
        timmodel.edit(narrow, tmp_path / "map.png", "add a car", tmp_path / "out.png")
    timdata.run_build(Toy({"test": 2}, rgb=True), tmp_path / "rgb")
    with pytest.raises(InputError, match="RGB"):
        Editor(narrow).check_space(timdata.open_shards(tmp_path / "rgb").label_space, "rgb")


def test_a_run_carries_its_width_and_other_weights_get_a_message(narrow, tmp_path):
    run = Run(shutil.copytree(narrow, tmp_path / "moved"))
    assert Editor(run.folder).config.model.channels == 32
    weights, notes = load_tensors(run.weights)
    name = next(name for name, weight in weights.items() if weight.ndim == 4)
    save_tensors(run.weights, weights | {name: weights[name].repeat(1, 2, 1, 1)}, notes)
    with pytest.raises(InputError, match="does not fit the network"):
        Editor(run.folder)
