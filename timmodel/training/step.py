"""One optimiser step. Precision, compilation and CUDA graphs are applied here, from outside."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from timmodel.config import RuntimeConfig, TrainConfig
from timmodel.devices import Graphed, autocast, pick_device, pick_precision
from timmodel.ranks import ranks
from timmodel.training.loader import Arrays
from timmodel.training.objective import Batch, Losses, Objective
from timmodel.training.optimisers import make_optimisers

WARM_UP, COOL_DOWN = 0.02, 0.7
"""An annealed stage's learning rate rises over the first share, and falls to 0 over the second."""
STEPS_AHEAD = 3
"""The host may run this many steps ahead of a GPU."""
MIN_COMPILED_STEPS, MIN_COMPILED_MINUTES = 5000, 4
COMPILER: dict[str, Any] = {
    # One convolution that narrows would otherwise take the whole graph off channels-last.
    "force_layout_optimization": True,
    # In torch 2.11 this analysis crashes on the painters' backward pass.
    "triton.coalesce_tiling_analysis": False,
    "online_softmax": False,
}


def _repays_compiling(config: TrainConfig) -> bool:
    """A cold compile takes a minute or two, in which a short run would rather take slower steps."""
    if config.steps:
        return config.steps >= MIN_COMPILED_STEPS
    return not config.minutes or config.minutes >= MIN_COMPILED_MINUTES


def as_tensors(arrays: Arrays) -> Batch:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


class Step:
    def __init__(
        self,
        objective: Objective,
        batch: int,
        config: TrainConfig,
        runtime: RuntimeConfig,
        tokens: int,
    ) -> None:
        """`batch` counts the samples of all ranks, and `tokens` is its usual text length."""
        self._tokens = tokens
        self._share = len(range(ranks().rank, batch, ranks().count)) / batch
        self.device = device = pick_device(runtime.device)
        self.objective = objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._config, self._precision = config, pick_precision(device, runtime.precision)
        objective.requires_grad_(False)
        for part, share in objective.trained():
            part.requires_grad_(share > 0)
        objective.train()
        self.optimisers = make_optimisers(objective.trained(), config, self._precision)
        self.scaler = torch.GradScaler(device.type, enabled=self._precision == torch.float16)
        on_gpu = device.type == "cuda"
        self._losses: Callable[..., Losses] = objective
        if runtime.compile or (runtime.compile is None and on_gpu and _repays_compiling(config)):
            self._losses = torch.compile(objective, dynamic=False, options=COMPILER)
        self._run: Callable[[Batch], None] = self._learn
        self._finished: deque[torch.cuda.Event] = deque()
        self._generator = torch.default_generator
        if on_gpu:
            torch.cuda.set_device(device)
            torch.backends.cudnn.benchmark = True
            self._generator = torch.cuda.default_generators[device.index]
            if runtime.cuda_graph:
                self._run = Graphed(self._learn, device)
        self._names: list[str] = []
        self._count = 0

    def __call__(self, arrays: Arrays, progress: float, number: int) -> None:
        """Learn from one batch. Randomness comes from the step's number, so a resume repeats it."""
        self._generator.manual_seed(hash((self._config.seed, number, ranks().rank)) % 2**63)
        batch = as_tensors(arrays)
        batch["progress"] = torch.tensor(progress, dtype=torch.float32)
        self._count += 1
        run = self._run
        if "tokens" in batch and batch["tokens"].shape[-1] > self._tokens:
            run = partial(self._learn, eager=True)  # a rare shape is not worth compiling
        if self.device.type != "cuda":
            run(batch)
            return
        run({name: value.pin_memory() for name, value in batch.items()})
        finished = torch.cuda.Event(blocking=True)  # sleep on it, and leave the core to the loader
        self._finished.append(torch.cuda.current_stream().record_event(finished))
        if len(self._finished) > STEPS_AHEAD:
            self._finished.popleft().synchronize()

    def mean_losses(self) -> dict[str, float]:
        """Return the mean losses since the last call. This waits for the device."""
        ranks().add_up([self._totals])
        means = dict(zip(self._names, (self._totals / self._count).tolist(), strict=True))
        self._totals.zero_()
        self._count = 0
        return means

    def _learn(self, batch: Batch, eager: bool = False) -> None:
        batch = {name: value.to(self.device, non_blocking=True) for name, value in batch.items()}
        with autocast(self.device, self._precision):
            losses = (self.objective if eager else self._losses)(*self.objective.prepare(batch))
        self.objective.zero_grad()
        shares = torch.stack([loss.float() for loss in losses.values()]) * self._share
        self.scaler.scale(shares.sum()).backward()
        ranks().add_up([p.grad for p in self.objective.parameters() if p.grad is not None])
        rate = self._rate(batch["progress"])
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                torch.mul(rate, group["peak"], out=group["lr"])
        adam, *others = self.optimisers
        self.scaler.step(adam)
        for optimiser in others:
            optimiser.step()  # Muon's update does not depend on the gradient's scale
        self.scaler.update()
        if not self._names:
            self._names, self._totals = list(losses), torch.zeros_like(shares)
        self._totals += shares.detach()

    def _rate(self, progress: Tensor) -> Tensor:
        if self._config.schedule == "constant":
            return torch.ones_like(progress)
        return torch.minimum(0.05 + progress / WARM_UP, (1 - progress) / COOL_DOWN).clamp(0, 1)
