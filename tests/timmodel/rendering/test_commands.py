import json

import numpy as np
import pytest
from PIL import Image
from transformers import Dinov2Config, Dinov2Model
from typer.testing import CliRunner

import timmodel
from shards.locate import open_shards
from shards.support.errors import InputError
from timmodel.cli import app


def timmodel_says(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def pixels(path):
    return np.asarray(Image.open(path))


@pytest.fixture(scope="module")
def frame(streets):
    return min(streets.rglob("*_labelIds.png")), min(streets.rglob("*_leftImg8bit.png"))


def test_render_gives_one_photo_for_ids_and_instances(renderer, frame, tmp_path):
    instances = str(frame[0]).replace("labelIds", "instanceIds")
    timmodel_says("render", renderer, frame[0], "--out", tmp_path / "a.png")
    assert pixels(tmp_path / "a.png").shape == (256, 512, 3)
    for seed in 0, 1:
        photo = timmodel.render(renderer, instances, tmp_path / "b.jpg", seed=seed)
        assert np.array_equal(photo, pixels(tmp_path / "a.png")) == (seed == 0)


def test_edit_renders_the_map_that_it_made(run, renderer, frame, tmp_path):
    a, b, edited = (tmp_path / name for name in ("a.png", "b.png", "map.png"))
    options = "--render", renderer, "--map-out", edited, "--out", a
    timmodel_says("edit", run, frame[0], "remove the nearest car", *options)
    assert np.array_equal(pixels(a), timmodel.render(renderer, edited, b))
    timmodel_says("edit", run, frame[0], "remove the nearest car", *options, "--photo", frame[1])
    retouched = timmodel.render(renderer, edited, b, photo=frame[1], before=frame[0])
    assert np.array_equal(pixels(a), retouched)


def test_a_photo_of_another_size_changes_only_at_the_edit(renderer, frame, tmp_path):
    labels = pixels(frame[0]).copy()
    labels[20:60, 200:280] = 26
    Image.fromarray(labels).save(edited := tmp_path / "map.png")
    Image.open(frame[1]).reduce(2).save(photo := tmp_path / "photo.png")
    result = timmodel.render(renderer, edited, tmp_path / "a.png", photo=photo, before=frame[0])
    changed = (result != pixels(photo)).any(2)
    assert changed[10:30, 100:140].mean() > 0.9
    assert changed[4:40, 94:146].sum() == changed.sum()


def test_mistakes_write_nothing(run, renderer, frame, tmp_path):
    Image.new("RGB", (64, 64)).save(square := tmp_path / "square.png")
    out = tmp_path / "out.png"
    for options, message in [
        ({"photo": frame[1]}, "need --render"),
        ({"render": run}, "trained for edits"),
        ({"render": renderer, "photo": square}, "not the shape"),
        ({"render": renderer, "map_out": out}, "would replace"),
    ]:
        with pytest.raises(InputError, match=message):
            timmodel.edit(run, frame[0], "remove the car", out, **options)
    assert not out.exists()


def test_eval_scores_a_renderer_under_the_backbones_name(renderer, street_photos, tmp_path):
    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=1, patch_size=56)
    Dinov2Model(config).save_pretrained(tmp_path / "dino")
    words = "eval", renderer, "--shards", street_photos, "--backbone", tmp_path / "dino"
    outputs = "--save", tmp_path / "saved", "--html", tmp_path / "a.html"
    report = json.loads(timmodel_says(*words, *outputs, "--json"))
    assert report["protocol"]["frechet"] == "FD (dino)"
    assert all(report[name]["frechet"] > 0 for name in ("model", "mean_colours", "real"))
    assert len(list(tmp_path.glob("saved/test_*.png"))) == report["protocol"]["samples"]
    distance = f"{report['model']['frechet']:.2f}"
    assert distance in timmodel_says(*words)
    assert distance in (tmp_path / "a.html").read_text()

    folder = timmodel_says("eval", tmp_path / "saved", *words[1:], "--json")
    assert json.loads(folder)["models"]["saved"] == report["model"]


def test_a_study_of_renderers_shows_the_map_and_not_the_real_photo(street_photos, tmp_path):
    sets = [tmp_path / "black", tmp_path / "white"]
    for folder in sets:
        folder.mkdir()
        for record in open_shards(street_photos, "photos").split("test").records():
            Image.new("RGB", (8, 4), folder.name).save(folder / f"{record.key}.png")
    timmodel.make_study(sets, street_photos, tmp_path / "study", samples=1)
    assert len(list(tmp_path.glob("study/page/pictures/*"))) == 3
    assert '[["labels", ' in (tmp_path / "study" / "page" / "index.html").read_text()
