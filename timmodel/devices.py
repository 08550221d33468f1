"""Choose the device and its narrowest quick float type, and replay GPU work as a CUDA graph."""

import ctypes
import os
import platform
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from shards.support.errors import InputError

R = TypeVar("R")
WARM_UP_CALLS = 2


def pick_device(name: str | None = None) -> torch.device:
    if name in (None, "auto"):
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
        return probe.device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"this machine has no device {name!r}. Use cpu, cuda or cuda:N.") from None


def pick_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def keep_freed_memory() -> None:
    """Stop glibc from returning each large array to the kernel, only to fault it in again.

    This cannot be undone, so only a command does it, and no library call.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    # A cached cast would be stale when a CUDA graph is replayed.
    enabled = precision != torch.float32
    return torch.autocast(device.type, precision if enabled else None, enabled, cache_enabled=False)


class Graphed(Generic[R]):
    """Replay a function of fixed-shape tensors as a CUDA graph. Each call does its work once.

    The first calls run as usual, so that compilation and tuning are over before the capture.
    A result is valid until the next call.
    """

    def __init__(self, function: Callable[[dict[str, Tensor]], R], device: torch.device) -> None:
        self._function, self._device = function, device
        self._inputs: dict[str, Tensor] = {}
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream(device)
        self._calls = 0

    def __call__(self, inputs: dict[str, Tensor]) -> R:
        for name, value in inputs.items():
            if name not in self._inputs:
                self._inputs[name] = torch.empty_like(value, device=self._device)
            self._inputs[name].copy_(value, non_blocking=True)
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            self._stream.wait_stream(torch.cuda.current_stream(self._device))
            with torch.cuda.stream(self._stream):
                result = self._function(dict(self._inputs))
            self._stream.synchronize()
            return result
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="relaxed"):
                self._result = self._function(dict(self._inputs))
        self._graph.replay()
        return self._result
