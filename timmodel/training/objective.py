"""What the loop trains: a module that turns a batch into named losses."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

Losses = dict[str, Tensor]
"""Losses are named, weighted scalars, whose sum is minimised."""
Batch = dict[str, Tensor]


class Objective(nn.Module):
    """`forward(*prepare(batch))` gives the Losses. Only `forward` is compiled.

    A batch also holds `progress`, which runs from 0 to 1 over the stage.
    """

    def prepare(self, batch: Batch) -> tuple[Any, ...]:
        return (batch,)

    def preview(self, batches: Iterable[Batch]) -> None:
        """See the batches that training begins with, on the host, before the first step."""

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        """List the parts that learn, with their shares of the learning rate. The rest is frozen."""
        return [(self, 1)]


def detached(critic: nn.Module) -> Callable[..., Any]:
    """Return `critic` with its weights detached, for the generator's side of a GAN loss.

    Both sides can then share one backward pass and one optimiser step.
    """
    weights = {name: weight.detach() for name, weight in critic.named_parameters()}
    return lambda *inputs: torch.func.functional_call(critic, weights, inputs)
