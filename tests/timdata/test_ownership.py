"""No command of `timdata` loses a file of the user's, or an old result before the new is whole."""

import os
import signal
import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import timdata
from builders.base import Rejection
from tests.processes import Process
from tests.toy import Toy, contents, toy_files, write_tar
from timdata import InputError, open_shards, run_build

SMALL = {"train": 3, "val": 1}
LIKELY_NAMES = [
    *("README.md", "triples.jsonl", "train_text.npy", ".lock", ".build/mine.json", "notes.txt"),
    *("train/train-000001.tar", "train/train-000099.tar", "test/test-000000.tar"),
    *("train/target/0000001.txt", "train/source/0009000.png", "train/source/0000001.png"),
    *("train_A/0000004.png", "data/train-0000007.parquet", "data/train-0000000.parquet"),
    *(f"camera/train/{city}/{city}_000000_000019_camera.json" for city in ("ahornau", "birkfurt")),
]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    run_build(Toy(SMALL), out := tmp_path_factory.mktemp("small"), workers=1)
    return out


def commands(kind, shards):
    def build(variant, out, overwrite):
        counts = [SMALL, {"train": 120}, {"test": 2}][variant]
        run_build(Toy(counts), out, workers=1, overwrite=overwrite)

    def export(variant, out, overwrite):
        format = ["folders", "tim-gan", "parquet"][variant]
        timdata.export(shards, out, format, workers=1, overwrite=overwrite)

    def sample_data(variant, out, overwrite):
        timdata.sample_data(
            out, frames=1 + variant % 2, size="32x32", seed=variant, workers=1, overwrite=overwrite
        )

    return [build, export, sample_data][kind]


@settings(max_examples=40)
@given(
    kind=st.integers(0, 2),
    steps=st.lists(
        st.tuples(
            st.sets(st.sampled_from(LIKELY_NAMES), max_size=3), st.integers(0, 2), st.booleans()
        ),
        min_size=1,
        max_size=3,
    ),
    last=st.integers(0, 2),
)
def test_any_file_of_the_user_s_survives_any_command(small, tmp_path_factory, kind, steps, last):
    """The user adds files and edits ours. Only a shard that differs is taken to be damaged."""
    out, theirs = tmp_path_factory.mktemp("out"), {}
    commands(kind, small)(0, out, False)
    for number, (names, variant, overwrite) in enumerate(steps):
        for name in names:
            if not (name.endswith(".tar") and (out / name).exists()):
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (out / name).write_bytes(theirs.setdefault(name, f"mine {name}".encode()))
        with suppress(InputError):
            commands(last if number == 2 else kind, small)(variant, out, overwrite)
        assert contents(out).items() >= theirs.items()


def test_exporting_again_keeps_files_that_look_like_ours(small, tmp_path):
    timdata.export(small, tmp_path, "folders", workers=1)
    for name in "train/target/0000003.txt", "train/source/0009000.png":
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    timdata.export(small, tmp_path, "folders", workers=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("format", "name"), [("parquet", "README.md"), ("folders", "val/mask/0000000.png")]
)
def test_an_edited_file_is_named_and_once_it_is_gone_is_written_again(
    small, tmp_path, format, name
):
    timdata.export(small, tmp_path, format, workers=1)
    whole = contents(tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} has been edited"):
        timdata.export(small, tmp_path, format, workers=1, overwrite=True)
    assert contents(tmp_path) == whole | {name: b"mine"}
    (tmp_path / name).unlink()
    timdata.export(small, tmp_path, format, workers=1)
    assert contents(tmp_path) == whole


def test_a_replacement_that_fails_leaves_the_old_build(toy_build, toy_copy):
    with pytest.raises(InputError, match="no samples"):
        run_build(Toy(SMALL, twist=lambda *_: Rejection("blurred")), toy_copy, overwrite=True)
    assert contents(toy_copy) == contents(toy_build)


def test_an_interrupted_replacement_leaves_the_old_build_and_resumes(toy_build, toy_copy, tmp_path):
    with pytest.raises(ZeroDivisionError):
        run_build(
            Toy(seed=1, twist=lambda _, n: 1 / (n - 230) and None),
            toy_copy,
            workers=1,
            overwrite=True,
        )
    assert contents(toy_copy).items() >= contents(toy_build).items()
    assert timdata.verify(toy_copy, workers=1).samples == 280
    made = []
    run_build(Toy(seed=1, twist=lambda *place: made.append(place)), toy_copy, workers=1)
    run_build(Toy(seed=1), tmp_path / "fresh", workers=1)
    assert (made[0], contents(toy_copy)) == (("train", 200), contents(tmp_path / "fresh"))


