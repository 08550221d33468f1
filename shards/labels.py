"""Label spaces: what each id of a label map means, and its colour."""

from functools import cache
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from shards.errors import InputError
from shards.settings import Settings

IDS_PER_CLASS = 1000
"""An instance id is `class * 1000 + index`."""

Channel = Annotated[int, Field(ge=0, le=255)]


class LabelSpace(Settings):
    name: str
    classes: tuple[str, ...] = Field(min_length=1, max_length=256)
    colours: tuple[tuple[Channel, Channel, Channel], ...]

    @model_validator(mode="after")
    def _one_colour_each(self) -> Self:
        if len(self.colours) != len(self.classes):
            raise ValueError("each class needs one colour")
        return self

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def palette(self) -> np.ndarray:
        """(classes, 3) uint8."""
        return np.frombuffer(_palette_bytes(self.colours), np.uint8).reshape(-1, 3)

    def paint(self, labels: np.ndarray) -> np.ndarray:
        """The RGB picture of a label map."""
        return self.palette.take(labels, axis=0)

    def check(self, labels: np.ndarray, origin: object) -> None:
        if (highest := int(labels.max())) >= len(self):
            raise InputError(
                f"{origin} holds label id {highest}, but {self.name} ids run from 0 to "
                f"{len(self) - 1}. Convert it to those."
            )


def class_ids(values: np.ndarray) -> np.ndarray:
    """Label ids from instance ids, in the same type. Label ids stay as they are."""
    if values.dtype == np.uint8:
        return values
    return np.where(values >= IDS_PER_CLASS, values // IDS_PER_CLASS, values)


@cache
def _palette_bytes(colours: tuple[tuple[int, int, int], ...]) -> bytes:
    return np.array(colours, np.uint8).tobytes()


@cache
def cityscapes() -> LabelSpace:
    """The 34 label ids. The licence plate, id -1, is never drawn in a map."""
    from cityscapesscripts.helpers.labels import labels

    drawn = [label for label in labels if label.id >= 0]
    return LabelSpace(
        name="cityscapes",
        classes=tuple(label.name for label in drawn),
        colours=tuple(label.color for label in drawn),
    )
