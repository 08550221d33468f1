"""Tell which layout a user's triples are in, and list their rows."""

from collections.abc import Iterator
from pathlib import Path

from builders.base import Rejection
from builders.folder.rows import SPLIT_NAMES, Columns, Row
from builders.folder.tables import SUFFIXES, table_rows
from builders.folder.tim_gan import TEXTS, tim_gan_rows
from shards.errors import InputError

ARROW = (".parquet", ".arrow")


def read_rows(root: Path, columns: Columns, encoding: str) -> Iterator[Row | Rejection]:
    for file in _listings(root):
        if file.name.endswith(TEXTS):
            yield from tim_gan_rows(file)
        elif file.suffix in ARROW:
            from builders.folder.arrow import arrow_rows

            yield from arrow_rows(file, columns)
        elif file.suffix.lower() in (*SUFFIXES, ".txt"):
            for row in table_rows(file, columns, encoding):
                if isinstance(row, Row) and file.stem.lower() in SPLIT_NAMES:
                    row.cells.setdefault("split", file.stem)
                yield row
        else:
            raise InputError(f"{file} is not a table that timdata reads. Use CSV or JSON Lines.")


def _listings(root: Path) -> list[Path]:
    """The files that list the triples."""
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise InputError(f"{root} does not exist. Name a table, or the folder that holds it.")
    files = sorted(root.glob("[!.~]*"))
    if texts := [file for file in files if file.name.endswith(TEXTS)]:
        return texts
    for pattern in ("data-*.arrow", "*/data-*.arrow", "[!.]*.parquet", "[!.]*/[!.]*.parquet"):
        if found := sorted(root.glob(pattern)):
            return found
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not tables:
        raise InputError(
            f"{root} holds no CSV or JSON Lines table, Hugging Face dataset or train{TEXTS}. "
            "List your triples in a table with the columns source, instruction and target."
        )
    if len(tables) > 1 and not all(file.stem.lower() in SPLIT_NAMES for file in tables):
        names = ", ".join(file.name for file in tables)
        raise InputError(f"{root} holds several tables ({names}). Name the one to build.")
    return tables
