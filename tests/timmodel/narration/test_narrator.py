import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import timmodel
from shards.locate import open_shards
from shards.support.errors import InputError
from tests.narrated import ID, layout, recording, ring, write_lines
from timmodel.cli import app
from timmodel.narration.bank import Bank
from timmodel.narration.network import NarrationNetwork
from timmodel.narration.scoring import layout_iou
from timmodel.runs import Run
from timmodel.text.pretrained import described_bert


def says(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def narrate(*words):
    return says("narrate", *words)


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=1, patch_size=56)
    Dinov2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("dino"))
    return folder


def test_both_parts_learn_and_beat_their_baselines(narrator_run, narratives):
    report = json.loads(says("eval", narrator_run, "--shards", narratives, "--json"))
    ours, baselines = report["model"], report["baselines"]
    assert ours["tag_accuracy"] > 0.9 > baselines["commonest tag of each word"]["tag_accuracy"]
    assert ours["recall@5"] > 1.5 * baselines["chance"]["recall@5"]
    assert ours["layout_iou"] > baselines["random image"]["layout_iou"] + 0.2


def test_a_traced_narrative_becomes_a_map_and_a_photo(narrator_run, renderer_run, tmp_path):
    trace, out = write_lines(tmp_path / "trace.jsonl", [recording(100)]), tmp_path / "a.png"
    said = narrate("draw", narrator_run, "--trace", trace, "--out", out, "--render", renderer_run)
    assert 'car: "a car"' in said
    assert layout_iou(np.asarray(Image.open(out)), layout(100)) > 0.6
    assert Image.open(tmp_path / "a-photo.png").mode == "RGB"


def test_bare_strokes_go_with_phrases_and_what_is_missing_is_said(narrator_run, tmp_path):
    strokes = [[{"x": x, "y": y} for x, y in ring(at, 0.5).tolist()] for at in (0.2, 0.8)]
    trace, out = write_lines(tmp_path / "a.json", [{"traces": strokes}]), tmp_path / "a.png"
    said = narrate("draw", narrator_run, "a zebra, a dog", "--trace", trace, "--out", out)
    assert 'not drawn: "a zebra"' in said
    assert Image.open(out).getpixel((51, 32)) == ID["dog"]


def test_a_class_that_is_named_within_another_phrase_is_reported(narrator_run, tmp_path):
    said = narrate("draw", narrator_run, "a dog and zebras on grass", "--out", tmp_path / "a.png")
    assert 'not drawn: "zebras" (taken for' in said
    assert 'not drawn: "dog"' not in said


def test_without_a_trace_the_nearest_images_give_the_layout(narrator):
    drawing = narrator.draw("A person on sand, under sky.")
    assert set(np.unique(drawing.labels)) == {ID["person"], ID["sand"], ID["sky-other"]}
    assert not any(part.widened for part in drawing.parts)


@pytest.mark.parametrize(
    ("text", "trace", "message"),
    [
        ("...", None, "no words"),
        ("dog " * 1001, None, "the limit is 4,000"),
        ("a cat", recording(0), "timed to other words"),
        (None, recording(0, traces=[]), "has no `traces`"),
        ("a dog, a car", {"traces": [[{"x": 0, "y": 0}]]}, "1 strokes"),
        ("a dog", {"traces": [[{"x": 200, "y": 90}]]}, "from 0 to 1"),
        ("a dog", [1, 2], "not one localized narrative"),
    ],
    ids=range(7),
)
def test_bad_input_gets_a_message_and_no_file(narrator_run, tmp_path, text, trace, message):
    trace = trace and write_lines(tmp_path / "trace.json", [trace])
    with pytest.raises(InputError, match=message):
        timmodel.narrate(narrator_run, text, tmp_path / "a.png", trace=trace)
    assert not (tmp_path / "a.png").exists()


def test_a_moved_run_resumes_and_draws_but_refuses_other_options(
    narrator_run, narrator, narratives, small, tmp_path
):
    moved = shutil.copytree(narrator_run, tmp_path / "moved")
    assert (
        timmodel.train_narrator(narratives, moved, preset="tiny", steps=200, settings=small).steps
        == 200
    )
    assert np.array_equal(
        timmodel.Narrator(moved).draw("a dog").labels, narrator.draw("a dog").labels
    )
    with pytest.raises(InputError, match=r"train\.steps was 200"):
        timmodel.train_narrator(narratives, moved, preset="tiny", steps=3, settings=small)


