"""The processes that `torchrun` starts. Without it there is one, and nothing here does anything."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from shards.support.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")
R = TypeVar("R")
_latest: list[Any] = []
"""The latest exchange is kept, because gloo's thread aborts if it frees one while Python exits."""


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    on_this_machine: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader, rank 0, writes files and prints."""
        return self.rank == 0

    def wait(self) -> None:
        self.highest(0)

    def highest(self, *values: float) -> list[float]:
        """Return each value's maximum over the ranks. It goes by the host, so no GPU waits."""
        if self.count == 1:
            return list(values)
        with _exchange() as torch:
            agreed = torch.tensor(values, dtype=torch.float64)
            maximum = torch.distributed.ReduceOp.MAX
            _latest[:] = [torch.distributed.all_reduce(agreed, maximum, async_op=True)]
            _latest[0].wait()
        return agreed.tolist()

    def add_up(self, tensors: "list[Tensor]") -> None:
        """Replace each tensor by its sum over the ranks, in one exchange."""
        if self.count == 1:
            return
        with _exchange() as torch:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            torch.distributed.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor))

    def gathered(self, value: T) -> list[T]:
        """Return every rank's `value`, in rank order."""
        values = [value] * self.count
        if self.count > 1:
            with _exchange() as torch:
                torch.distributed.all_gather_object(values, value)
        return values

    def share_out(
        self, function: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]
    ) -> list[R]:
        """Return `function(items)` on every rank, though only one rank works on each item."""
        own = items[self.rank :: self.count]
        parts = self.gathered(function(own) if own else [])
        return [parts[n % self.count][n // self.count] for n in range(len(items))]


@contextmanager
def _exchange() -> Iterator[Any]:
    """Torch is imported late, since scoring a folder of predictions needs none."""
    import torch

    try:
        yield torch
    except RuntimeError as error:
        if "gloo" not in str(error) and not isinstance(error, torch.distributed.DistError):
            raise
        raise InputError("another rank has stopped. Its own message says why.") from None


@cache
def ranks() -> Ranks:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        return Ranks()
    import torch
    import torch.distributed as dist

    if not dist.is_initialized():
        dist.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
        atexit.register(dist.destroy_process_group)
    return Ranks(dist.get_rank(), dist.get_world_size(), int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
