"""The time of a training step, loader included, beside the same step in plain eager float32."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count, repeat
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import step_seconds, warm_up
from shards.locate import open_shards
from timmodel.devices import pick_device
from timmodel.editing.config import EditConfig, preset_config
from timmodel.editing.training import editing_job
from timmodel.training.loader import Arrays
from timmodel.training.step import Step

PLAIN = {"runtime.precision": "float32", "runtime.compile": False, "runtime.cuda_graph": False}


class Rig:
    """The last stage of a preset, ready to be stepped."""

    def __init__(self, shards: str, config: EditConfig) -> None:
        setup = editing_job(open_shards(shards), config)
        self.data, self.loader, self.stage = setup.info.data, setup.loader, setup.stages[-1]
        self.step = Step(
            self.stage.objective, self.stage.batch, config.train, config.runtime, self.data.tokens
        )
        self.batch = next(self.loader.batches(self.stage.batch))

    def stepping(self, batches: Iterator[Arrays]) -> Callable[[], None]:
        numbers = count()
        return lambda: self.step(next(batches), 0.5, next(numbers))

    def milliseconds(self, batches: Iterator[Arrays], seconds: float) -> float:
        step, wait = self.stepping(batches), self.step.mean_losses
        warm_up(step, wait)
        return 1000 * step_seconds(step, wait, seconds=seconds)

    def teraflop(self) -> float:
        with FlopCounterMode(display=False) as counter:
            self.step(self.batch, 0.5, 0)
        return counter.get_total_flops() / 1e12


def peak_teraflops(device: torch.device) -> float:
    """Measure the device's speed on a large bfloat16 matrix product."""
    side = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(side, side, device=device, dtype=torch.bfloat16)
    product = torch.empty_like(matrix)
    step, wait = partial(torch.matmul, matrix, matrix, out=product), product[0, 0].item
    warm_up(step, wait)
    return 2 * side**3 / step_seconds(step, wait, steps=10) / 1e12


def measure_step(
    shards: str, preset: str, settings: Mapping[str, Any], seconds: float = 3
) -> dict[str, Any]:
    config, device = preset_config(preset, settings), pick_device()
    tuned = Rig(shards, config)
    start_up = warm_up(tuned.stepping(repeat(tuned.batch)), tuned.step.mean_losses)
    memory = torch.cuda.max_memory_reserved() / 2**30 if device.type == "cuda" else None
    return {"start_up_s": start_up, "gpu_gib": memory, **compare(tuned, shards, config, seconds)}


def compare(tuned: Rig, shards: str, config: EditConfig, seconds: float) -> dict[str, Any]:
    loading = tuned.milliseconds(tuned.loader.batches(tuned.stage.batch), seconds)
    in_memory = tuned.milliseconds(repeat(tuned.batch), seconds)
    plain = Rig(shards, config.updated(PLAIN))
    baseline = plain.milliseconds(plain.loader.batches(plain.stage.batch), seconds)
    return {
        "size": "{}x{}".format(*tuned.data.size),
        "batch": tuned.stage.batch,
        "step_ms": loading,
        "eager_float32_ms": baseline,
        "waiting_for_data": max(0, 1 - in_memory / loading),
        "share_of_peak": plain.teraflop() / (loading / 1000) / peak_teraflops(tuned.step.device),
    }