def test_photos_enter_the_dual_encoder(narratives, small, dino, tmp_path):
    settings = small | {"model.image_encoder": str(dino)}
    timmodel.train_narrator(narratives, tmp_path, preset="tiny", steps=4, settings=settings)
    assert Bank.load(tmp_path).features.shape[1] == 16
    assert "recall@1" in timmodel.evaluate_narrator(tmp_path, narratives)["model"]


def test_another_methods_pictures_are_scored_and_studied(
    narrator_run, renderer_run, narratives, dino, tmp_path
):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    theirs.mkdir()
    for item in open_shards(narratives, "narratives").split("test"):
        Image.fromarray(item.photo).save(theirs / f"{item.key}.bmp")
    options = "--shards", narratives, "--render", renderer_run, "--backbone", dino, "--save", ours
    outputs = "--out", tmp_path / "a.json", "--html", tmp_path / "a.html"
    said = says("eval", narrator_run, theirs, *options, *outputs)
    models = json.loads((tmp_path / "a.json").read_text())["models"]
    assert models["theirs"]["frechet"] < 1e-6 < models[narrator_run.name]["frechet"]
    assert "FD (dino" in said
    with pytest.raises(InputError, match="no scores of edits"):
        says("eval", tmp_path / "a.json")
    assert 'alt="theirs"' in (tmp_path / "a.html").read_text()
    assert "theirs" in says("eval", theirs, "--shards", narratives, "--backbone", dino)
    with pytest.raises(InputError, match="is being scored"):
        timmodel.evaluate_narrator([narrator_run, theirs], narratives, save=theirs)

    key = timmodel.make_study([ours, theirs], narratives, tmp_path / "study", samples=3)
    assert len(key.comparisons) == 3
    page = (tmp_path / "study" / "page" / "index.html").read_text()
    assert page.count('"context": []') == 3
    assert "For reference" not in page
    (theirs / f"{item.key}.bmp").unlink()
    with pytest.raises(InputError, match=item.key):
        timmodel.evaluate_narrator(theirs, narratives, backbone=dino)


def test_mistakes_get_a_message(narrator_run, renderer_run, narratives, toy_build, tmp_path):
    for message, *words in [
        ("trained for photos", "eval", renderer_run, "--shards", narratives),
        ("only with --render", "eval", narrator_run, "--shards", narratives, "--backbone", "a"),
        (
            "--embedding is for edits",
            "eval",
            narrator_run,
            "--shards",
            narratives,
            "--embedding",
            "a",
        ),
        (
            "--render is for narratives",
            "eval",
            narrator_run,
            "--shards",
            toy_build,
            "--render",
            renderer_run,
        ),
        ("name a run or a folder", "eval", narrator_run / "config.json", "--shards", narratives),
        (
            "no trace at",
            "narrate",
            "draw",
            narrator_run,
            "--trace",
            "no.json",
            "--out",
            tmp_path / "a.png",
        ),
        (
            "cannot write",
            "narrate",
            "draw",
            narrator_run,
            "a dog",
            "--out",
            narrator_run / "config.json" / "a.png",
        ),
        ("is a narrator", "serve", narrator_run, "--examples", narratives),
    ]:
        with pytest.raises(InputError, match=message):
            says(*words)


def test_skipping_padding_changes_nothing(narrator_run):
    bert, _ = described_bert(narrator_run / "text")
    network = NarrationNetwork(bert, 128, 0).eval()
    Run(narrator_run).load_weights(network)
    lengths = torch.tensor([40, 3, 9, 17, 5, 4, 30, 3, 8, 21, 6])
    tokens = torch.arange(40).expand(11, -1).where(torch.arange(40) < lengths[:, None], -1)
    ours, plain = network.read(tokens), network.words(tokens)
    assert torch.equal(ours.present, plain.present)
    torch.testing.assert_close(ours.features[ours.present], plain.features[plain.present])
