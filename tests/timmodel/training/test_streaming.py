"""Training from servers, and from several builds."""

import numpy as np
import pytest

import timdata
from shards.labels import LabelSpace
from shards.support.errors import InputError
from tests.processes import Process
from tests.servers import KEY, SECRET
from tests.toy import Toy, contents
from timmodel.config import RuntimeConfig
from timmodel.training.loader import Loader

LONG = {"steps": 25, "train_batch": 48, "train_size": "32x32", "runtime_window": 2}


def leaks(secret, run, *processes):
    texts = [(process.stdout + process.stderr).encode() for process in processes]
    return any(secret.encode() in data for data in [*texts, *contents(run).values()])


def same_weights(one, other):
    return contents(one)["model.safetensors"] == contents(other)["model.safetensors"]


def test_build_to_a_bucket_and_train_from_it(streets, bucket, training, unbroken, tmp_path):
    timdata.build_cityscapes(streets, bucket, size="128x64", edits_per_frame=8, workers=1)
    run = tmp_path / "run"
    process = Process(*training(run, shards=bucket, runtime_workers=2)).ends()
    assert same_weights(run, unbroken)
    assert not leaks(KEY, run, process)
    assert not leaks(SECRET, run, process)


def test_training_runs_ahead_of_a_failing_server_within_a_small_cache(training, web, tmp_path):
    build, run, down = tmp_path / "build", tmp_path / "run", {"/train/train-000001.tar"}
    shard = timdata.run_build(Toy({"train": 1200, "val": 8}), build, workers=1).shards[0]
    Process(*training(tmp_path / "local", shards=build, **LONG)).ends()

    def meddle(handler):
        drop = handler.path in down or handler.server.asked.count(handler.path) == 1
        return drop and handler.send_part(lambda data: data[:99])

    server = web(build, meddle)
    url = server.url.replace("://", "://ann:hunter2@")
    words = training(run, shards=url, runtime_workers=2, **LONG)
    env = {"TIMDATA_CACHE_GIB": str(4.1 * shard.bytes / 2**30), "TIMDATA_RETRY_SECONDS": "0.2"}
    first = Process(*words, env=env).ends(1)
    assert f"cannot read {server.url}/train/train-000001.tar" in first.stderr
    down.clear()
    second = Process(*words, env=env).ends()
    assert "Resuming" in second.stderr  # so it had trained before it had every shard
    assert same_weights(run, tmp_path / "local")
    assert len(list(tmp_path.glob("cache/shards/*.tar"))) <= 5
    assert not leaks("hunter2", run, first, second)


def test_batches_mix_all_the_builds_named(toy_build, street_edits):
    data = timdata.open_shards([toy_build, street_edits])
    split = data.split("train")
    loader = Loader(split, lambda r: {"toy": np.array("toy" in r.shard)}, 0, RuntimeConfig())
    batches = loader.batches(len(split) // 4)
    shares = [next(batches)["toy"].mean() for _ in range(4)]
    assert shares == pytest.approx([250 / len(split)] * 4, abs=0.15)
    assert (timdata.open_shards(street_edits).mirrorable, data.mirrorable) == (True, False)


def test_builds_of_two_sizes_train_together(training, toy_build, street_edits, tmp_path):
    process = Process(*training(tmp_path, "--shards", toy_build, steps=2)).ends()
    assert f"on {250 + len(timdata.open_shards(street_edits).split('train'))} " in process.stderr


def test_builds_of_another_label_space_or_task_do_not_mix(toy_build, streets, tmp_path):
    class TrainIds(Toy):
        @property
        def about(self):
            space = LabelSpace(**dict(super().about.label_space) | {"name": "train-id"})
            return super().about.model_copy(update={"label_space": space})

    timdata.run_build(TrainIds({"train": 2}), tmp_path / "ids")
    timdata.build_photos(streets, tmp_path / "photos", size="64x32", workers=1)
    for other, message in [("ids", "cityscapes labels and train-id"), ("photos", "and photos")]:
        with pytest.raises(InputError, match=message):
            timdata.open_shards([toy_build, tmp_path / other])
