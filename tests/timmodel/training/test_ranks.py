"""Two gloo ranks on loopback."""

import json
import os
import signal
import socket

import pytest
import torch

import timdata
from tests.processes import Process
from tests.servers import free_port
from tests.toy import contents
from timmodel.runs import load_tensors

LOOPBACK = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "CUDA_VISIBLE_DEVICES": ""}


def ranks(*commands, **options):
    """Start one process for each command, as torchrun starts them."""
    env = LOOPBACK | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    env["WORLD_SIZE"] = str(len(commands))
    return [
        Process(*words, env=env | {"RANK": str(n)}, **options) for n, words in enumerate(commands)
    ]


def all_end(processes, status=0):
    return [process.ends(status) for process in processes]


def test_any_number_of_ranks_take_the_same_steps_even_across_a_resume(toy_build, tmp_path):
    def fit(out, stop_at=-1):
        return "tests.line", toy_build / "train" / "train-000002.tar", tmp_path / out, stop_at

    Process(*fit("one")).ends()
    all_end(ranks(*[fit("changing", stop_at=5)] * 2), 143)
    last_of_its_stage = Process(*fit("changing", stop_at=9)).ends(143)
    assert "Saved step 10." in last_of_its_stage.stderr
    all_end(ranks(*[fit("changing")] * 3))
    one, changing = (load_tensors(tmp_path / n / "model.safetensors") for n in ("one", "changing"))
    torch.testing.assert_close(one, changing)
    assert one[0]["weight"].abs().min() > 0


def test_torchrun_trains_and_reports_once(training, command, tmp_path):
    options = ["--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1"]
    words = *options, "--master-port", free_port(), "-m", *training(tmp_path, steps=3)
    done = command("torch.distributed.run", *words, env=os.environ | LOOPBACK)
    assert (done.stdout.count("3 steps in"), done.stderr.count("Training tiny")) == (1, 1)


@pytest.fixture(params=["editor", "renderer"])
def words(request, training, streets, tmp_path):
    if request.param == "editor":
        return training(tmp_path / "run", preset="paper", steps=16, runtime_checkpoint_minutes=0)
    timdata.build_photos(streets, tmp_path / "photos", size="64x32", workers=1)
    options = "--shards", tmp_path / "photos", "--out", tmp_path / "run", "--steps", 16
    sets = "train.size=64x32", "runtime.checkpoint_minutes=0", "loss.perceptual=0"
    return "timmodel", "train-renderer", *options, *(f"--set={change}" for change in sets)


def test_sigterm_to_one_rank_stops_both_and_one_goes_on(words):
    leader, other = ranks(words, words, pause_at="state.safetensors")
    leader.paused()
    other.signal(signal.SIGTERM)
    all_end([leader.resume(), other], 143)
    assert ("Saved step" in leader.stderr, "Saved step" in other.stderr) == (True, False)
    resumed = Process(*words).ends()
    assert ("Resuming" in resumed.stderr, "16 steps in" in resumed.stdout) == (True, True)


def test_a_refusal_on_one_rank_ends_both(training, unbroken, tmp_path):
    leader, other = all_end(ranks(*[training(unbroken, train_seed=1)] * 2), 1)
    assert ("seed was 0" in leader.stderr, "another rank" in other.stderr) == (True, True)
    leader, _ = all_end(ranks(training(unbroken), training(tmp_path)), 1)
    assert "not every node has the checkpoint" in leader.stderr


def test_evaluation_counts_each_sample_once_and_prints_once(unbroken, street_edits, tmp_path):
    def scoring(save):
        options = "--shards", street_edits, "--limit", 7, "--save", tmp_path / save
        return "timmodel", "eval", unbroken, *options, "--json", "--html", tmp_path / "page.html"

    leader, other = all_end(ranks(*[scoring("two")] * 2))
    alone = Process(*scoring("one")).ends()
    assert (json.loads(leader.stdout)["model"]["samples"], other.stdout) == (7, "")
    assert json.loads(leader.stdout)["copy"] == json.loads(alone.stdout)["copy"]
    assert contents(tmp_path / "two") == contents(tmp_path / "one")
