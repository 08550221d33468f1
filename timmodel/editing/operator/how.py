"""How to edit: the text-adaptive network of equations 6 to 11."""

from collections.abc import Callable
from typing import Literal, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.layers import conv3, mlp, per_channel, standardise

TEMPERATURE = 1.0

Convolve = Callable[[Tensor], Tensor]


class AdaptiveBlock(nn.Module):
    """This residual block has two convolutions, each under a text-adaptive instance norm."""

    def __init__(self, channels: int, text_width: int) -> None:
        super().__init__()
        self.first, self.second = conv3(channels, channels), conv3(channels, channels)
        self.style = mlp(text_width, text_width, text_width, 4 * channels)

    def forward(self, x: Tensor, text: Tensor) -> Tensor:
        return _residual(x, self.first, self.second, self.style(text))


def _residual(x: Tensor, first: Convolve, second: Convolve, style: Tensor) -> Tensor:
    gamma1, beta1, gamma2, beta2 = per_channel(style).chunk(4, 1)
    hidden = F.relu((1 + gamma1) * standardise(first(x)) + beta1)
    return x + (1 + gamma2) * standardise(second(hidden)) + beta2


class RoutingLayer(nn.ModuleList):
    """A layer sums its blocks' outputs, weighted by a (B, blocks) alpha, as in equation 10."""

    def blended(self, x: Tensor, text: Tensor, alpha: Tensor) -> Tensor:
        outputs = [
            a[:, None, None, None] * block(x, text) for a, block in zip(alpha.T, self, strict=True)
        ]
        return sum(outputs[1:], outputs[0])

    def chosen(self, x: Tensor, text: Tensor, alpha: Tensor) -> Tensor:
        """Compute `blended` for a one-hot alpha, at the cost of one block.

        Alpha picks each sample's weights, not its output. Shapes thus stay fixed, as a CUDA graph
        needs, and the gradient still reaches every choice.
        """
        blocks = cast(list[AdaptiveBlock], list(self))
        style = (alpha.T[..., None] * torch.stack([block.style(text) for block in blocks])).sum(0)
        first = _picked(alpha, [block.first for block in blocks])
        second = _picked(alpha, [block.second for block in blocks])
        return _residual(x, first, second, style)


def _picked(alpha: Tensor, choices: list[nn.Conv2d]) -> Convolve:
    """Return a convolution with each sample's own kernel. The next norm would cancel a bias."""
    kernels = alpha @ torch.stack([choice.weight.movedim(1, -1).flatten() for choice in choices])

    def convolve(x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        padded = F.pad(x.movedim(1, -1).to(kernels.dtype), (0, 0, 1, 1, 1, 1))
        shifts = [padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)]
        patches = torch.cat(shifts, -1).flatten(1, 2)
        output = patches @ kernels.view(batch, channels, -1).mT
        return output.view(batch, height, width, channels).movedim(-1, 1)

    return convolve


class How(nn.Module):
    """`sharing` has one block a layer, `routing` chooses one of several, `softmax` blends them."""

    def __init__(
        self,
        strategy: Literal["routing", "sharing", "softmax"],
        channels: int,
        text_width: int,
        layers: int,
        blocks: int,
    ) -> None:
        super().__init__()
        self.strategy = strategy
        blocks = 1 if strategy == "sharing" else blocks
        self.layers = nn.ModuleList(
            RoutingLayer(AdaptiveBlock(channels, text_width) for _ in range(blocks))
            for _ in range(layers)
        )
        if strategy != "sharing":
            self.gates = mlp(text_width, text_width, text_width, layers * blocks)

    def forward(self, x: Tensor, text: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the edited features, and each block's probability as (B, layers, blocks)."""
        layers = cast(list[RoutingLayer], list(self.layers))
        if self.strategy == "sharing":
            for (block,) in layers:
                x = block(x, text)
            return x, None
        logits = self.gates(text).float().unflatten(1, (len(layers), -1))
        routes = logits.softmax(-1)
        alphas = routes if self.strategy == "softmax" else self._choose(logits)
        run = RoutingLayer.blended if self.strategy == "softmax" else RoutingLayer.chosen
        for layer, alpha in zip(layers, alphas.to(text.dtype).unbind(1), strict=True):
            x = run(layer, x, text, alpha)
        return x, routes

    def _choose(self, logits: Tensor) -> Tensor:
        """Choose blocks by equation 8: a Gumbel sample in training, and the likeliest after it."""
        if self.training:
            return F.gumbel_softmax(logits, TEMPERATURE, hard=True)
        return torch.zeros_like(logits).scatter(-1, logits.argmax(-1, keepdim=True), 1)


def route_imbalance(routes: Tensor) -> Tensor:
    """Return the diversity loss, which is zero when a batch uses every block equally."""
    return (routes.mean(0) * routes.shape[-1] - 1).square().mean()
