"""Replay a function's GPU work as one CUDA graph, with no Python between its kernels."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

R = TypeVar("R")

WARM_UP_CALLS = 2


class Graphed(Generic[R]):
    """Wraps a function of tensors whose shapes never change. Each call does its work once.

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
