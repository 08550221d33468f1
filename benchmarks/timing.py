"""The benchmarks' clocks: for a block of code, a repeated call, a training step and a process."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from tempfile import TemporaryFile

WARM_UP_STEPS = 5


@dataclass
class Elapsed:
    seconds: float = 0
    cpu_seconds: float = 0


@dataclass
class Usage(Elapsed):
    peak_mib: float = 0
    """The largest process's peak. It is an upper bound: Linux starts it at the caller's size."""


@contextmanager
def stopwatch() -> Iterator[Elapsed]:
    """Time the block. The result is filled in when the block ends."""
    elapsed, wall, cpu = Elapsed(), time.perf_counter(), time.process_time()
    yield elapsed
    elapsed.seconds, elapsed.cpu_seconds = time.perf_counter() - wall, time.process_time() - cpu


def median_seconds(call: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        with stopwatch() as elapsed:
            call()
        times.append(elapsed.seconds)
    return median(times)


def step_seconds(
    step: Callable[[], object], wait: Callable[[], object], *, steps: int = 1, seconds: float = 0
) -> float:
    """Return the mean time of a step, over at least `steps` and `seconds`.

    `wait` blocks until the device has finished. It is called once, so steps may overlap on a GPU.
    """
    count, started = 0, time.perf_counter()
    while count < steps or time.perf_counter() - started < seconds:
        step()
        count += 1
    wait()
    return (time.perf_counter() - started) / count


def warm_up(step: Callable[[], object], wait: Callable[[], object]) -> float:
    """Take the steps that compile and tune, and return their total time in seconds."""
    return WARM_UP_STEPS * step_seconds(step, wait, steps=WARM_UP_STEPS)


def run_python(*arguments: object, env: Mapping[str, str] | None = None) -> Usage:
    """Run `python ARGUMENTS` with `env` added, and measure it together with its workers.

    Its output is shown only if it fails, which ends the benchmark.
    """
    command = [sys.executable, *map(str, arguments)]
    environment = {**os.environ, **(env or {})}
    with TemporaryFile("w+", errors="replace") as output:
        with stopwatch() as elapsed:
            child = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
            _, child.returncode, used = os.wait4(child.pid, 0)
        if child.returncode:
            output.seek(0)
            sys.exit(f"{output.read()}{' '.join(command)} failed")
    return Usage(elapsed.seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def print_usage(title: str, *arguments: object, env: Mapping[str, str] | None = None) -> None:
    """Run `python ARGUMENTS`, and print its times and memory as one row."""
    used = run_python(*arguments, env=env)
    times = f"{used.seconds:6.1f} s {used.cpu_seconds:6.1f} s of CPU"
    print(f"{title:<48}{times} {used.peak_mib:5.0f} MiB", flush=True)
