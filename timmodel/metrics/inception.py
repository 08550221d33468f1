"""Inception v3 (Szegedy et al., 2016), with the parameter names of the published weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Pool = Callable[[Tensor], Tensor]
Kernel = int | tuple[int, int]
Layer = tuple[str, int, Kernel]
"""A layer is a convolution's name after its branch's, its output channels and its kernel."""
Branches = dict[str, list[Layer]]

FEATURES = 2048
CLASSES_2015 = 1008

halve: Pool = partial(F.max_pool2d, kernel_size=3, stride=2)


class Convolution(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, kernel: Kernel, stride: int = 1, padded: bool = True
    ) -> None:
        super().__init__()
        padding = "same" if padded and stride == 1 else "valid"
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
        self.bn = nn.BatchNorm2d(outputs, eps=1e-3)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.bn(self.conv(x)))


class Mixed(nn.Module):
    """A block runs chains of convolutions beside a pooled branch of `pooled` channels.

    With no `pooled` it halves the map. Layers named `a` and `b` are a fork at a chain's end.
    """

    def __init__(
        self, inputs: int, branches: Branches, pool: Pool = halve, pooled: int = 0
    ) -> None:
        super().__init__()
        self.pool = pool
        self.chains = [[f"branch{b}{end}" for end, *_ in layers] for b, layers in branches.items()]
        for chain, layers in zip(self.chains, branches.values(), strict=True):
            width = inputs
            for name, (_, outputs, kernel) in zip(chain, layers, strict=True):
                stride = 2 if not pooled and name == chain[-1] else 1
                self.add_module(name, Convolution(width, outputs, kernel, stride))
                width = width if name.endswith("a") else outputs
        self.branch_pool = Convolution(inputs, pooled, 1) if pooled else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        ends = []
        for chain in self.chains:
            y = x
            for name in chain:
                if name.endswith("a"):
                    ends.append(self.get_submodule(name)(y))
                else:
                    y = self.get_submodule(name)(y)
            ends.append(y)
        return torch.cat([*ends, self.branch_pool(self.pool(x))], 1)


def _chain(*layers: tuple[int, Kernel]) -> list[Layer]:
    numbered = len(layers) > 1
    return [(f"_{n}" * numbered, *layer) for n, layer in enumerate(layers, 1)]


WIDE, TALL = (1, 7), (7, 1)
FIVES = {
    "1x1": _chain((64, 1)),
    "5x5": _chain((48, 1), (64, 5)),
    "3x3dbl": _chain((64, 1), (96, 3), (96, 3)),
}
FIRST_REDUCTION = {"3x3": _chain((384, 3)), "3x3dbl": FIVES["3x3dbl"]}
SECOND_REDUCTION = {
    "3x3": _chain((192, 1), (320, 3)),
    "7x7x3": _chain((192, 1), (192, WIDE), (192, TALL), (192, 3)),
}
FORKS: Branches = {
    "1x1": _chain((320, 1)),
    "3x3": [("_1", 384, 1), ("_2a", 384, (1, 3)), ("_2b", 384, (3, 1))],
    "3x3dbl": [("_1", 448, 1), ("_2", 384, 3), ("_3a", 384, (1, 3)), ("_3b", 384, (3, 1))],
}


def _sevens(width: int) -> Branches:
    return {
        "1x1": _chain((192, 1)),
        "7x7": _chain((width, 1), (width, WIDE), (192, TALL)),
        "7x7dbl": _chain((width, 1), (width, TALL), (width, WIDE), (width, TALL), (192, WIDE)),
    }


class Inception(nn.Module):
    """Map (B, 3, 299, 299) pictures in -1..1 to (B, 2048) features and (B, classes) logits.

    The 2015 graph, known by its 1,008 classes, leaves padding out of its averages and has a
    maximum in its last block. Its Inception Score takes logits without their bias.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.of_2015 = classes == CLASSES_2015
        window: dict[str, Any] = {"kernel_size": 3, "stride": 1, "padding": 1}
        mean = partial(F.avg_pool2d, **window, count_include_pad=not self.of_2015)
        last = partial(F.max_pool2d, **window) if self.of_2015 else mean
        layers = {
            "Conv2d_1a_3x3": Convolution(3, 32, 3, stride=2),
            "Conv2d_2a_3x3": Convolution(32, 32, 3, padded=False),
            "Conv2d_2b_3x3": Convolution(32, 64, 3),
            "pool_1": nn.MaxPool2d(3, 2),
            "Conv2d_3b_1x1": Convolution(64, 80, 1),
            "Conv2d_4a_3x3": Convolution(80, 192, 3, padded=False),
            "pool_2": nn.MaxPool2d(3, 2),
            "Mixed_5b": Mixed(192, FIVES, mean, 32),
            "Mixed_5c": Mixed(256, FIVES, mean, 64),
            "Mixed_5d": Mixed(288, FIVES, mean, 64),
            "Mixed_6a": Mixed(288, FIRST_REDUCTION),
            "Mixed_6b": Mixed(768, _sevens(128), mean, 192),
            "Mixed_6c": Mixed(768, _sevens(160), mean, 192),
            "Mixed_6d": Mixed(768, _sevens(160), mean, 192),
            "Mixed_6e": Mixed(768, _sevens(192), mean, 192),
            "Mixed_7a": Mixed(768, SECOND_REDUCTION),
            "Mixed_7b": Mixed(1280, FORKS, mean, 192),
            "Mixed_7c": Mixed(FEATURES, FORKS, last, 192),
        }
        for name, layer in layers.items():
            self.add_module(name, layer)
        self.fc = nn.Linear(FEATURES, classes)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        *layers, _ = self.children()
        for layer in layers:
            x = layer(x)
        features = x.mean((2, 3))
        return features, F.linear(features, self.fc.weight, None if self.of_2015 else self.fc.bias)
