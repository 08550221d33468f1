"""What the loop trains: a module that turns a batch into named losses."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

Losses = dict[str, Tensor]
"""Weighted scalars, whose sum is minimised."""
Batch = dict[str, Tensor]


class Objective(nn.Module):
    """`forward(*prepare(batch))` gives the Losses. Only `forward` is compiled.

    A batch also holds `progress`, which runs from 0 to 1 over the stage.
    """

    def prepare(self, batch: Batch) -> tuple[Any, ...]:
        return (batch,)

    def preview(self, batches: Iterable[Batch]) -> None:
        """Before the first step: the batches that training begins with, on the host."""

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        """The parts that learn, each with its share of the learning rate. The rest is frozen."""
        return [(self, 1)]


def held(critic: nn.Module) -> Callable[..., Any]:
    """`critic` with its weights detached, for the generator's side of an adversarial loss.

    Both sides can then share one backward pass and one optimiser step.
    """
    weights = {name: weight.detach() for name, weight in critic.named_parameters()}
    return lambda *inputs: torch.func.functional_call(critic, weights, inputs)
