"""Spectral normalisation (Miyato et al., 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class SpectralConv(nn.Conv2d):
    """A convolution divided by its largest singular value.

    Unlike torch's, `forward` changes no state: `iterate` does, once a step. A critic can then be
    called twice within one compiled step.
    """

    u: Tensor
    v: Tensor

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = True
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=bias)
        self.register_buffer("u", torch.randn(outputs))
        self.register_buffer("v", torch.empty(self.weight[0].numel()))
        self.iterate()

    @torch.no_grad()
    def iterate(self) -> None:
        """One step of the power method."""
        with torch.autocast(self.weight.device.type, enabled=False):
            F.normalize(self.u @ self._matrix(), dim=0, out=self.v)
            F.normalize(self._matrix() @ self.v, dim=0, out=self.u)

    def forward(self, x: Tensor) -> Tensor:
        sigma = ((self._matrix() * self.v).sum(1) * self.u).sum()
        return self._conv_forward(x, self.weight / sigma, self.bias)

    def _matrix(self) -> Tensor:
        """A view, where channels are last in memory."""
        return self.weight.movedim(1, -1).flatten(1)
