"""A file or an instruction means the same to every command, and none of it is dropped."""

import numpy as np
import pytest
import torch
from PIL import Image

import timdata
import timmodel
from shards.labels import cityscapes
from tests.builders.test_inputs import old_mac_profile, street
from tests.toy import Toy, toy_files, toy_sample, write_tar
from tests.triples import save, texture
from timmodel import InputError
from timmodel.text.encoder import WordEncoder

LABELS, TRAIN = street(7, 26, 11, 23), street(0, 13, 2, 10)


@pytest.fixture(scope="module")
def frames(street_edits):
    return list(timdata.open_shards(street_edits).split("train"))


def as_train_ids(labels):
    from cityscapesscripts.helpers.labels import id2label

    return np.array([id2label[label].trainId for label in range(34)], np.uint8)[labels]


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16"])
def test_train_ids_are_edited_and_written_back_as_train_ids(run, frames, tmp_path, mode):
    editor, changed = timmodel.Editor(run), 0
    for sample in frames[:6]:
        values = as_train_ids(sample.source)
        image = Image.fromarray(values.astype(np.uint16) if mode == "I;16" else values)
        if mode == "P":
            colours = np.zeros((256, 3), np.uint8)
            colours[as_train_ids(np.arange(34))[::-1]] = cityscapes().palette[::-1]
            image.putpalette(colours.tobytes())
        save(tmp_path, map_png=image.convert(mode))
        (edit,) = timmodel.edit(
            editor, tmp_path / "map.png", sample.instruction, tmp_path / "out.png"
        )
        written = Image.open(tmp_path / "out.png")
        assert written.mode == mode
        assert np.array_equal(np.atleast_3d(written)[..., 0], as_train_ids(edit.image))
        assert (as_train_ids(edit.image) == values).mean() > 0.8
        changed += edit.changed
    assert changed


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (street(1, 14, 3, 11), "counted from 1"),
        (street(1, 7, 2, 5), "category ids"),
        (street(7, 21, 2, 3), "ADE20K"),
        (street(13, 30, 17, 27), "Mapillary"),
        (street(4, 26, 5, 30), "would be void"),
    ],
)
def test_any_other_scheme_of_ids_is_refused_by_name(run, tmp_path, values, message):
    save(tmp_path, map_png=values)
    with pytest.raises(InputError, match=message):
        timmodel.edit(run, tmp_path / "map.png", "remove the car", tmp_path / "out.png")


def test_an_array_of_train_ids_is_not_taken_for_label_ids(run):
    with pytest.raises(InputError, match="train ids"):
        timmodel.Editor(run).apply([TRAIN], ["remove the car"])


def test_a_photo_beside_its_map_is_no_map(run, tmp_path):
    shades = np.zeros((34, 3), np.uint8)
    shades[[7, 11, 23, 26]] = (66, 76, 70), (95, 108, 98), (200, 215, 210), (25, 30, 28)
    large = LABELS.repeat(4, 0).repeat(2, 1)
    save(tmp_path, both_jpg=np.hstack([shades[large], cityscapes().paint(large)]))
    with pytest.raises(InputError, match="no cityscapes class"):
        timmodel.edit(run, tmp_path / "both.jpg", "add a car", tmp_path / "out.png")


def test_eval_and_study_read_maps_as_edit_does(street_edits, tmp_path):
    forms = {"train": as_train_ids, "wide": lambda labels: labels.astype(np.uint16)}
    for sample in timdata.open_shards(street_edits).split("test"):
        for name, form in forms.items():
            save(tmp_path / name, **{f"{sample.key}_png": form(sample.target)})
        save(tmp_path / "copy", **{f"{sample.key}_png": np.dstack([sample.source] * 3)})
    assert timmodel.evaluate(tmp_path / "train", street_edits)["model"]["change_iou"] > 0.9
    timmodel.make_study(
        [tmp_path / "wide", tmp_path / "copy"], street_edits, tmp_path / "study", samples=2
    )
    pictures = [np.asarray(Image.open(file)) for file in tmp_path.glob("study/page/pictures/*")]
    assert pictures and all((picture == (128, 64, 128)).all(2).any() for picture in pictures)


