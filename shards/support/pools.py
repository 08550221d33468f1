"""An ordered map over worker processes, in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

import cv2

from shards.support.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_function: Callable[[Any], Any]


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map(
    function: Callable[[T], R], items: Iterable[T], workers: int | None = None, chunk: int = 1
) -> Iterator[R]:
    """Map in order on `workers` processes (every core by default), `chunk` items to a task.

    `function` reaches each worker once, so it may carry large state.
    """
    workers = core_count() if workers is None else workers
    if workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}")
    remaining = iter(items)
    chunks = iter(lambda: list(islice(remaining, chunk)), [])
    first = list(islice(chunks, workers))
    if len(first) < 2:
        yield from map(function, chain(*first, remaining))
        return

    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # its thread pool does not survive a fork
    pool = ProcessPoolExecutor(len(first), initializer=_start, initargs=(function,))
    pending: deque[Future[list[R]]] = deque()
    try:
        for task in chain(first, chunks):
            pending.append(pool.submit(_apply, task))
            if len(pending) >= 3 * workers:
                yield from _oldest(pending)
        while pending:
            yield from _oldest(pending)
    except BrokenExecutor:
        raise _lost_worker(pool) from None
    finally:
        if pending:  # abandoned: do not wait for tasks whose results nobody wants
            for process in pool._processes.values():
                process.kill()
            pool._result_queue._writer.close()  # type: ignore[attr-defined]
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(threads)


def _lost_worker(pool: ProcessPoolExecutor) -> InputError:
    """Explain the loss of a worker. One that the system killed has a signal for its exit code."""
    for process in (processes := list(pool._processes.values())):
        process.join(1)
    if multiprocessing.get_start_method() != "fork" and any(p.exitcode == 1 for p in processes):
        return InputError(
            "the workers could not start, because each of them runs your script again. Put its "
            'work under `if __name__ == "__main__":`, or pass workers=1.'
        )
    return InputError(
        "a worker was killed, perhaps for lack of memory. Run again with fewer workers."
    )


def _oldest(pending: deque[Future[list[R]]]) -> list[R]:
    """Wait for the oldest task. It stays pending until done, so Ctrl-C does not wait for it."""
    results = pending[0].result()
    pending.popleft()
    return results


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    cv2.setNumThreads(0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _apply(items: list[Any]) -> list[Any]:
    return [_function(item) for item in items]
