"""Applying a run, from Python and by the command."""

import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import timdata
import timmodel
from shards.images.pixels import resize
from timmodel.editing.interface import Edited
from timmodel.editing.painter.label_painter import LabelPainter


@pytest.fixture(scope="module")
def editor(run):
    return timmodel.Editor(run)


@pytest.fixture(scope="module")
def samples(street_edits):
    return list(timdata.open_shards(street_edits).split("train"))[:32]


def apply(editor, samples, **options):
    return editor.apply([s.source for s in samples], [s.instruction for s in samples], **options)


@settings(max_examples=10)
@given(st.integers(1, 700), st.integers(1, 400))
def test_an_edit_has_the_input_s_size_and_valid_ids(editor, samples, width, height):
    source = resize(samples[0].source, (width, height))
    (edit,) = editor.apply([source], [samples[0].instruction])
    assert edit.image.shape == source.shape
    assert edit.image.max() < 34
    assert edit.changed == (edit.image != source).any()


def test_most_pixels_come_back_as_they_were(editor, samples):
    edits = apply(editor, samples)
    changed = np.mean([e.image != s.source for e, s in zip(edits, samples, strict=True)])
    assert 0 < changed < 0.1


def test_an_edit_does_not_depend_on_its_batch(editor, samples):
    long = "remove the car " + "that is over there " * 12
    alone = apply(editor, samples[:1])[0]
    mixed = editor.apply([samples[0].source] * 2, [samples[0].instruction, long])[0]
    np.testing.assert_allclose(mixed.mask, alone.mask, atol=0.05)
    assert len(mixed.words) == len(mixed.where_attention) == len(mixed.how_attention)
    assert mixed.where_attention.sum() == pytest.approx(1, abs=0.01)


def test_a_seed_repeats_and_another_adds_elsewhere(editor, samples):
    adds = [sample for sample in samples if sample.meta.op == "add"]
    one, again, two = (np.stack([e.image for e in apply(editor, adds, seed=n)]) for n in (1, 1, 2))
    assert np.array_equal(one, again)
    assert not np.array_equal(one, two)


def test_a_painter_erases_by_the_input_s_own_outline_and_drops_specks():
    source = np.full((128, 256), 7, np.uint8)
    source[np.hypot(*np.ogrid[-64:64, -100:156]) < 30] = 26
    expected = np.full_like(source, 7)
    source[5:7, 200:202] = expected[5:7, 200:202] = 26
    fields = [torch.zeros(1, count, 8, 16) for count in (16, 104, 40)]
    fields[1][:, 26], fields[2][:, 7] = 10, 10
    painter = LabelPainter(32, 1, 34)
    painted = painter.compose(fields, Edited(fields[0]), torch.from_numpy(source)[None])
    assert np.array_equal(painted[0], expected)


@pytest.mark.parametrize(
    ("image", "text", "message"),
    [
        (np.zeros((8, 8), np.uint8), " \n", "is empty"),
        (np.zeros((8, 8), np.uint8), "\u200b", "is empty"),
        (np.zeros((8, 8), np.uint8), "a " * 2001, "limit is 4,000"),
        (np.zeros((8, 8, 3), np.uint8), "add a car", r"edits \(H, W\) uint8"),
        (np.full((8, 8), 255, np.uint8), "add a car", "label id 255"),
    ],
)
def test_bad_input_is_named(editor, image, text, message):
    with pytest.raises(timmodel.InputError, match=message):
        editor.apply([image], [text])


def test_the_command_edits_with_a_moved_run_and_no_network(
    run, editor, samples, command, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    moved, source, out = (
        shutil.copytree(run, tmp_path / "moved"),
        tmp_path / "a.png",
        tmp_path / "b.png",
    )
    sample = next(
        s for s, edit in zip(samples, apply(editor, samples), strict=True) if edit.changed
    )
    Image.fromarray(sample.source).save(source)
    command("timmodel", "edit", moved, source, sample.instruction, "--out", out)
    assert np.array_equal(Image.open(out), apply(editor, [sample])[0].image)

    written = out.read_bytes()
    done = command("timmodel", "edit", moved, source, "", "--out", out, fails=True)
    assert "the instruction is empty" in done.stderr
    assert out.read_bytes() == written


def test_an_edit_that_changes_nothing_says_so_and_is_written(
    street_edits, quick, samples, command, tmp_path
):
    untrained = timmodel.train(street_edits, tmp_path / "run", steps=1, settings=quick).folder
    Image.fromarray(np.full((4, 4), 7, np.uint8)).save(tmp_path / "a.png")
    done = command(
        "timmodel", "edit", untrained, "a.png", "remove the bus", "--out", "b.png", cwd=tmp_path
    )
    assert '"remove the bus" changed nothing' in done.stdout
    assert np.array_equal(Image.open(tmp_path / "b.png"), Image.open(tmp_path / "a.png"))


def test_info_counts_a_run(run, command):
    counts = json.loads(command("timmodel", "info", run, "--json").stdout)
    assert counts["size"] == [64, 32]
    assert 0 < counts["operator"]["macs"] < counts["method"]["macs"] < counts["total"]["macs"]
    assert timmodel.info(run, settings={"train.size": "128x64"})["size"] == [128, 64]


@pytest.mark.parametrize("name", ["model.safetensors", "text/tokenizer.json", "text/config.json"])
def test_a_damaged_run_is_named(run, name, tmp_path):
    damaged = shutil.copytree(run, tmp_path / "run") / name
    damaged.write_bytes(damaged.read_bytes()[:40])
    with pytest.raises(timmodel.InputError, match="damaged"):
        timmodel.Editor(tmp_path / "run")
