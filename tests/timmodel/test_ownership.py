"""No command of `timmodel` loses a file of the user's, or an old result before the new is whole."""

import json
import os
import shutil
import signal
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import timdata
import timmodel
from tests.processes import Process
from tests.toy import contents
from tests.triples import save
from timmodel import InputError

LIKELY_NAMES = [
    *(
        "scores/ratings.json",
        "tensorboard/baseline/notes.txt",
        "text/notes.txt",
        "text/config.json",
    ),
    *("samples/step-0000001.png", "samples/step-0000002.png", "samples/step-best.png", ".lock"),
    *("tensorboard/events.out.tfevents.1.000000", "bank.safetensors"),
]


@pytest.fixture(scope="module")
def train(toy_build, quick):
    def run(out, steps=1, overwrite=False, **changes):
        options = {"preset": "tiny", "steps": steps, "settings": quick | changes}
        return timmodel.train(toy_build, out, overwrite=overwrite, **options)

    return run


@pytest.fixture(scope="module")
def finished(train, toy_build, tmp_path_factory):
    folder = train(tmp_path_factory.mktemp("run")).folder
    timmodel.evaluate(folder, toy_build, "val")
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def words(toy_build, quick):
    changes = [f"--set={key}={value}" for key, value in quick.items()]
    return "timmodel", "train", "--shards", toy_build, "--preset=tiny", *changes


@settings(max_examples=8)
@given(
    names=st.sets(st.sampled_from(LIKELY_NAMES), min_size=1, max_size=4), steps=st.integers(1, 2)
)
def test_any_file_of_the_user_s_survives_training_again(
    train, finished, tmp_path_factory, names, steps
):
    out = shutil.copytree(finished, tmp_path_factory.mktemp("out") / "run")
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text("mine")
    with suppress(InputError):
        train(out, steps, overwrite=True)
    assert {name: (out / name).read_text() for name in names} == dict.fromkeys(names, "mine")


def test_overwrite_replaces_all_of_our_files_and_no_other(train, copy):
    theirs = {"scores/ratings.json": b"{}", "tensorboard/baseline/notes.txt": b"mine"}
    old = contents(copy).keys()
    (copy / "tensorboard/baseline").mkdir()
    for name, content in theirs.items():
        (copy / name).write_bytes(content)
    (copy / "config.json").write_text("damaged")
    assert train(copy, 2, overwrite=True).steps == 2
    assert contents(copy).items() >= theirs.items()
    assert not [
        name
        for name in old & contents(copy).keys()
        if name.startswith(("s", "tens")) and "/" in name
    ]


def test_someone_else_s_config_does_not_make_a_run(train, tmp_path):
    theirs = {"config.json": b'{"format_version": 1}', "metrics.jsonl": b"{}"}
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="not a run"):
        train(tmp_path, overwrite=True)
    assert contents(tmp_path) == theirs


def test_a_run_stands_until_its_successor_has_finished(train, words, copy):
    old = contents(copy)
    with pytest.raises(InputError, match="not finite"):
        train(copy, 50, overwrite=True, **{"train.rate": 1e12})
    replacing = (
        *words,
        "--steps=9",
        "--set=runtime.checkpoint_minutes=0",
        "--out",
        copy,
        "--overwrite",
    )
    Process(*replacing, pause_at="model.safetensors").paused().signal(signal.SIGKILL).ends(-9)
    assert contents(copy).items() >= old.items()
    assert "Resuming" in Process(*replacing).ends().stderr
    assert json.loads((copy / "config.json").read_text())["config"]["train"]["steps"] == 9
    assert not [name for name in contents(copy) if name.startswith(".timdata-next")]


def test_resuming_removes_a_checkpoint_that_was_half_written(words, tmp_path):
    command = *words, "--steps=1", "--out", tmp_path
    Process(*command, file_size=50_000, fatal=True).ends(-signal.SIGXFSZ)
    assert [path.name for path in tmp_path.glob(".*") if path.stat().st_size > 10_000]
    Process(*command).ends()
    assert not [path.name for path in tmp_path.glob(".*") if path.stat().st_size > 10_000]


def test_the_umask_decides_who_may_read_a_run(train, tmp_path):
    usual = os.umask(0o022)
    try:
        train(tmp_path)
    finally:
        os.umask(usual)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*.*")} == {0o644}


def test_an_output_file_is_no_input_and_no_part_of_a_build_or_run(copy, toy_copy, tmp_path):
    timmodel.evaluate(copy, toy_copy, "val", out=tmp_path / "a.json")
    (tmp_path / "link").symlink_to(copy)
    save(tmp_path, map_png=timdata.open_shards(toy_copy).split("val")[0].source)
    before = contents(tmp_path)
    for out in "run/config.json", "link/text/config.json", "build/manifest.json", "a.json":
        with pytest.raises(InputError, match=r"is part of a|would replace"):
            timmodel.evaluate([copy, tmp_path / "a.json"], toy_copy, "val", out=tmp_path / out)
    with pytest.raises(InputError, match="is part of a run"):
        timmodel.edit(copy, tmp_path / "map.png", "add a car", copy / "samples/step-0000001.png")
    assert contents(tmp_path) == before


def test_saved_predictions_replace_only_our_own(finished, toy_build, tmp_path):
    (tmp_path / "val_0000009_000.png").write_text("another method's")
    with pytest.raises(InputError, match=r"val_0000009_000\.png"):
        timmodel.evaluate(finished, toy_build, "val", save=tmp_path)
    assert contents(tmp_path) == {"val_0000009_000.png": b"another method's"}
    for split, limit in ("test", 2), ("val", 5), ("val", 3):
        timmodel.evaluate(finished, toy_build, split, save=tmp_path, limit=limit)
    assert [len(list(tmp_path.glob(f"{split}_*"))) for split in ("test", "val")] == [2, 3 + 1]


def test_making_a_study_again_keeps_an_edited_page(toy_build, tmp_path):
    sample = timdata.open_shards(toy_build).split("test")[0]
    for name in "source", "target":
        save(tmp_path / name, **{f"{sample.key}_png": getattr(sample, name)})
    study = [tmp_path / "source", tmp_path / "target"], toy_build, tmp_path / "study"
    timmodel.make_study(*study)
    (tmp_path / "study/page/index.html").write_text("in our own words")
    with pytest.raises(InputError, match=r"index\.html has been edited"):
        timmodel.make_study(*study)


def test_a_tilde_is_the_home_folder(train, toy_build, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    train("~/run")
    timmodel.evaluate("~/run", toy_build, "val", save="~/made", out="~/a.json", html="~/a.html")
    timmodel.edit("~/run", "~/made/val_0000000_000.png", "add a car", "~/edited.png")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
