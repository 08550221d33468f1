"""Builds under kills, a full disk and a second writer."""

import random
import signal
import time

import pytest

from builders.base import Rejection
from tests.processes import Process
from tests.toy import Toy, contents
from timdata import InputError, run_build

SHAPES = "timdata", "build", "shapes", "--size", "32x32", "--samples", 300, "--workers", 2


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A build's files, and the seconds that its work takes."""
    out = tmp_path_factory.mktemp("unbroken")
    build = Process(*SHAPES, "--out", out, pause_at="started.json").paused()
    started = time.monotonic()
    build.resume().ends()
    return contents(out), time.monotonic() - started


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_kills_at_random_moments_change_no_byte(unbroken, tmp_path, stop):
    (expected, seconds), moments = unbroken, random.Random(stop)
    build = Process(*SHAPES, "--out", tmp_path, pause_at="train-000001.tar").paused()
    build.signal(stop).resume().ends(-stop)
    for _ in range(3):
        build = Process(*SHAPES, "--out", tmp_path, pause_at="started.json").paused().resume()
        time.sleep(moments.uniform(0, seconds / 2))
        build.signal(stop).ends(-stop, 0)
    Process(*SHAPES, "--out", tmp_path).ends()
    assert contents(tmp_path) == expected


def test_death_at_every_rename_and_removal_changes_no_byte(tmp_path, die_after):
    """The last steps of a build are too brief for a random kill to find."""
    toy = Toy({"train": 202, "val": 1}, twist=lambda _, n: 1 < n < 200 and Rejection("blurred"))
    run_build(toy, tmp_path / "unbroken", workers=1)
    for moment in range(100):
        out = tmp_path / str(moment)
        die_after(moment)
        try:
            run_build(toy, out, workers=1)
            break
        except SystemExit:
            run_build(toy, out, workers=1)
        assert contents(out) == contents(tmp_path / "unbroken"), moment
    assert 20 < moment < 99


def test_a_full_disk_names_the_shard_and_the_build_resumes(unbroken, tmp_path):
    build = Process(*SHAPES, "--out", tmp_path, file_size=300_000).ends(1)
    assert f"{tmp_path}/train/train-000000.tar" in build.stderr
    Process(*SHAPES, "--out", tmp_path).ends()
    assert contents(tmp_path) == unbroken[0]


def test_a_second_command_is_refused_and_does_no_harm(unbroken, tmp_path):
    first = Process(*SHAPES, "--out", tmp_path, pause_at="started.json").paused()
    second = Process(*SHAPES, "--out", tmp_path, "--seed", 1, "--overwrite").ends(1)
    first.resume().ends()
    assert "another command is writing" in second.stderr
    assert contents(tmp_path) == unbroken[0]


def test_flipped_bytes_in_an_unfinished_build_are_mended(toy_build, tmp_path):
    with pytest.raises(ZeroDivisionError):
        run_build(Toy(twist=lambda _, unit: 1 / (unit - 230) and None), tmp_path, workers=1)
    for name in ("train/train-000000.tar", ".build/train-000001.tar.json"):
        (tmp_path / name).write_bytes(b"?" + (tmp_path / name).read_bytes()[1:])
    run_build(Toy(), tmp_path, workers=1)
    assert contents(tmp_path) == contents(toy_build)


def test_a_shard_that_vanishes_during_the_build_gets_no_manifest(tmp_path):
    def twist(split, unit):
        if split == "test":
            (tmp_path / "train" / "train-000000.tar").unlink(missing_ok=True)

    with pytest.raises(InputError, match=r"train-000000\.tar has gone"):
        run_build(Toy(twist=twist), tmp_path, workers=1)
    assert not (tmp_path / "manifest.json").exists()
