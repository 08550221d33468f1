"""A user's mistake gets one message, with no secret and no traceback, and leaves no mark."""

import subprocess
import sys

import cv2
import pytest
import torch

import timdata
import timmodel
from tests.processes import Process

URL = "http://me:PASSWORD@127.0.0.1:9/x?filename*=UTF-8''a.tar&Signature=TOKEN"


@pytest.mark.parametrize(
    "words",
    [
        *(
            f"timdata build {source} URL"
            for source in ("cityscapes", "folder", "css", "codraw", "photos")
        ),
        "timdata build shapes --recipe URL",
        "timdata build shapes --samples URL",
        "timdata build shapes --out URL",
        "timdata build shapes URL",
        "timdata sample-data URL",
        "timdata inspect URL",
        "timmodel eval URL",
        "timmodel info URL",
        "timmodel edit URL map.png remove --out a.png",
        "timmodel render run map.png --out URL",
        "timmodel study tally URL answers",
    ],
)
def test_a_url_in_any_place_keeps_its_secrets(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = {"TIMDATA_RETRY_SECONDS": "0", "COLUMNS": "300", "no_proxy": "127.0.0.1"}
    done = Process(*(word.replace("URL", URL) for word in words.split()), env=environment).ends(
        1, 2
    )
    assert done.stderr
    assert not any(secret in done.stdout + done.stderr for secret in ("PASSWORD", "TOKEN"))


def test_a_signed_url_is_sent_as_it_is_spelt_even_after_a_redirect(toy_build, web):
    signed = "/a%26b.tar?credential=x%2Fy%3Az%40w&name=UTF-8''a%27"

    def exact(handler):
        handler.send_response({signed: 200, "/moved.tar": 302}.get(handler.path, 403))
        content = (toy_build / "val/val-000000.tar").read_bytes() * (handler.path == signed)
        handler.send_header("Location", signed)
        handler.send_header("Content-Length", len(content))
        handler.end_headers()
        handler.wfile.write(content)
        return True

    url = web(toy_build, exact).url
    for path in signed, "/moved.tar":
        assert len(timdata.open_shards(url + path).split("train")) == 10


@pytest.mark.parametrize("kind", ["resnet", "deberta-v2", "gpt2"])
def test_a_text_encoder_of_another_kind_is_named(kind, toy_build, small_bert, tmp_path):
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    small = {
        "resnet": {"hidden_sizes": [8], "depths": [1]},
        "deberta-v2": {
            "hidden_size": 32,
            "num_attention_heads": 2,
            "num_hidden_layers": 1,
            "vocab_size": 99,
        },
        "gpt2": {"n_embd": 8, "n_head": 2, "n_layer": 1, "vocab_size": 4},
    }
    AutoModel.from_config(AutoConfig.for_model(kind, **small[kind])).save_pretrained(
        tmp_path / kind
    )
    AutoTokenizer.from_pretrained(small_bert).save_pretrained(tmp_path / kind)
    with pytest.raises(timmodel.InputError, match=f"is a {kind}"):
        timmodel.train(
            toy_build,
            tmp_path / "run",
            steps=1,
            settings={"model.text_encoder": str(tmp_path / kind)},
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [("model.channels=1600000", "model.channels"), ("model.channels=4096", "out of memory")],
)
def test_a_model_that_is_too_large_is_one_message(change, message, toy_build, small_bert, tmp_path):
    words = "timmodel", "train", "--shards", toy_build, "--out", tmp_path / "run", "--steps=1"
    changes = "--set", change, "--set", f"model.text_encoder={small_bert}"
    assert message in Process(*words, *changes, memory=2**30).ends(1).stderr


def test_a_full_disk_in_an_export_names_the_file(toy_build, tmp_path):
    words = "timdata", "export", toy_build, "--format=folders", "--workers=1", "--out", tmp_path
    assert "source/0000000.png" in Process(*words, file_size=200).ends(1).stderr


def test_a_name_that_is_not_utf_8_is_printed(toy_build, tmp_path):
    words = [sys.executable, "-m", "timdata", "export", toy_build, "--format=folders", "--out"]
    done = subprocess.run(
        [*words, tmp_path / "caf\udce9"], capture_output=True, env={"PYTHONIOENCODING": "utf-8"}
    )
    assert (done.returncode, done.stderr) == (0, b"")


CTRL_C_IN_THE_IMPORTS = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, names: names[:1] == ("typer",) and signal.raise_signal(2))
runpy.run_module(sys.argv[1], run_name="__main__")
"""


@pytest.mark.parametrize("package", ["timdata", "timmodel"])
def test_ctrl_c_during_start_up_is_quiet(package):
    done = subprocess.run(
        [sys.executable, "-c", CTRL_C_IN_THE_IMPORTS, package], capture_output=True
    )
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_script_without_a_main_guard_is_told_to_add_one(toy_build, tmp_path):
    script = (
        "import multiprocessing, timdata\nmultiprocessing.set_start_method('spawn', force=True)\n"
    )
    (tmp_path / "script.py").write_text(f"{script}timdata.verify({str(toy_build)!r}, workers=2)")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert '__name__ == "__main__"' in done.stderr.splitlines()[-1]


def test_a_library_call_leaves_the_caller_s_process_as_it_was(
    toy_build, quick, tmp_path, monkeypatch
):
    from transformers.utils import logging

    def state():
        return (
            cv2.getNumThreads(),
            logging.get_verbosity(),
            logging.is_progress_bar_enabled(),
            torch.get_rng_state().tolist(),
        )

    monkeypatch.setattr("ctypes.CDLL.mallopt", lambda *_: pytest.fail("mallopt"), raising=False)
    cv2.setNumThreads(2)
    logging.set_verbosity_warning()
    before = state()
    timdata.verify(toy_build, workers=2)
    timmodel.train(toy_build, tmp_path, steps=1, settings=quick)
    assert state() == before
