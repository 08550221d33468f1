"""`python -m tests.line SHARDS OUT STOP_AT`: the training loop around a model with no randomness.

Its weights depend on which samples made up each batch, and on nothing else.
"""

import signal
import sys
import time

import numpy as np
import torch

from shards.locate import open_shards
from timmodel.config import RuntimeConfig, TrainConfig
from timmodel.ranks import ranks
from timmodel.runs import Run, RunInfo
from timmodel.training.launch import launch
from timmodel.training.loader import Loader
from timmodel.training.loop import Job, Stage
from timmodel.training.objective import Objective

STAGE_STEPS, BATCH = 10, 7


class Info(RunInfo):
    task: str = "line"
    config: dict[str, int] = {}  # noqa: RUF012


class Line(Objective):
    def __init__(self, stop_at):
        super().__init__()
        self.model, self.stop_at = torch.nn.Linear(8, 1), stop_at

    def forward(self, batch):
        if round(STAGE_STEPS * batch["progress"].item()) == self.stop_at and ranks().leads:
            signal.raise_signal(signal.SIGTERM)
        return {"error": (self.model(batch["x"]) - batch["x"][:, :1] ** 2).square().mean()}


def prepare(record):
    return {"x": np.random.default_rng(list(record.key.encode())).normal(size=8).astype("float32")}


if __name__ == "__main__":
    shards, out, stop_at = sys.argv[1:]
    config = TrainConfig(steps=2 * STAGE_STEPS, optimiser="adam", rate=0.1)
    runtime = RuntimeConfig(device="cpu", precision="float32", validations=0)
    torch.manual_seed(0)
    line, loader = (
        Line(int(stop_at)),
        Loader(open_shards(shards).split("train"), prepare, 0, runtime),
    )
    stages = [Stage(name, line, BATCH, 1, share=0.5) for name in ("first", "second")]
    job = Job("a line", line.model, stages, loader, lambda step: {})
    launch(Run(out), Info(), job, config, runtime, overwrite=False, started=time.monotonic())
