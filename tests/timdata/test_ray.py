import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest
import typer

import timdata
from tests.servers import free_port, wait_for
from tests.toy import Toy, contents
from timdata import InputError, run_build
from timdata.cli import build as sources

ray = pytest.importorskip("ray")
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module", autouse=True)
def private(object_store):
    """Ray's sockets need a short path, so its folder is not under pytest's.

    The store starts first: `kept_private` restores the environment, and would drop its settings.
    """
    from timdata.build.on_ray import kept_private

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", "made-up-token-for-tests")
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        with kept_private():
            yield


@pytest.fixture(scope="module")
def cluster(private):
    command, pipe = [sys.executable, "-m", "tests.cluster"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as nodes:
        nodes.address = nodes.stdout.readline().strip()
        assert nodes.address.startswith("127.0.0.1:")
        yield nodes


@pytest.fixture(scope="module")
def joined(cluster):
    """A build uses a Ray that its caller has joined."""
    ray.init(cluster.address, log_to_driver=False)
    yield
    ray.shutdown()


def test_every_source_takes_an_engine_and_an_address():
    for name, command in typer.main.get_command(sources.app).commands.items():
        assert {"engine", "address"} <= {option.name for option in command.params}
        function = getattr(timdata, f"build_{name}")
        with patch("timdata.build.sources._build") as build:
            function(
                "root",
                engine="ray",
                address="a:1",
                **{"coco": "coco"} if name == "narratives" else {},
            )
        assert build.call_args.kwargs == {"engine": "ray", "address": "a:1"}


def test_a_private_ray_builds_the_local_bytes(streets, command, tmp_path):
    words = "timdata", "build", "cityscapes", streets, "--size", "128x64", "--workers", 1
    command(*words, "--out", "ray", "--engine", "ray", cwd=tmp_path)
    timdata.build_cityscapes(streets, tmp_path / "local", size="128x64", workers=1)
    assert contents(tmp_path / "ray") == contents(tmp_path / "local")


def test_a_wrong_address_or_engine_is_refused(tmp_path):
    for address in (f"127.0.0.1:{free_port()}", "127.0.0.1:port"):
        with pytest.raises(InputError, match="cannot join a Ray cluster"):
            run_build(Toy(), tmp_path, address=address)
    with pytest.raises(InputError, match="local or ray"):
        run_build(Toy(), tmp_path, engine="spark")


def test_two_nodes_build_to_a_bucket_though_a_worker_is_killed(
    cluster, toy_build, object_store, bucket, tmp_path
):
    def twist(split, unit):
        (tmp_path / f"node-{ray.get_runtime_context().get_node_id()}").touch()
        wait_for(lambda: len(list(tmp_path.glob("node-*"))) == 2)
        if unit == 150 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    run_build(Toy(twist=twist), bucket, engine="ray", address=cluster.address)
    object_store.get(f"{bucket}/", f"{tmp_path}/copy/", recursive=True)
    assert (tmp_path / "killed").exists()
    assert contents(tmp_path / "copy") == contents(toy_build)


def test_a_workers_message_comes_through(joined, tmp_path):
    def twist(split, unit):
        raise InputError("frame.png is cut short")

    with pytest.raises(InputError, match=r"^frame\.png is cut short$"):
        run_build(Toy({"train": 3}, twist=twist), tmp_path, engine="ray")


def test_a_folder_that_a_worker_cannot_see_is_refused(tmp_path):
    def unmount(split, unit):
        (tmp_path / ".build" / "started.json").unlink(missing_ok=True)

    with pytest.raises(InputError, match="a folder that all nodes share"):
        run_build(Toy(twist=unmount), tmp_path, workers=1)


def test_a_node_that_dies_loses_nothing(cluster, joined, toy_build, tmp_path):
    head = next(n["NodeID"] for n in ray.nodes() if "node:__internal_head__" in n["Resources"])

    def twist(split, unit):
        if ray.get_runtime_context().get_node_id() != head:
            (tmp_path / "stalled").touch()
            time.sleep(600)
        wait_for((tmp_path / "stalled").exists)

    with ThreadPoolExecutor() as pool:
        build = pool.submit(partial(run_build, Toy(twist=twist), tmp_path / "out", engine="ray"))
        wait_for(lambda: (tmp_path / "stalled").exists() or build.done())
        print(file=cluster.stdin)
        build.result(120)
    assert (tmp_path / "stalled").exists()
    assert contents(tmp_path / "out") == contents(toy_build)
