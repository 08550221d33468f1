"""Tell which layout a user's triples are in, and list their rows."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from builders.base import Rejection
from builders.folder.rows import Columns, Row
from builders.folder.tables import SUFFIXES, table_rows
from builders.folder.tim_gan import TEXTS, tim_gan_rows
from shards.manifest import SplitName
from shards.splits import splits_mentioned, splits_of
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
    if not (files := [root] if root.is_file() else _listings(root)):
        raise InputError(
            f"{root} holds no CSV or JSON Lines table, Hugging Face dataset or train{TEXTS}. "
            "List your triples in a table with the columns source, instruction and target."
        )

    @cache
    def named_splits() -> dict[Path, SplitName]:
        whole = [file.absolute() for file in files]
        return dict(zip(files, splits_of(whole, root.absolute()), strict=True))

    for file in files:
        for row in _rows(file, columns, encoding):
            if isinstance(row, Row) and "split" not in row.cells:
                row.cells["split"] = named_splits()[file]
            yield row


def _rows(file: Path, columns: Columns, encoding: str) -> Iterator[Row | Rejection]:
    if file.name.endswith(TEXTS):
        return tim_gan_rows(file)
    if file.suffix in ARROW:
        from builders.folder.arrow import arrow_rows

        return arrow_rows(file, columns)
    if file.suffix.lower() in (*SUFFIXES, ".txt"):
        return table_rows(file, columns, encoding)
    cure = CURES.get(file.suffix.lower(), "Use CSV or JSON Lines.")
    raise InputError(f"{file} is not a table that timdata reads. {cure}")


def _listings(folder: Path) -> list[Path]:
    """Find the files that list triples. Of two formats of one split, the first is read."""

    def found(pattern: str) -> list[Path]:
        files = (file for depth in DEPTHS for file in sorted(folder.glob(depth + pattern)))
        return [file for file in files if "__MACOSX" not in file.parts]

    def named(file: Path) -> SplitName | None:
        return next(reversed(splits_mentioned(str(file.relative_to(folder).with_suffix("")))), None)

    patterns = (f"[!.~]*{suffix}" for suffix in map(_either_case, SUFFIXES))
    tables = sorted(t for p in patterns for t in found(p) if t.parent == folder or named(t))
    files: list[Path] = []
    for kind in found(f"[!.]*{TEXTS}"), found("data-*.arrow"), found("[!.]*.parquet"), tables:
        taken = {named(file) or "train" for file in files}
        files = files + [file for file in kind if not files or named(file) not in (None, *taken)]
    beside = [file for file in files if file in tables and not named(file)]
    if beside[1:] or (beside and "train" in map(named, files)):
        names = ", ".join(str(file.relative_to(folder)) for file in files)
        raise InputError(f"{folder} holds several tables ({names}). Name the one to build.")
    return files


def _either_case(suffix: str) -> str:
    return "".join(f"[{letter}{letter.upper()}]" for letter in suffix)