def test_an_edit_keeps_the_colour_profile_and_the_untouched_pixels(shapes, quick, tmp_path):
    run = timmodel.train(shapes, tmp_path / "run", steps=1, settings=quick).folder
    Image.fromarray(texture(0)).save(tmp_path / "a.png", icc_profile=old_mac_profile())
    timmodel.edit(run, tmp_path / "a.png", "add a car", tmp_path / "b.png")
    assert Image.open(tmp_path / "b.png").info["icc_profile"] == old_mac_profile()
    file = timmodel.read_image(tmp_path / "a.png", None)
    edited = file.pixels.copy()
    edited[:8] = 100
    file.save(edited, tmp_path / "b.png")
    assert np.array_equal(np.asarray(Image.open(tmp_path / "b.png"))[8:], texture(0)[8:])
    assert np.abs(timmodel.read_image(tmp_path / "b.png", None).pixels[:8] - 100.0).max() <= 1


@pytest.mark.parametrize("words", [14, 700])
def test_no_instruction_is_cut_however_rare_its_length(quick, tmp_path, monkeypatch, words):
    """The long instruction lies in a shard that the survey passes over."""
    long = "car " * words + "left"
    toy = Toy(
        {"train": 1000, "test": 2},
        twist=lambda split, n: toy_sample(
            split, n, instruction=long if n == 199 or split == "test" else "add"
        ),
    )
    timdata.run_build(toy, tmp_path / "shards", workers=1)
    lengths, forward = set(), WordEncoder.forward

    def noting(self, tokens):
        lengths.update((tokens >= 0).sum(1).tolist())
        return forward(self, tokens)

    monkeypatch.setattr(WordEncoder, "forward", noting)
    settings = quick | {
        "train.batch": 50,
        "train.epochs": 1,
        "train.size": "32x32",
        "runtime.validations": 0,
    }
    timmodel.train(tmp_path / "shards", tmp_path / "run", preset="tiny", settings=settings)
    assert lengths == {3, words + 3}
    assert timmodel.evaluate(tmp_path / "run", tmp_path / "shards")["model"]["samples"] == 2
    editor = timmodel.Editor(tmp_path / "run")
    left, right = editor.apply([LABELS] * 2, [long, long.replace("left", "right")])
    assert left.words[-1] == "left"
    assert left.how_attention[-1] != right.how_attention[-1]


def test_what_verify_passes_is_trained_on_and_scored(quick, tmp_path, capsys):
    texts = {"s0.instruction.txt": "\u200b".encode(), "s1.instruction.txt": "删除".encode()}
    for split in "train", "test":
        write_tar(tmp_path / f"in/{split}.tar", toy_files() | texts)
    timdata.verify(tmp_path / "in", workers=1)
    timmodel.train(tmp_path / "in", tmp_path / "run", steps=2, settings=quick)
    assert timmodel.evaluate(tmp_path / "run", tmp_path / "in")["model"]["samples"] == 3
    assert capsys.readouterr().err.count("such as that of s1") == 2


def test_edit_refuses_words_that_it_cannot_read(run):
    with pytest.raises(InputError, match="cannot read '删'"):
        timmodel.Editor(run).apply([LABELS], ["删除最近的汽车"])


@pytest.mark.parametrize(
    ("train", "key"),
    [
        ("train_renderer", "train.text_rate"),
        ("train_narrator", "train.pixels"),
        ("train_narrator", "train.absent_share"),
    ],
)
def test_a_setting_that_a_model_never_reads_is_refused(train, key, tmp_path):
    with pytest.raises(InputError, match=f"no use for {key}"):
        getattr(timmodel, train)("shards", tmp_path, settings={key: 1})


def test_a_frechet_distance_warns_of_few_images_and_a_backbone_refuses_floats():
    from timmodel.metrics.backbones import Backbone
    from timmodel.metrics.realism import frechet_distance

    backbone = Backbone(
        "means", "", 8, "bilinear", lambda x: (x.mean((2, 3)),) * 2, torch.device("cpu")
    )
    features = backbone([texture(seed) for seed in range(4)]).features
    with pytest.warns(UserWarning, match="4 images are too few"):
        frechet_distance(features, features)
    with pytest.raises(InputError, match="uint8"):
        backbone([texture(0) / 127.5 - 1])
