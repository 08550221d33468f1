import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import timmodel
from shards.labels import cityscapes
from shards.locate import open_shards
from shards.masks import difference_mask
from shards.sample import Meta, Sample
from shards.support.errors import InputError
from tests.toy import toy_sample, write_tar
from timmodel import evaluate, search
from timmodel.editing.scoring.summary import summary
from timmodel.metrics import backbones
from timmodel.metrics.realism import frechet_distance


def shard_of(folder, samples, keys=None):
    files = {
        f"{key}.{member}": data
        for key, sample in zip(keys or range(len(samples)), samples, strict=True)
        for member, data in sample.encode(cityscapes() if sample.source.ndim == 2 else None).items()
    }
    return write_tar(folder / "test-0.tar", files)


def cells(letters):
    """Make a map of four 4x4 cells, so a cosine is the number of matching letters over four."""
    return np.array([[ord(x) - 90 for x in letters]], np.uint8).repeat(4, 0).repeat(4, 1)


def test_recall_on_a_case_worked_by_hand(tmp_path, predict):
    cases = [
        ("aaaa", "", "aaaa", "first"),  # its duplicate below is the same answer
        ("aaaa", "", "aaab", "top five"),  # aabb and abab tie with it, and count against it
        ("aabb", "", "aabb", "first"),
        ("bbbb", "x", "cccc", "first"),  # another picture of the same scene
        ("cccc", "x", "dddd", "lost"),  # all five other answers tie, at zero
        ("abab", "", "aaaa", "top five"),  # behind aaaa, and tied with aabb
        ("eeee", "", "eeee", "first"),
        ("ffff", "", "afbc", "top five"),  # behind six samples, which are only four answers
    ]
    samples = [
        Sample(
            cells("gggg"),
            made,
            cells(target),
            difference_mask(cells("gggg"), cells(target)),
            Meta(op=outcome, extra={"target_scene": scene}),
        )
        for target, scene, made, outcome in cases
    ]
    shard = shard_of(tmp_path, samples)
    report = evaluate(predict(shard, lambda sample: cells(sample.instruction)), shard)

    def recalls(scores):
        return scores["recall@1"], scores["recall@5"]

    assert report["protocol"]["gallery"] == 6
    assert recalls(report["model"]) == (50, 87.5)
    by_outcome = {op: recalls(scores) for op, scores in report["model"]["by_op"].items()}
    assert by_outcome == {"first": (100, 100), "top five": (0, 100), "lost": (0, 0)}
    assert (recalls(report["copy"]), recalls(report["real"])) == ((0, 0), (100, 100))


@pytest.mark.parametrize("rgb", [False, True])
def test_scores_are_grouped_by_operation_origin_and_wording(tmp_path, predict, rgb):
    samples = [
        toy_sample(
            unit=n, rgb=rgb, origin=("native", "pasted")[n > 1], extra={"unseen_wording": n > 4}
        )
        for n in range(8)
    ]
    shard = shard_of(tmp_path, samples)
    report = evaluate(predict(shard, lambda s: s.target if s.meta.op == "add" else s.source), shard)
    model = report["model"]
    assert (model["change_iou"], model["edit_accuracy"], model["error_outside"]) == (0.5, 0.5, 0)
    assert {op: s["change_iou"] for op, s in model["by_op"].items()} == {"add": 1, "remove": 0}
    assert {key: s["samples"] for key, s in model["by_origin"].items()} == {
        "native": 2,
        "pasted": 6,
    }
    assert model["by_wording"]["unseen"]["change_iou"] == pytest.approx(1 / 3)
    assert report["real"]["class_iou"] == (None if rgb else 1)
    assert "unseen (3)" in summary(report).text()


def test_colour_maps_and_other_sizes_score_as_ids_do(tmp_path, predict):
    sample = toy_sample()
    sample.source[0], sample.target[0] = 3, 3  # black, as ids 0 to 4 all are
    shard = shard_of(tmp_path, [sample])
    folder = predict(shard, lambda s: cityscapes().paint(s.target).repeat(2, 0).repeat(2, 1))
    assert evaluate(folder, shard)["model"]["edit_accuracy"] == 1


