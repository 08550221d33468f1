"""How far a stage has come, whether its length is given in steps, minutes or epochs."""

import math
from collections.abc import Sequence

from timmodel.config import TrainConfig
from timmodel.training.checkpoint import Position

COMPILING_STEPS = 3
"""The time of the first steps goes on compilation. It is spent, but moves no schedule."""


class StageProgress:
    def __init__(
        self, config: TrainConfig, shares: Sequence[float], epoch_steps: float, position: Position
    ) -> None:
        """`shares` are those of the stages so far; `epoch_steps` is this one's length in epochs."""
        self._position, self._warm = position, position.step + COMPILING_STEPS
        until, since = (
            max(len(part), round(config.steps * sum(part))) for part in (shares, shares[:-1])
        )
        self._steps = max(1, until - since if config.steps else math.ceil(epoch_steps))
        self._deadline = 0 if config.steps else 60 * config.minutes
        self._later = (1 - sum(shares)) / shares[-1]  # the stages to come, in lengths of this one

    def advance(self, seconds: float) -> None:
        """Count a step that ended `seconds` into the run."""
        position = self._position
        position.step += 1
        position.total_steps += 1
        if not self._deadline:
            position.progress = position.step / self._steps
        elif seconds >= self._deadline:
            position.progress = 1
        elif position.step > self._warm:
            passed = (seconds - position.seconds) / (self._deadline - position.seconds)
            ahead = 1 - position.progress + self._later
            position.progress = min(1, position.progress + ahead * passed)
        position.seconds = seconds
