"""Rows of a Hugging Face dataset on disk: Parquet files, or what `save_to_disk` wrote."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from builders.folder.rows import PICTURES, Header, Row, filled, named_picture
from shards.support.errors import InputError


@dataclass(frozen=True, slots=True)
class RowGroup:
    """This much is read at once: a Parquet row group, or a whole Arrow file, which is mapped."""

    file: Path
    modified: int
    group: int


@dataclass(frozen=True, slots=True)
class Cell:
    """A cell is an image whose bytes lie in the table."""

    part: RowGroup
    column: str
    row: int

    def __str__(self) -> str:
        return f"its {self.column}"

    def read(self) -> bytes:
        return _content(_table(self.part)[self.column][self.row].as_py())


def arrow_rows(file: Path, columns: Header) -> Iterator[Row]:
    number = 0
    for part in _parts(file):
        table = _table(part)
        roles = columns.require(table.column_names, file)
        batches = table.select(list({*roles.values()})).to_batches(max_chunksize=64)
        for index, record in enumerate(r for batch in batches for r in batch.to_pylist()):
            cells = filled(record, roles)
            for role in cells.keys() & PICTURES:
                value = cells[role]
                if isinstance(_content(value), bytes):
                    cells[role] = Cell(part, roles[role], index)
                else:
                    path = value.get("path") if isinstance(value, dict) else value
                    cells[role] = named_picture(file.parent, path)
            yield Row(f"{file.parent.name}/{file.name}, row {number}", cells)
            number += 1


def _content(value: Any) -> Any:
    """Return the bytes of a binary cell, or of an `Image` struct of `bytes` and `path`."""
    return value.get("bytes") if isinstance(value, dict) else value


def _parts(file: Path) -> list[RowGroup]:
    try:
        groups = pq.read_metadata(file).num_row_groups if file.suffix == ".parquet" else 1
    except (pa.ArrowException, OSError) as error:
        raise _damaged(file, error) from None
    return [RowGroup(file, file.stat().st_mtime_ns, group) for group in range(groups)]


@lru_cache(1)
def _table(part: RowGroup) -> pa.Table:
    try:
        if part.file.suffix == ".parquet":
            with pq.ParquetFile(part.file) as parquet:
                return parquet.read_row_group(part.group, use_threads=False)
        return pa.ipc.open_stream(pa.memory_map(str(part.file))).read_all()
    except (pa.ArrowException, OSError) as error:
        raise _damaged(part.file, error) from None


def _damaged(file: Path, error: Exception) -> InputError:
    return InputError(f"{file} is cut short or damaged ({error}). Copy it again.")
