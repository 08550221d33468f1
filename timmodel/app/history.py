"""A visitor's uploaded image, and the edits made to it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from shards.images.files import FORMATS, ImageFile, read_image
from shards.labels import LabelSpace
from shards.support.errors import InputError
from timmodel.editing.editor import Edit

MAX_PIXELS = 4096 * 3072
"""A small file can unpack to a huge picture, so the limit on bytes is not enough."""
MAX_EDITS = 30
"""A chain is limited to this many edits, since the server keeps each in memory for undo."""


def read_upload(file: str, space: LabelSpace | None) -> ImageFile:
    """Read an upload and delete it. An error gives the file's name, not its path on the server."""
    path = Path(file)
    try:
        with (
            suppress(OSError, Image.DecompressionBombError),  # `read_image` words these
            Image.open(path, formats=list(FORMATS.values())) as header,
        ):
            if header.width * header.height > MAX_PIXELS:
                raise InputError(f"{path} has over {MAX_PIXELS:,} pixels. Scale it down.")
        return read_image(path, space)
    except InputError as error:
        raise InputError(str(error).replace(str(path), path.name)) from None
    finally:
        path.unlink(missing_ok=True)


@dataclass(frozen=True, eq=False)
class History:
    image: ImageFile
    photo: np.ndarray | None = None
    edits: tuple[tuple[str, Edit], ...] = ()
    """Each edit is kept with its instruction."""

    @property
    def current(self) -> np.ndarray:
        return self.edits[-1][1].image if self.edits else self.image.pixels

    def after(self, instruction: str, edit: Edit) -> Self:
        if len(self.edits) >= MAX_EDITS:
            raise InputError(f"a chain holds {MAX_EDITS} edits. Download the result and upload it.")
        return replace(self, edits=(*self.edits, (instruction, edit)))

    def undone(self) -> Self:
        return replace(self, edits=self.edits[:-1])
