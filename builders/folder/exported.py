"""What `timdata export` leaves beside its files, so that importing them loses nothing."""

from pathlib import Path
from typing import Literal, Self

from pydantic import PositiveInt

from shards.labels import LabelSpace
from shards.support.settings import Settings, read_versioned

SIDECAR = "timdata.json"
PARQUET_FOLDER = "data"
VERSION = 1

Format = Literal["parquet", "folders", "tim-gan", "cityscapes"]


class Exported(Settings):
    format_version: PositiveInt = VERSION
    format: Format
    finished: bool = False
    samples: dict[str, int]
    """Samples are counted by split."""
    shards: str
    """This is a fingerprint of the shards that were exported."""
    credit: str
    licence: str
    label_space: LabelSpace | None
    aligned: bool
    mirrorable: bool

    @classmethod
    def around(cls, root: Path) -> Self | None:
        """Find the export whose folder, table or Parquet folder `root` is."""
        folder = root.absolute() if root.is_dir() else root.absolute().parent
        above = cls.found_in(folder.parent) if folder.name == PARQUET_FOLDER else None
        return above if above and above.format == "parquet" else cls.found_in(folder)

    @classmethod
    def found_in(cls, folder: Path) -> Self | None:
        if not (file := folder / SIDECAR).is_file():
            return None
        return cls.checked(read_versioned(file.read_bytes(), file, VERSION), file)
