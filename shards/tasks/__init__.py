"""What shards are for. A new task is a class that fits `Item`, and a row in `TASKS`."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np

from shards.labels import LabelSpace
from shards.sample import Kind, Meta, Record, Sample
from shards.tasks.narratives import Narrative
from shards.tasks.photos import Pair

TaskName = Literal["edits", "photos", "narratives"]


class Item(Protocol):
    """An item is one sample of any task, as the runner, reader, `verify` and `inspect` see it."""

    @staticmethod
    def members(space: LabelSpace | None) -> dict[str, Kind]:
        """List the files of a sample. The first is one that no other task has."""

    @classmethod
    def read(cls, record: Record) -> Self: ...

    @property
    def meta(self) -> Meta: ...

    @property
    def key(self) -> str: ...

    @property
    def size(self) -> tuple[int, int]: ...

    def encode(self, space: LabelSpace | None) -> dict[str, bytes]: ...

    def digest(self) -> int:
        """Hash the decoded content, so that no encoder or shard layout affects the result."""

    def shown(self, space: LabelSpace | None) -> tuple[str, dict[str, np.ndarray]]:
        """Return a caption, and RGB pictures by name."""


@dataclass(frozen=True)
class Task:
    item: type[Item]
    content: str
    """This says what the samples are, for the dataset card and for messages."""
    trainer: str
    """This command trains on the samples."""

    @property
    def first_member(self) -> str:
        return next(iter(self.item.members(None)))

    def member(self, kind: Kind, space: LabelSpace | None) -> str | None:
        """Name a sample's first member of this kind."""
        return next((name for name, own in self.item.members(space).items() if own == kind), None)


TASKS: dict[TaskName, Task] = {
    "edits": Task(Sample, "triples of source, instruction and target", "timmodel train"),
    "photos": Task(Pair, "pairs of label map and photo", "timmodel train-renderer"),
    "narratives": Task(Narrative, "tagged narratives with masks", "timmodel narrate train"),
}


def task_of(members: Container[str]) -> TaskName:
    """Recognise the task of a sample that came without a manifest."""
    return next((name for name, task in TASKS.items() if task.first_member in members), "edits")
