"""`timmodel train`, from shards to a run folder."""

import json
import math
import shutil
from copy import deepcopy
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file

import timdata
import timmodel
from timmodel.editing.tables.grids import VARIANTS
from timmodel.editing.training import editing_job


def logged_metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def stage_means(run, name):
    """Average over all of a stage's steps, since the clock decides which of them share a line."""
    values, reached = {}, 0
    for line in logged_metrics(run):
        if name in line:
            values.setdefault(line["stage"], []).extend([line[name]] * (line["step"] - reached))
            reached = line["step"]
    return {stage: fmean(found) for stage, found in values.items()}


def test_tiny_learns_and_leaves_a_whole_run_folder(run, street_edits):
    assert {path.name for path in run.iterdir()} >= {
        *("config.json", "model.safetensors", "state.safetensors", "metrics.jsonl"),
        *("samples", "tensorboard", "text"),
    }
    assert logged_metrics(run)[-1]["val/change_iou"] > 0.05
    scores = timmodel.evaluate(run, street_edits, "train")
    assert scores["model"]["change_iou"] > 0.1 > scores["copy"]["change_iou"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_of_the_paper_trains_and_edits(variant, shapes, quick, tmp_path, monkeypatch):
    """The generator alone can lower the loss, so the method must be seen to learn and to listen."""
    untrained = {}

    def noting(*arguments):
        job = editing_job(*arguments)
        untrained.update(deepcopy(job.model.method).named_parameters())
        return job

    monkeypatch.setattr("timmodel.editing.training.editing_job", noting)
    settings = quick | VARIANTS[variant] | {"train.rate": 2e-3, "train.size": "32x32"}
    timmodel.train(shapes, tmp_path, preset="paper", steps=16, settings=settings)
    losses = stage_means(tmp_path, "loss/image")
    assert list(losses) == ["autoencoder", "editing"]
    assert losses["editing"] < losses["autoencoder"]
    weights = load_file(tmp_path / "model.safetensors")
    moved = [not torch.equal(weights[f"method.{name}"], was) for name, was in untrained.items()]
    assert sum(moved) > len(moved) / 5  # routing and the ablations leave some parts idle

    editor, source = timmodel.Editor(tmp_path), timdata.open_shards(shapes).split("test")[0].source
    first, again, other = (
        editor.apply([source], [instruction])[0].image
        for instruction in ("add a car", "add a car", "remove the nearest person")
    )
    assert first.shape == source.shape
    assert (first == again).all()
    assert (first != other).any()


def test_paper_freezes_its_encoder_and_tunes_bert(street_edits, quick, tmp_path):
    def weights(name, steps, **changes):
        timmodel.train(
            street_edits, tmp_path / name, preset="paper", steps=steps, settings=quick | changes
        )
        return load_file(tmp_path / name / "model.safetensors")

    first, both = weights("first", 4, **{"train.autoencoder_share": 0.5}), weights("both", 8)
    word = "text.bert.embeddings.word_embeddings.weight"
    assert not torch.equal(first[word], both[word])
    assert not torch.equal(first["decoder.layers.4.bias"], both["decoder.layers.4.bias"])
    assert all(torch.equal(first[name], both[name]) for name in first if name.startswith("encoder"))


def test_fast_learns_to_paint_rgb(shapes, quick, tmp_path):
    settings = quick | {"train.rate": 6e-3, "train.batch": 8}
    timmodel.train(shapes, tmp_path, preset="fast", steps=120, settings=settings)
    scores = timmodel.evaluate(tmp_path, shapes, "train")
    assert scores["model"]["change_iou"] > 0.4
    assert scores["model"]["edit_accuracy"] > 2 * scores["copy"]["edit_accuracy"]


def test_the_compiled_step_gives_the_eager_one_s_losses(street_edits, quick, program, tmp_path):
    program("g++", "clang++")
    plain = {"model.operator": "sharing", "model.word_dropout": 0, "runtime.precision": "float32"}
    small = {"model.context_layers": 1, "model.how_layers": 1, "model.painter_blocks": 1}
    losses = []
    for compiled in False, True:
        settings = quick | plain | small | {"runtime.compile": compiled, "runtime.validations": 0}
        timmodel.train(
            street_edits, tmp_path, preset="fast", steps=1, settings=settings, overwrite=True
        )
        losses.append(
            {k: v for k, v in logged_metrics(tmp_path)[0].items() if k.startswith("loss/")}
        )
    assert len(losses[0]) == 4
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


def test_minutes_end_a_run(street_edits, quick, tmp_path):
    trained = timmodel.train(street_edits, tmp_path, preset="tiny", minutes=0.02, settings=quick)
    assert trained.seconds >= 1.2
    assert logged_metrics(tmp_path)[-1]["step"] == trained.steps


def test_a_finished_run_is_left_alone_and_other_options_are_named(street_edits, quick, tmp_path):
    def train(**changes):
        options = {"preset": "tiny", "steps": 2, "settings": quick} | changes
        return timmodel.train(street_edits, tmp_path, **options)

    first = train()
    (tmp_path / "notes.txt").write_text("mine")
    written = (tmp_path / "model.safetensors").stat().st_mtime_ns
    assert train() == first
    with pytest.raises(timmodel.InputError, match=r"train\.steps was 2, now 3"):
        train(steps=3)
    assert (tmp_path / "model.safetensors").stat().st_mtime_ns == written
    assert train(steps=3, overwrite=True).steps == 3
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_training_runs_without_val_on_bare_tars(street_edits, quick, tmp_path):
    shutil.copy(street_edits / "train" / "train-000000.tar", tmp_path / "some.tar")
    trained = timmodel.train(tmp_path / "some.tar", tmp_path / "run", steps=2, settings=quick)
    assert trained.validation == {}
    assert timmodel.Editor(tmp_path / "run").label_space.name == "cityscapes"


def test_a_diverging_run_stops_with_its_last_good_checkpoint(street_edits, quick, tmp_path):
    settings = quick | {"train.rate": 1e12, "runtime.checkpoint_minutes": 0}
    with pytest.raises(timmodel.InputError, match="not finite"):
        timmodel.train(street_edits, tmp_path, preset="tiny", steps=50, settings=settings)
    assert all(w.isfinite().all() for w in load_file(tmp_path / "model.safetensors").values())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "model.chanels=8"], "model.chanels: no such setting"),
        (["--set", "model.operator=magic"], "'routing'"),
        (["--set", "train.autoencoder_epochs=1"], "a painter has no use for"),
        (["--preset", "huge"], "choose from fast, tiny, paper"),
        (["--steps", "1", "--minutes", "1"], "not both"),
    ],
)
def test_a_wrong_option_is_named(words, message, command, street_edits, tmp_path):
    done = command("timmodel", "train", "--shards", street_edits, *words, fails=True, cwd=tmp_path)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_cut_shard_is_refused_before_training(street_edits, quick, tmp_path):
    shards = shutil.copytree(street_edits, tmp_path / "shards")
    tar = shards / "train" / "train-000000.tar"
    tar.write_bytes(tar.read_bytes()[: 512 * 40])
    with pytest.raises(timmodel.InputError, match=r"train-000000\.tar is cut short"):
        timmodel.train(shards, tmp_path / "run", steps=1, settings=quick)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train.batch": 10**12}, "train.batch"),
        ({"runtime.device": "meta"}, "no device 'meta'"),
        ({"preset": "paper"}, "with --preset"),
        ({"model.text_encoder": "./nowhere"}, "no folder ./nowhere"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(changes, message, street_edits, quick, tmp_path):
    with pytest.raises(timmodel.InputError, match=message):
        timmodel.train(street_edits, tmp_path, steps=1, settings=quick | changes)


def test_epochs_odd_widths_and_a_shell_s_glob_work(street_edits, quick, command, tmp_path):
    tars = sorted(street_edits.glob("train/*.tar"))
    changes = quick | {"train.epochs": 0.05, "train.betas": "0.8, 0.9", "model.channels": 208}
    words = [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]
    done = command("timmodel", "train", "--shards", *tars, "--out", tmp_path, *words)
    samples = len(timdata.open_shards(street_edits).split("train"))
    assert len(tars) > 1
    assert f"on {samples} samples" in done.stderr
    assert done.stdout.startswith(f"{math.ceil(0.05 * samples / 4)} steps")
