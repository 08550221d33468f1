import json
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from builders.base import Rejection
from tests.servers import wait_for
from tests.toy import Toy, contents, toy_sample
from timdata import InputError, open_shards, run_build, verify


def fail_at(place):
    def twist(split, unit):
        if (split, unit) == place:
            raise InputError("frame.png is cut short")

    return twist


@pytest.mark.parametrize("workers", [2, 5])
def test_any_number_of_workers_writes_the_same_bytes(toy_build, tmp_path, workers):
    run_build(Toy(), tmp_path, workers=workers)
    assert contents(tmp_path) == contents(toy_build)


def test_members_are_adjacent_under_keys_with_no_dot(toy_build):
    with tarfile.open(toy_build / "val" / "val-000000.tar") as tar:
        members = ("source.png", "target.png", "mask.png", "instruction.txt", "json")
        assert tar.getnames() == [f"val_{n:07}_000.{m}" for n in range(10) for m in members]
        meta = json.load(tar.extractfile("val_0000003_000.json"))
    assert meta["scene"] == "val.1"
    assert {key: type(value) for key, value in meta.items()} == {
        **dict.fromkeys(["scene", "op", "object", "origin", "extra"], str),
        **dict.fromkeys(["source_box", "target_box"], list),
    }


def test_a_failed_build_resumes_after_its_finished_shards(toy_build, tmp_path):
    with pytest.raises(InputError, match=r"frame\.png"):
        run_build(Toy(twist=fail_at(("train", 230))), tmp_path, workers=1)
    assert len(list((tmp_path / "train").iterdir())) == 2
    for unfinished in (tmp_path, tmp_path / "train"):
        with pytest.raises(InputError, match="unfinished"):
            open_shards(unfinished)
    with pytest.raises(InputError, match="seed was 0, now 1"):
        run_build(Toy(seed=1), tmp_path)
    run_build(Toy(twist=fail_at(("train", 150))), tmp_path, workers=1)
    assert contents(tmp_path) == contents(toy_build)


def test_a_finished_build_is_left_alone(toy_build, toy_copy):
    assert run_build(Toy(twist=fail_at(("train", 0))), toy_copy).rejections == {"too small": 28}
    with pytest.raises(InputError, match=r"seed was 0, now 3.*--overwrite"):
        run_build(Toy(seed=3), toy_copy)
    assert contents(toy_copy) == contents(toy_build)


def test_building_again_mends_a_cut_shard(toy_build, toy_copy):
    os.truncate(toy_copy / "val" / "val-000000.tar", 1024)
    (toy_copy / "README.md").unlink()
    run_build(Toy(), toy_copy, workers=1)
    assert contents(toy_copy) == contents(toy_build)


def test_overwrite_removes_only_our_files(toy_copy, tmp_path):
    theirs = {"notes.txt": b"a", "train/mine.tar": b"b", "val/plot.png": b"c"}
    for name, data in theirs.items():
        (toy_copy / name).write_bytes(data)
    for folder in (toy_copy, tmp_path / "fresh"):
        run_build(Toy({"train": 5}, seed=1), folder, overwrite=True)
    assert contents(toy_copy) == contents(tmp_path / "fresh") | theirs


@pytest.mark.parametrize("name", ["README.md", "manifest.json"])
def test_someone_elses_folder_is_refused_even_with_overwrite(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        run_build(Toy(), tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b"{}"}


def test_an_empty_build_is_an_error_and_claims_nothing(tmp_path):
    with pytest.raises(InputError, match=r"no samples.*blurred \(3\).*row 0"):
        run_build(Toy({"train": 3}, twist=lambda _, n: Rejection("blurred", f"row {n}")), tmp_path)
    assert contents(tmp_path) == {}
    assert run_build(Toy({"train": 4}), tmp_path).splits["train"].samples == 4


def test_a_shard_or_split_with_no_samples_leaves_no_gap(tmp_path):
    def twist(split, unit):
        return Rejection("blurred") if split == "val" or 100 <= unit < 200 else None

    manifest = run_build(Toy(twist=twist), tmp_path, workers=1)
    names = ["train/train-000000.tar", "train/train-000001.tar", "test/test-000000.tar"]
    assert [shard.path for shard in manifest.shards] == names
    assert manifest.rejections["blurred"] == 110
    assert verify(tmp_path, workers=1).samples == 170


def test_an_empty_instruction_is_never_written(tmp_path):
    with pytest.raises(InputError, match=r"train\.0 is empty"):
        run_build(Toy({"train": 1}, twist=lambda *_: toy_sample(instruction=" ")), tmp_path)


STALLS_IN_THE_FIRST_SHARD = """
import sys, time, typer, timdata
from shards.support.console import run
from tests.toy import Toy
app = typer.Typer()
@app.command()
def build(out: str):
    stall = lambda *place: time.sleep(600) if place == ("train", 50) else None
    timdata.run_build(Toy(twist=stall), out, workers=2)
run(app)
"""


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_ctrl_c_or_a_kill_loses_no_finished_shard(toy_build, tmp_path, stop, status):
    build = subprocess.Popen(
        [sys.executable, "-c", STALLS_IN_THE_FIRST_SHARD, tmp_path],
        cwd=Path(__file__).parents[2],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_for(lambda: any(tmp_path.glob(".build/test-*.json")), seconds=60)
        (os.killpg if stop == signal.SIGINT else os.kill)(build.pid, stop)
        _, errors = build.communicate(timeout=30)  # ends only once the workers have gone too
    finally:
        build.kill()
    assert (build.returncode, b"Traceback" in errors) == (status, False)
    made = []
    run_build(Toy(twist=lambda *place: made.append(place)), tmp_path, workers=1)
    assert made == [("train", unit) for unit in range(100)]
    assert contents(tmp_path) == contents(toy_build)
