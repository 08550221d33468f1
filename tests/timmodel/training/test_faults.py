"""Training under kills, a full disk, flipped bytes and a second writer."""

import json
import random
import shutil
import signal
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shards.support.errors import InputError
from tests.processes import Process
from timmodel.runs import load_tensors, save_tensors

EVERY_STEP = {"runtime_checkpoint_minutes": 0}


def weights(run):
    return (run / "model.safetensors").read_bytes()


@pytest.mark.parametrize("preset", ["tiny", "paper"])
def test_kills_at_random_moments_change_no_weight(training, tmp_path, preset):
    Process(*training(tmp_path / "unbroken", preset=preset)).ends()
    run, moments = tmp_path / "killed", random.Random(preset)
    for name in ("config.json", "state.safetensors", "model.safetensors", "state.safetensors"):
        process = Process(*training(run, preset=preset, **EVERY_STEP), pause_at=name)
        process.paused().resume()
        time.sleep(moments.uniform(0, 0.08))
        process.signal(signal.SIGKILL).ends(-signal.SIGKILL, 0)
    Process(*training(run, preset=preset)).ends()
    assert weights(run) == weights(tmp_path / "unbroken")
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    steps = [line["step"] for line in lines if "val/change_iou" not in line]
    assert steps == sorted(set(steps))
    assert (
        EventAccumulator(str(run / "tensorboard")).Reload().Scalars("val/change_iou")[-1].step == 12
    )


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_saves_the_step_and_exits(training, unbroken, tmp_path, stop, status):
    words = training(tmp_path, runtime_workers=2, runtime_validations=12)
    process = Process(*words, pause_at="samples/*.png").paused()
    assert "Saved step" in process.signal(stop).resume().ends(status).stderr
    assert "Resuming" in Process(*training(tmp_path)).ends().stderr
    assert weights(tmp_path) == weights(unbroken)


def test_a_kill_between_state_and_weights_is_mended(training, unbroken, tmp_path):
    run = shutil.copytree(unbroken, tmp_path / "run")
    stale = {
        name: 0 * weight for name, weight in load_tensors(run / "model.safetensors")[0].items()
    }
    save_tensors(run / "model.safetensors", stale, {"steps": 6})
    Process(*training(run)).ends()
    assert weights(run) == weights(unbroken)


def test_a_full_disk_keeps_the_last_checkpoint(training, unbroken, tmp_path):
    process = Process(*training(tmp_path, runtime_validations=12), pause_at="samples/*.png")
    process.paused().signal(signal.SIGTERM).resume().ends(143)
    state = (tmp_path / "state.safetensors").read_bytes()
    starved = Process(*training(tmp_path, **EVERY_STEP), file_size=len(state) // 2).ends(1)
    assert f"{tmp_path}/state.safetensors" in starved.stderr
    assert (tmp_path / "state.safetensors").read_bytes() == state
    Process(*training(tmp_path)).ends()
    assert weights(tmp_path) == weights(unbroken)


def test_any_flipped_bit_in_a_checkpoint_is_noticed_or_harmless(tmp_path):
    path, saved = tmp_path / "state.safetensors", {"a": torch.arange(4.0), "b": torch.tensor(7)}
    save_tensors(path, saved, {"steps": 12})
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            tensors, _ = load_tensors(path)
        except InputError as error:
            assert str(path) in str(error)
        else:
            torch.testing.assert_close(tensors, saved, rtol=0, atol=0)


def test_a_flipped_byte_in_a_shard_stops_the_run_before_it_starts(training, street_edits, tmp_path):
    shard = shutil.copytree(street_edits, tmp_path / "build") / "train" / "train-000001.tar"
    shard.write_bytes(b"?" + shard.read_bytes()[1:])
    process = Process(*training(tmp_path / "run", shards=tmp_path / "build")).ends(1)
    assert f"{shard} is damaged" in process.stderr
    assert not (tmp_path / "run").exists()


def test_a_second_command_is_refused_and_does_no_harm(training, unbroken, tmp_path):
    first = Process(*training(tmp_path), pause_at="state.safetensors").paused()
    second = Process(*training(tmp_path, "--overwrite", train_seed=1)).ends(1)
    first.resume().ends()
    assert "another command is writing" in second.stderr
    assert weights(tmp_path) == weights(unbroken)
