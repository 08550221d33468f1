"""One visitor's image, and the edits made to it. Each change gives a new history."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shards.errors import InputError
from shards.image_files import ImageFile
from timmodel.editor import Edit

MAX_EDITS = 30
"""Each is kept in the server's memory, for undo."""


@dataclass(frozen=True, eq=False)
class History:
    image: ImageFile
    photo: np.ndarray | None = None
    edits: tuple[tuple[str, Edit], ...] = ()
    """Each with its instruction."""

    @property
    def current(self) -> np.ndarray:
        return self.edits[-1][1].image if self.edits else self.image.pixels

    def after(self, instruction: str, edit: Edit) -> Self:
        if len(self.edits) >= MAX_EDITS:
            raise InputError(f"a chain holds {MAX_EDITS} edits. Download the result and upload it.")
        return replace(self, edits=(*self.edits, (instruction, edit)))

    def undone(self) -> Self:
        return replace(self, edits=self.edits[:-1])
