"""A run's metrics, in `metrics.jsonl` and for TensorBoard."""

import json
import time
from contextlib import suppress
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from shards.support.files import appending, json_lines, write_atomically
from timmodel.ranks import ranks
from timmodel.runs import Run
from timmodel.training.checkpoint import Position


def read_journal(run: Run) -> list[dict[str, Any]]:
    """Read the whole lines of `metrics.jsonl`. A kill or a full disk may have cut one."""
    entries = []
    for line in run.metrics.read_bytes().splitlines() if run.metrics.exists() else ():
        with suppress(ValueError):
            entries.append(json.loads(line))
    return entries


class MetricsLogger:
    """Events are written directly, since in `SummaryWriter`'s thread a full disk is a traceback."""

    def __init__(self, run: Run, step: int) -> None:
        """Open at `step`, forgetting what a killed run logged after its last checkpoint."""
        self._metrics = run.metrics
        events = f"tensorboard/events.out.tfevents.{time.time():.6f}"
        self._events = run.folder / events
        if not ranks().leads:
            return
        kept = [line for line in read_journal(run) if line["step"] <= step]
        write_atomically(self._metrics, json_lines(kept))
        run.owned.reserve([events])
        self._events.parent.mkdir(exist_ok=True)
        self._record(file_version="brain.Event:2")
        self._record(step=step + 1, session_log={"status": SessionLog.START})

    def write(self, position: Position, stage: str, group: str, metrics: dict[str, float]) -> None:
        if not ranks().leads or not metrics:
            return
        metrics = {f"{group}/{name}": value for name, value in metrics.items()}
        when = {"step": position.total_steps, "seconds": round(position.seconds, 1), "stage": stage}
        line = json.dumps(when | {name: round(value, 5) for name, value in metrics.items()})
        with appending(self._metrics) as file:
            file.write(f"{line}\n".encode())
        scalars = [{"tag": name, "simple_value": value} for name, value in metrics.items()]
        self._record(step=position.total_steps, summary={"value": scalars})

    def _record(self, **event: Any) -> None:
        with appending(self._events) as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **event).SerializeToString())
