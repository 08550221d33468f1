"""The engines that run a build's jobs: processes on this machine, or Ray."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, Literal, get_args

from builders.base import Map
from shards.support.console import tracked
from shards.support.errors import InputError
from shards.support.pools import parallel_map

Engine = Literal["local", "ray"]

MAX_CHUNK = 32


@contextmanager
def started(engine: Engine, address: str | None, workers: int | None) -> Iterator["EngineMap"]:
    """Start an engine and yield its map. An `address` is that of a Ray cluster, so implies Ray."""
    if engine not in get_args(Engine):
        raise InputError(f"the engine is {' or '.join(get_args(Engine))}, not {engine!r}")
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}")
    if engine == "local" and not address:
        yield EngineMap(parallel_map, workers)
        return
    if not find_spec("ray"):
        raise InputError("--engine ray needs Ray. Install it: pip install ray")
    from timdata.build.on_ray import connected, ray_map

    with connected(address, workers):
        yield EngineMap(ray_map, workers)


class EngineMap(Map):
    """This runs an engine's ordered map under a progress bar."""

    def __init__(self, ordered_map: Callable[..., Iterator[Any]], workers: int | None) -> None:
        self._map, self.workers = ordered_map, workers

    def __call__(
        self, function: Callable[[Any], Any], items: Sequence[Any], title: str, chunk: int = 0
    ) -> Iterator[Any]:
        chunk = chunk or min(MAX_CHUNK, 1 + len(items) // 128)
        return tracked(title, self._map(function, items, self.workers, chunk), len(items))
