"""Train and score one variant on one dataset, in a process of its own.

Compiled kernels and CUDA graphs last as long as their process, so no two trainings share one.
"""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import timmodel
from shards.locate import open_shards
from shards.support.console import log
from shards.support.errors import InputError
from shards.support.pools import core_count
from shards.support.settings import Settings, fingerprint
from timmodel.config import RuntimeConfig
from timmodel.editing.scoring.evaluation import evaluate
from timmodel.editing.scoring.methods import weights_fingerprint
from timmodel.editing.scoring.report import read_report
from timmodel.editing.scoring.targets import ScoredSplit
from timmodel.scoring.evaluation import is_run
from timmodel.scoring.report import write_report

POLL_SECONDS = 0.2
JOB_VARIABLE = "TIMMODEL_JOB"
"""A job goes by the environment, since a password in its URL would show on a command line."""


class TableJob(Settings):
    shards: str
    folder: Path
    """The dataset's folder holds a run, a log and scores for each variant."""
    variant: str
    training: dict[str, Any]
    """These options are passed to `train`."""
    scoring: dict[str, Any] | None
    """These options are passed to `evaluate`. With None, the job only trains."""

    def __str__(self) -> str:
        return f"{self.folder.name}/{self.variant}"

    @property
    def run(self) -> Path:
        return self.folder / self.variant

    @property
    def scores(self) -> Path:
        return self.folder / f"{self.variant}.json"

    @property
    def log(self) -> Path:
        return self.folder / f"{self.variant}.log"

    def stamp(self, data: str) -> str:
        """Return a fingerprint of all that the scores depend on."""
        embedding = Path((self.scoring or {}).get("embedding", "pixels"))
        weights = [weights_fingerprint(run) for run in (self.run, embedding) if is_run(run)]
        return fingerprint([data, weights, self.scoring])


def carry_out(job: TableJob) -> None:
    shards = open_shards(job.shards)
    timmodel.train(shards, job.run, preset="paper", **job.training)
    if job.scoring is None:
        return
    stamp = job.stamp(ScoredSplit(shards, job.scoring["split"], job.scoring["limit"]).fingerprint)
    if not (job.scores.exists() and read_report(job.scores).get("stamp") == stamp):
        report = evaluate(job.run, shards, **job.scoring)
        operator = timmodel.info(job.run).get("operator")
        write_report(report | {"operator": operator, "stamp": stamp}, job.scores)


def machine_share(at_once: int) -> dict[str, Any]:
    """Return settings under which `at_once` trainings take the memory and cores that one would."""
    if at_once == 1:
        return {}
    return {
        "runtime.cache_share": RuntimeConfig().cache_share / at_once,
        "runtime.workers": max(1, core_count() // at_once - 1),
    }


def run_jobs(jobs: Sequence[TableJob], at_once: int) -> None:
    """A job that fails does not stop the others. Several at once write to their logs."""
    threads = {"OMP_NUM_THREADS": str(max(1, core_count() // at_once))} if at_once > 1 else {}
    waiting, failed = list(jobs), []
    running: dict[subprocess.Popen[bytes], TableJob] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                job = waiting.pop(0)
                log(f"[{len(jobs) - len(waiting)}/{len(jobs)}] {job.log if at_once > 1 else job}")
                running[_start(job, threads | dict(os.environ), logged=at_once > 1)] = job
            time.sleep(POLL_SECONDS)
            for process in [process for process in running if process.poll() is not None]:
                job = running.pop(process)
                if process.returncode:
                    failed.append(str(job))
                    log(f"{job} failed" + (f": {_last_line(job.log)}" if at_once > 1 else ""))
    finally:
        for process in running:
            process.terminate()
        for process in running:
            process.wait()
    if failed:
        raise InputError(f"{', '.join(failed)} failed. The other rows are kept for next time.")


def _start(job: TableJob, environment: dict[str, str], logged: bool) -> subprocess.Popen[bytes]:
    job.folder.mkdir(parents=True, exist_ok=True)
    with job.log.open("ab") if logged else nullcontext(sys.__stderr__) as output:
        command = [sys.executable, "-m", "timmodel.editing.tables"]
        environment = environment | {JOB_VARIABLE: job.model_dump_json()}
        return subprocess.Popen(command, stdout=output, stderr=output, env=environment)


def _last_line(file: Path) -> str:
    last = file.read_text(errors="replace").strip().rpartition("\n")[2]
    return f"{last} (see {file})"
