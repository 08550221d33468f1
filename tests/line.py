"""`python -m tests.line SHARDS OUT STOP_AT`: the training loop around a model with no randomness.

Its weights depend on which samples made up each batch, and on nothing else.
"""

import signal
import sys
from functools import partial

import numpy as np
import torch

from timmodel.ranks import ranks
from timmodel.runs import RunInfo, TrainingData
from timmodel.training.launch import Trainable, data_fingerprint, launch
from timmodel.training.loader import Loader
from timmodel.training.loop import Job, Stage
from timmodel.training.objective import Objective

STAGE_STEPS, BATCH = 10, 7


class Info(RunInfo):
    task: str = "edits"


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


def job(stop_at, data, config, resumed):
    torch.manual_seed(0)
    line, loader = Line(stop_at), Loader(data.split("train"), prepare, 0, config.runtime)
    stages = [Stage(name, line, BATCH, 1, share=0.5) for name in ("first", "second")]
    learnt = TrainingData(
        fingerprint=data_fingerprint(data), label_space=None, size=(1, 1), tokens=0
    )
    return Job(
        "a line", Info(config=config, data=learnt), line.model, stages, loader, lambda: ({}, None)
    )


if __name__ == "__main__":
    shards, out, stop_at = sys.argv[1:]
    preset = {
        "train": {"steps": 2 * STAGE_STEPS, "optimiser": "adam", "rate": 0.1},
        "runtime": {"device": "cpu", "precision": "float32", "validations": 0},
    }
    launch(
        Trainable(Info, {"line": preset}, partial(job, int(stop_at))), shards, out, preset="line"
    )
