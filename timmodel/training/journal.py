"""A run's figures, in `metrics.jsonl` and for TensorBoard."""

import json
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from shards.files import write_atomically
from timmodel.ranks import ranks
from timmodel.runs import Run
from timmodel.training.checkpoint import Position


def read_journal(run: Run) -> list[dict[str, Any]]:
    """Whole lines only: a kill may have cut the last one."""
    lines = run.metrics.read_text().splitlines(keepends=True) if run.metrics.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


class Journal:
    def __init__(self, run: Run, step: int) -> None:
        """Open at `step`, forgetting what a killed run logged after its last checkpoint."""
        self._path, self._board = run.metrics, None
        if not ranks().leads:
            return
        kept = [json.dumps(line) + "\n" for line in read_journal(run) if line["step"] <= step]
        write_atomically(self._path, "".join(kept))
        self._board = SummaryWriter(run.tensorboard, purge_step=step + 1)

    def write(self, position: Position, stage: str, group: str, figures: dict[str, float]) -> None:
        if not self._board or not figures:
            return
        figures = {f"{group}/{name}": value for name, value in figures.items()}
        when = {"step": position.total_steps, "seconds": round(position.seconds, 1), "stage": stage}
        with self._path.open("a") as file:
            print(json.dumps(when | {name: round(x, 5) for name, x in figures.items()}), file=file)
        for name, value in figures.items():
            self._board.add_scalar(name, value, position.total_steps)

    def close(self) -> None:
        if self._board:
            self._board.close()
