"""Tell which layout a user's triples are in, and list their rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from builders.base import Rejection
from builders.folder.rows import SPLIT_NAMES, Columns, Row
from builders.folder.tables import SUFFIXES, table_rows
from builders.folder.tim_gan import TEXTS, tim_gan_rows
from shards.errors import InputError

ARROW = (".parquet", ".arrow")
CURES = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "Save it as CSV UTF-8."),
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z"), "Unpack it first."),
}


def unwrapped(root: Path) -> Path:
    """Past the folders that unpacking an archive puts round its content."""
    inner = [path for path in root.glob("[!.]*") if path.name != "__MACOSX"]
    if len(inner) == 1 and inner[0].is_dir() and inner[0].name.lower() not in SPLIT_NAMES:
        return unwrapped(inner[0])
    return root


def read_rows(root: Path, columns: Columns, encoding: str) -> Iterator[Row | Rejection]:
    if not (files := [root] if root.is_file() else _listings(unwrapped(root))):
        raise InputError(
            f"{root} holds no CSV or JSON Lines table, Hugging Face dataset or train{TEXTS}. "
            "List your triples in a table with the columns source, instruction and target."
        )
    for file in files:
        if file.name.endswith(TEXTS):
            yield from tim_gan_rows(file)
        elif file.suffix in ARROW:
            from builders.folder.arrow import arrow_rows

            yield from arrow_rows(file, columns)
        elif file.suffix.lower() in (*SUFFIXES, ".txt"):
            # A lone my_test.csv is more likely a trial than a test split.
            split = _split_of(file, root) if files[1:] else SPLIT_NAMES.get(file.stem.lower())
            for row in table_rows(file, columns, encoding):
                if isinstance(row, Row) and split:
                    row.cells.setdefault("split", split)
                yield row
        else:
            cure = CURES.get(file.suffix.lower(), "Use CSV or JSON Lines.")
            raise InputError(f"{file} is not a table that timdata reads. {cure}")


def _listings(folder: Path) -> list[Path]:
    """The files that list the triples."""
    for pattern in (
        f"[!.]*{TEXTS}",
        *("data-*.arrow", "*/data-*.arrow"),
        *("[!.]*.parquet", "[!.]*/[!.]*.parquet"),
    ):
        if found := sorted(folder.glob(pattern)):
            return found
    by_split = [path for path in sorted(folder.iterdir()) if path.name.lower() in SPLIT_NAMES]
    tables = _tables(folder) or [file for path in by_split for file in _tables(path)]
    if tables[1:] and not all(_split_of(table, folder) for table in tables):
        names = ", ".join(file.name for file in tables)
        raise InputError(f"{folder} holds several tables ({names}). Name the one to build.")
    return tables


def _tables(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("[!.~]*")) if file.suffix.lower() in SUFFIXES]


def _split_of(table: Path, root: Path) -> str | None:
    """As in `edits_test.csv` or `test/metadata.csv`."""
    words = re.split(r"[\W_]", table.stem.lower())
    words += [] if table.parent == root else [table.parent.name.lower()]
    return next(filter(None, map(SPLIT_NAMES.get, words)), None)