def test_a_run_and_its_saved_predictions_score_alike(toy_run, toy_build, tmp_path, command):
    saved, page = tmp_path / "saved", tmp_path / "page.html"
    options = "--shards", toy_build, "--json", "--save", saved, "--html", page
    report = json.loads(command("timmodel", "eval", toy_run, *options).stdout)
    test = open_shards(toy_build).whole("test")
    assert report["protocol"]["fingerprint"] == test.fingerprint
    assert report["protocol"]["benchmark"] == "toy-v1"
    assert json.loads(next(toy_run.glob("scores/test-*.json")).read_text()) == report
    assert {(image.mode, image.size) for image in map(Image.open, saved.glob("[!.]*"))} == {
        ("P", (32, 16))
    }
    again = evaluate(saved, toy_build)["model"]
    for score in "recall@1", "recall@5", "change_iou", "edit_accuracy", "class_iou":
        assert again[score] == report["model"][score]
    assert (again["mask_iou"], report["model"]["mask_iou"] >= 0) == (None, True)
    for figure in "Best cases", "Worst cases", "predicted mask", "<circle", "Retrieval":
        assert figure in page.read_text()


def test_saved_scores_join_runs_in_one_table(toy_build, tmp_path, predict):
    good = predict(toy_build, lambda s: s.target, "a/out")
    idle = predict(toy_build, lambda s: s.source, "b/out")
    together = evaluate([good, idle], toy_build, save=tmp_path / "saved")
    assert [s["change_iou"] for s in together["models"].values()] == [1, 0]
    assert [len(list(f.glob("[!.]*"))) for f in (tmp_path / "saved").iterdir()] == [20, 20]
    for folder in good, idle:
        evaluate(folder, toy_build, out=folder.with_suffix(".json"))
    for mixed in [good.with_suffix(".json"), idle], [f.with_suffix(".json") for f in (good, idle)]:
        scores = evaluate(mixed, toy_build)["models"].values()
        assert list(scores) == list(together["models"].values())


def test_scores_under_other_protocols_are_refused(toy_build, tmp_path, predict):
    folder = predict(toy_build, lambda s: s.target)
    whole, part = tmp_path / "whole.json", tmp_path / "part.json"
    report = evaluate(folder, toy_build, out=whole)
    assert evaluate(folder, toy_build, limit=7, out=part)["protocol"]["benchmark"] is None
    for runs in [whole, part], [folder, part]:
        with pytest.raises(InputError, match="different test sets"):
            evaluate(runs, toy_build)
    report["protocol"]["embedding"] = "autoencoder 1f"
    part.write_text(json.dumps(report))
    with pytest.raises(InputError, match="embedding was 4x4-pooled pixels, now autoencoder 1f"):
        evaluate([whole, part])


def test_the_fingerprint_needs_no_manifest(toy_copy, predict):
    folder = predict(toy_copy, lambda s: s.target)
    stated = evaluate(folder, toy_copy)["protocol"]["fingerprint"]
    (toy_copy / "manifest.json").unlink()
    assert evaluate(folder, toy_copy)["protocol"]["fingerprint"] == stated


def test_frechet_distance_is_to_the_targets_and_named(toy_build, predict, monkeypatch):
    def colours(pictures):
        return pictures.mean((2, 3)), pictures[:, :0, 0, 0]

    backbone = backbones.Backbone("colours", "none", 8, "bilinear", colours, torch.device("cpu"))
    monkeypatch.setattr(backbones, "load_backbone", lambda *_: backbone)
    report = evaluate(predict(toy_build, lambda s: s.target), toy_build, frechet=True)
    adds = [s for s in open_shards(toy_build).split("test") if s.meta.op == "add"]
    sources, targets = (
        backbone(cityscapes().paint(getattr(s, x)) for s in adds).features
        for x in ("source", "target")
    )
    expected = frechet_distance(sources, targets)
    assert report["copy"]["by_op"]["add"]["frechet"] == pytest.approx(expected)
    assert report["model"]["frechet"] == 0 < expected
    assert "FD (colours)" in summary(report).text()
    assert "FID" not in summary(report).text()


