"""The ordered map on Ray, which repeats a task whose worker or node has died."""

import logging
import os
import pickle
import socket
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import cv2
import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from shards.support.errors import InputError
from shards.support.pools import core_count

RETRIES = 3
CONNECT_SECONDS = 10
WIND_DOWN_SECONDS = 30
RESULTS_AHEAD = 8
"""For each core, this many results may wait behind a slow task."""


@contextmanager
def kept_private() -> Iterator[None]:
    """Ray nodes that start meanwhile use loopback alone, and ask nothing of any other host.

    Even with dashboard and usage reports off, Ray's API server queries the clouds' metadata
    addresses. No option stops that, and a build has no use for that server.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        patch.dict(os.environ, settings),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[None]:
    """Connect to the caller's own Ray, the cluster at `address` or `$RAY_ADDRESS`, or a new one."""
    if ray.is_initialized():
        yield
        return
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address := address or os.environ.get("RAY_ADDRESS"):
            _join(address, quiet)
        else:
            cores = workers or core_count()
            with kept_private():
                ray.init("local", num_cpus=cores, include_dashboard=False, **quiet)
        yield
    finally:
        ray.shutdown()


def _join(address: str, options: dict[str, Any]) -> None:
    try:
        head = urlsplit(f"//{address.removeprefix('ray://')}")
        if address != "auto":  # Ray itself would try a wrong address for many minutes
            socket.create_connection((head.hostname, head.port or 0), CONNECT_SECONDS).close()
        ray.init(address, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"cannot join a Ray cluster at {address}: {error}. "
            "Give the HOST:PORT that `ray start --head` printed."
        ) from None


def ray_map(
    function: Callable[[Any], Any], items: Sequence[Any], workers: int | None, chunk: int
) -> Iterator[Any]:
    """Map in order, with at most `workers` tasks at once. `function` reaches each worker once."""
    # As bytes, or arrays would arrive read-only. In a list, or Ray would fetch it for every task.
    shared = [ray.put(cloudpickle.dumps(function))]
    apply = ray.remote(max_retries=RETRIES, scheduling_strategy="SPREAD")(_apply)
    pending: deque[Any] = deque()
    running: list[Any] = []
    # Tasks that queue beyond the cores are what makes an autoscaling cluster grow.
    at_once = workers or 2 * _cores()
    try:
        for first in range(0, len(items), chunk):
            task = cloudpickle.dumps(items[first : first + chunk])
            pending.append(apply.remote(shared, str(Path.cwd()), task))
            running.append(pending[-1])
            if len(running) >= at_once:
                running, at_once = ray.wait(running)[1], workers or 2 * _cores()
            while pending and (pending[0] not in running or len(pending) > RESULTS_AHEAD * at_once):
                yield from _result(pending.popleft())
        while pending:
            yield from _result(pending.popleft())
    except (InputError, OSError):
        # Nothing should go on writing, and cancelling a task just as it ends can crash Ray.
        ray.wait(running, num_returns=len(running), timeout=WIND_DOWN_SECONDS)
        raise


def _cores() -> int:
    return max(1, int(ray.cluster_resources().get("CPU", 1)))


def _result(task: Any) -> list[Any]:
    try:
        return pickle.loads(ray.get(task))
    except RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None
        if isinstance(error.cause, ImportError):
            raise InputError(f"a Ray node lacks a package ({error.cause}). Install it.") from None
        raise
    except RayError as error:
        raise InputError(
            f"Ray lost a task for good ({type(error).__name__}), perhaps for lack of memory. "
            "Run again with fewer workers; finished shards are kept."
        ) from None


def _apply(shared: list[Any], directory: str, task: bytes) -> bytes:
    with suppress(OSError):
        os.chdir(directory)  # so that relative paths mean what they do to the command
    return cloudpickle.dumps(list(map(_loaded(shared[0]), pickle.loads(task))))


@lru_cache(1)
def _loaded(function: Any) -> Callable[[Any], Any]:
    cv2.setNumThreads(0)
    return pickle.loads(ray.get(function))