def test_death_at_any_moment_of_a_replacement_mixes_nothing(tmp_path, die_after):
    old, new = Toy({"train": 2, "test": 1}), Toy(SMALL, seed=1)
    fingerprints = [
        run_build(toy, tmp_path / str(toy.seed), workers=1).splits for toy in (old, new)
    ]
    for moment in range(150):
        run_build(old, out := tmp_path / f"out-{moment}", workers=1)
        die_after(moment)
        with suppress(SystemExit):
            run_build(new, out, workers=1, overwrite=True)
            break
        with suppress(InputError):
            assert open_shards(out).manifest.splits in fingerprints
        run_build(new, out, workers=1, overwrite=True)
        assert contents(out) == contents(tmp_path / "1"), moment
    assert 20 < moment < 149


def test_an_export_that_fails_leaves_the_old_one(small, tmp_path):
    timdata.export(small, tmp_path / "out", "folders", workers=1)
    before, files = contents(tmp_path / "out"), toy_files()
    del files["s2.target.png"]
    with pytest.raises(InputError, match="no target"):
        timdata.export(
            write_tar(tmp_path / "a.tar", files), tmp_path / "out", "folders", overwrite=True
        )
    assert contents(tmp_path / "out") == before


def test_a_refused_folder_is_left_as_it_was(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(InputError, match=r"mine\.txt"):
        run_build(Toy(SMALL), tmp_path)
    with pytest.raises(InputError, match="no samples"):
        run_build(Toy(SMALL, twist=lambda *_: Rejection("blurred")), tmp_path / "new/out")
    assert os.listdir(tmp_path) == ["mine.txt"]  # noqa: PTH208


def test_a_picture_of_an_export_is_no_output_file(small, tmp_path):
    timdata.export(small, tmp_path, "folders", workers=1)
    with pytest.raises(InputError, match="is part of an export"):
        timdata.inspect(small, sheet=tmp_path / "train/source/0000000.png", workers=1)


@pytest.mark.parametrize("with_manifest", [True, False])
def test_a_reader_stops_at_a_shard_that_was_replaced(toy_copy, with_manifest):
    shards = toy_copy if with_manifest else write_tar(toy_copy / "a.tar", toy_files())
    train = open_shards(shards).split("train")
    train[0]
    run_build(Toy(twist=lambda *_: None, seed=1), toy_copy, workers=1, overwrite=True)
    write_tar(toy_copy / "b.tar", toy_files(folder="other/")).replace(toy_copy / "a.tar")
    with pytest.raises(InputError, match=r"(train-000000|a)\.tar has changed"):
        train[1]


def test_a_reader_goes_on_over_a_shard_that_was_mended(toy_copy):
    train = open_shards(toy_copy).split("train")
    run_build(Toy(), toy_copy, workers=1, overwrite=True)
    assert train[1].key == "train_0000001_000"


def test_the_cache_evicts_only_its_own_copies(toy_build, web, tmp_path, monkeypatch):
    theirs = write_tar(tmp_path / "cache/shards/mine.tar", toy_files())
    monkeypatch.setenv("TIMDATA_CACHE_GIB", "0.0001")
    assert len(list(open_shards(web(toy_build).url).split("train").records())) == 250
    assert theirs.exists()


def test_a_writer_that_stalled_past_its_lease_leaves_its_successor_alone(object_store, bucket):
    words = "timdata", "build", "shapes", "--size=32x32", "--samples=150", "--workers=1"
    stalled = Process(*words, "--out", bucket, pause_at="train-000001.tar").paused()
    lease = f'{{"host":"elsewhere","process":1,"until":{time.time() + 60}}}'.encode()
    object_store.pipe_file(f"{bucket}/.lock", lease)
    before = object_store.find(bucket)
    assert "another has taken over" in stalled.signal(signal.SIGCONT).ends(1).stderr
    assert (object_store.find(bucket), object_store.cat_file(f"{bucket}/.lock")) == (before, lease)


def test_a_readme_written_during_an_interrupted_build_is_the_user_s(tmp_path):
    with pytest.raises(ZeroDivisionError):
        run_build(Toy(twist=lambda _, unit: 1 / (unit - 150) and None), tmp_path, workers=1)
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(InputError, match=r"README\.md"):
        run_build(Toy(), tmp_path, workers=1)


def test_an_unrecorded_export_does_not_claim_the_folders_beside_it(small, tmp_path):
    timdata.export(small, tmp_path, "folders", workers=1)
    (tmp_path / ".timdata-files.jsonl").unlink()
    for _ in range(2):
        timdata.inspect(small, sheet=tmp_path / "notes/sheet.png", workers=1)
    with pytest.raises(InputError, match="is part of an export"):
        timdata.inspect(small, sheet=tmp_path / "train/source/0000000.png", workers=1)
