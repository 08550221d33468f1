"""Shards and runs of every released format still open, whole, and give what they gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import timdata
import timmodel
from shards.sample import content_fingerprint
from tests.stored.make import BUILDS, NARROW, STEPS, outputs

ARCHIVES = ["format-1.zip"]


@pytest.fixture(params=ARCHIVES, autouse=True)
def unpacked(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(request.param), tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("build", "task"), BUILDS.items())
def test_a_build_decodes_to_its_recorded_content(build, task):
    recorded = json.loads(Path(build, "manifest.json").read_text())["splits"]
    shards = timdata.open_shards(build, task)
    assert list(shards.splits) == list(recorded)
    for name, split in shards.splits.items():
        split.check()
        digests = [sample.digest() for sample in split]
        assert len(digests) == recorded[name]["samples"]
        assert name == "train" or content_fingerprint(digests) == recorded[name]["fingerprint"]


def test_runs_give_their_recorded_outputs():
    """Within what separates bfloat16 from float32, since machines differ in which they use."""
    found = outputs()
    with np.load("expected.npz") as expected:
        assert set(found) == set(expected)
        for name, value in expected.items():
            error = np.abs(found[name].astype(float) - value).mean()
            assert error <= (1.5 if name.endswith("image") else 0.05 * value.mean()), name


def test_an_interrupted_run_resumes_to_its_end(capsys):
    trained = timmodel.train("streets", "labels", preset="tiny", steps=STEPS, settings=NARROW)
    assert "Resuming labels at step 21" in capsys.readouterr().err
    assert trained.steps == STEPS


def test_a_later_format_gets_a_clear_message():
    config = Path("labels/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))
    with pytest.raises(timmodel.InputError, match=r"format version 99.*Upgrade"):
        timmodel.Editor("labels")
