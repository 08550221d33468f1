"""What `timdata export` leaves beside its files, so that importing them loses nothing."""

from pathlib import Path
from typing import Literal, Self

from pydantic import PositiveInt

from shards.labels import LabelSpace
from shards.settings import Settings, read_versioned

SIDECAR = "timdata.json"
VERSION = 1

Format = Literal["parquet", "folders", "tim-gan"]


class Exported(Settings):
    format_version: PositiveInt = VERSION
    format: Format
    finished: bool = False
    samples: dict[str, int]
    """By split."""
    shards: str
    """A fingerprint of what was exported."""
    credit: str
    licence: str
    label_space: LabelSpace | None
    aligned: bool
    mirrorable: bool

    @classmethod
    def found_in(cls, folder: Path) -> Self | None:
        if not (file := folder / SIDECAR).is_file():
            return None
        return cls.checked(read_versioned(file.read_bytes(), file, VERSION), file)