def test_the_autoencoder_is_trained_once(toy_build, toy_run, small, predict, tmp_path, monkeypatch):
    train, steps = timmodel.train, []

    def briefly(shards, out, preset, settings):
        steps.append(not out.exists())
        train(shards, out, preset=preset, steps=2, settings=settings | small)

    monkeypatch.setattr(timmodel, "train", briefly)
    monkeypatch.setenv("TIMDATA_CACHE", str(tmp_path))
    folder = predict(toy_build, lambda s: s.target)
    first, second = (evaluate(folder, toy_build, embedding="autoencoder") for _ in range(2))
    assert (steps, first) == ([True, False], second)
    assert first["protocol"]["embedding"].startswith("autoencoder ")
    assert first["model"]["recall@1"] == 100
    with pytest.raises(InputError, match="would favour its own edits"):
        evaluate(folder, toy_build, embedding=toy_run)


def test_users_text_stays_text(tmp_path, predict):
    text = "<script>alert(1)</script>\x1b[2J"
    shard = shard_of(tmp_path, [toy_sample(instruction=text, op=op) for op in (text, "add")])
    report = evaluate(predict(shard, lambda s: s.target), shard, html=tmp_path / "page.html")
    assert "<script>" not in (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;" in (tmp_path / "page.html").read_text()
    assert "\x1b" not in summary(report).text()


def test_mistakes_get_one_message(toy_build, toy_run, tmp_path, predict):
    folder = predict(toy_build, lambda s: s.target)
    (tmp_path / "other.json").write_text('{"format_version": 1}')
    escaping = shard_of(tmp_path / "escaping", [toy_sample()], ["../up"])
    photos = shard_of(tmp_path / "photos", [toy_sample(rgb=True)])
    for message, *arguments, options in [
        ("does not exist", tmp_path / "none", toy_build, {}),
        ("needs --shards", folder, None, {}),
        ("is not what `timmodel eval --out` writes", tmp_path / "other.json", None, {}),
        ("lacks 10 of the 10 predictions", folder, toy_build, {"split": "val"}),
        ("has no dev split", folder, toy_build, {"split": "dev"}),
        ("is being scored", folder, toy_build, {"save": folder}),
        ("cannot write", folder, toy_build, {"html": toy_build / "manifest.json" / "a.html"}),
        ("is a file", folder, toy_build, {"save": toy_build / "manifest.json"}),
        ("ends in .html", folder, toy_build, {"html": next(toy_build.rglob("*.tar"))}),
        ("is a folder", folder, toy_build, {"html": tmp_path}),
        ("--limit", folder, toy_build, {"limit": 0}),
        ("--embedding is", folder, toy_build, {"embedding": "clip"}),
        ("leads out of the folder", toy_run, escaping, {"save": tmp_path / "saved"}),
        ("holds RGB images", toy_run, photos, {}),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(*arguments, **options)


def test_search_finds_the_target_that_equals_the_edit(toy_run, tmp_path):
    samples = [toy_sample(unit=n) for n in range(6)]
    Image.fromarray(samples[0].source).save(image := tmp_path / "map.png")
    edited = timmodel.Editor(toy_run).apply([samples[0].source], ["add a car"])[0].image
    samples[3] = samples[4] = replace(samples[3], target=edited)
    shard, sheet = shard_of(tmp_path, samples), tmp_path / "found.png"
    with pytest.raises(InputError, match="would replace"):
        search(toy_run, image, "add a car", shard, out=image)
    found = search(toy_run, image, "add a car", shard, top=9, out=sheet)
    cosines = [match["cosine"] for match in found]
    assert (found[0]["key"], cosines[0], len(found)) == ("3", pytest.approx(1), 5)
    assert cosines == sorted(cosines, reverse=True)
    assert Image.open(sheet).width > 4 * 32
