"""Tell which layout a user's triples are in, and list their rows."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from builders.base import Rejection
from builders.folder.exported import SIDECAR
from builders.folder.rows import Columns, Header, Row, UnrelatedTable
from builders.folder.tables import SUFFIXES, table_rows
from builders.folder.tim_gan import TEXTS, tim_gan_rows
from shards.manifest import SplitName
from shards.splits import split_named, splits_mentioned, splits_of
from shards.support.console import log
from shards.support.errors import InputError

ARROW = (".parquet", ".arrow")
CURES = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "Save it as CSV UTF-8."),
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z"), "Unpack it first."),
}
DEPTHS = ("", "[!.]*/", "[!.]*/[!.]*/")


def unwrapped(root: Path) -> Path:
    """Look past the folders that unpacking an archive puts round its content."""
    inner = [path for path in root.glob("[!.]*") if path.name != "__MACOSX"]
    if len(inner) == 1 and inner[0].is_dir() and not splits_mentioned(inner[0].name):
        return unwrapped(inner[0])
    return root


def read_rows(root: Path, columns: Columns, encoding: str) -> Iterator[Row | Rejection]:
    """List the rows. One that has no `split` of its own gets that of its file's name."""
    root = unwrapped(root) if root.is_dir() else root
    if not (files := [root] if root.is_file() else _listings(root, columns, encoding)):
        raise InputError(
            f"{root} holds no CSV or JSON Lines table, Hugging Face dataset or train{TEXTS}. "
            "List your triples in a table with the columns source, instruction and target."
        )

    @cache
    def named_splits() -> dict[Path, SplitName]:
        whole = [file.absolute() for file in files]
        return dict(zip(files, splits_of(whole, root.absolute()), strict=True))

    for file in files:
        for row in file_rows(file, columns, encoding):
            if isinstance(row, Row) and "split" not in row.cells:
                row.cells["split"] = named_splits()[file]
            yield row


def file_rows(file: Path, columns: Header, encoding: str) -> Iterator[Row | Rejection]:
    if file.name.endswith(TEXTS):
        return tim_gan_rows(file)
    if file.suffix in ARROW:
        from builders.folder.arrow import arrow_rows

        return arrow_rows(file, columns)
    if file.suffix.lower() in (*SUFFIXES, ".txt"):
        return table_rows(file, columns, encoding)
    cure = CURES.get(file.suffix.lower(), "Use CSV or JSON Lines.")
    raise InputError(f"{file} is not a table that timdata reads. {cure}")


def _listings(folder: Path, columns: Columns, encoding: str) -> list[Path]:
    """Find the files that list triples. Each split is read in one format, and the rest is named."""

    def named(file: Path) -> SplitName | None:
        splits = splits_mentioned(str(file.relative_to(folder).with_suffix("")))
        return splits[-1] if splits else None

    paths = _candidates(folder)
    texts = [path for path in paths if path.name.endswith(TEXTS)]
    arrow = [path for path in paths if path.match("data-*.arrow")]
    parquet = [path for path in paths if path.suffix == ".parquet"]
    tables = [path for path in paths if _is_table(path)]
    listed = texts + arrow + parquet + tables
    if len(listed) > 1:
        related = [file for file in parquet + tables if _lists_triples(file, columns, encoding)]
        listed = (texts + arrow + related) or listed
    near = [file for file in parquet if folder in file.parents[:2]]
    own = {t.with_suffix(""): t for t in reversed(tables) if t.parent == folder or named(t)}
    files: list[Path] = []
    for kind in texts, arrow, near, sorted(own.values()), parquet:
        # A later format only adds files that name a split which is still missing.
        taken = {None, *(named(file) or "train" for file in files)} if files else set()
        files += [file for file in kind if file in listed and named(file) not in taken]
    if unread := [file for file in listed if file not in files]:
        log(f"Note: {len(unread):,} more files list triples but are not read, such as {unread[0]}.")
    unnamed = [file for file in files if file in tables and not named(file)]
    if len(unnamed) > 1 or (unnamed and "train" in map(named, files)):
        names = ", ".join(str(file.relative_to(folder)) for file in files)
        raise InputError(f"{folder} holds several tables ({names}). Name the one to build.")
    return files


def _candidates(folder: Path) -> list[Path]:
    """List the paths near the top of `folder`, except those in an export within it."""
    paths = [path for depth in DEPTHS for path in sorted(folder.glob(f"{depth}[!.~]*"))]
    exports = {path.parent for path in paths if path.name == SIDECAR} - {folder}
    return [p for p in paths if exports.isdisjoint(p.parents) and "__MACOSX" not in p.parts]


def _is_table(file: Path) -> bool:
    if file.suffix == ".txt":
        return bool(split_named(file.stem))
    return file.suffix.lower() in SUFFIXES


def _lists_triples(file: Path, columns: Columns, encoding: str) -> bool:
    """Tell whether a table has any of a triple's columns, as one of results does not."""
    try:
        next(file_rows(file, columns, encoding), None)
    except UnrelatedTable:
        return False
    except InputError:  # which is reported if the file is read
        pass
    return True
