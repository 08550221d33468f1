"""Optimisers whose steps can be captured: their learning rates are tensors on the device."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from timmodel.config import TrainConfig

MOMENTUM = 0.95
MIN_MATRIX_SIDE = 32
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Muon is orthogonalised momentum (Jordan et al., 2024), scaled to the size of an Adam step.

    `torch.optim.Muon` takes no convolutions and treats matrices one at a time. Here a group holds
    weights of one shape, which are orthogonalised as a batch.
    """

    def __init__(self, groups: list[dict[str, Any]], decay: float, precision: torch.dtype) -> None:
        super().__init__(groups, {})
        self._decay, self._precision = decay, precision

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if not weights:
                continue
            # Channels are last in memory, so these are views.
            matrices = [weight.movedim(1, -1).view(len(weight), -1) for weight in weights]
            grads = torch.stack([weight.grad.movedim(1, -1).flatten(1) for weight in weights])
            grads = grads.nan_to_num_(0, 0, 0)  # float16 overflows now and then, by design
            state = self.state[weights[0]]
            if not state:
                state["momenta"] = torch.zeros_like(grads)
            momenta = state["momenta"].lerp_(grads, 1 - MOMENTUM)
            updates = _orthogonalised(grads.lerp_(momenta, MOMENTUM), self._precision)
            scale = 0.2 * max(updates.shape[1:]) ** 0.5
            updates = updates * scale + self._decay * torch.stack(matrices)
            torch._foreach_sub_(matrices, (updates * group["lr"]).unbind())


def _orthogonalised(matrices: Tensor, precision: torch.dtype) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT, precision).mT
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(precision)
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def make_optimisers(
    parts: Iterable[tuple[nn.Module, float]], config: TrainConfig, precision: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Make AdamW, and Muon if asked. The step sets each group's `lr` as a share of its `peak`."""
    matrices: dict[tuple[float, torch.Size], list[Tensor]] = defaultdict(list)
    others: dict[tuple[float, float], list[Tensor]] = defaultdict(list)
    for part, share in parts:
        for name, weight in part.named_parameters() if share else ():
            is_matrix = weight.ndim > 1 and min(len(weight), weight[0].numel()) >= MIN_MATRIX_SIDE
            if config.optimiser == "muon" and share == 1 and is_matrix and "head." not in name:
                matrices[share, weight.shape].append(weight)
            else:
                others[share, config.weight_decay * is_matrix].append(weight)

    def group(weights: list[Tensor], share: float) -> dict[str, Any]:
        return {"params": weights, "peak": share * config.rate, "lr": weights[0].new_zeros(())}

    groups = [group(ws, share) | {"weight_decay": decay} for (share, decay), ws in others.items()]
    on_gpu = next(iter(others.values()))[0].is_cuda
    adam = torch.optim.AdamW(groups, betas=config.betas, fused=True, capturable=on_gpu)
    if not matrices:
        return [adam]
    groups = [group(weights, share) for (share, _), weights in matrices.items()]
    return [adam, Muon(groups, config.weight_decay, precision)]
