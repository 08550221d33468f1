"""Check a single output file before the work that would fill it."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from tempfile import TemporaryFile

from shards.manifest import MANIFEST
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path
from shards.support.folders import LocalFolder
from shards.support.ownership import read_record
from shards.support.unrecorded import build_files, run_files

PAGE_SUFFIXES = ".html", ".htm"
UNRECORDED = {
    "timdata.json": ("an export", r"data/.+\.parquet|(train|val|test)(_\w+|/\w+)(/.+|\.json)"),
    "sample-data.json": ("sample data", r"(gtFine|leftImg8bit|camera)/.+"),
    "key.json": ("a study", r"page/.+"),
}
"""A folder with no record is known by its marker, and these are the other names that it uses."""
DEEPEST_OWNED = 4
"""No file of ours lies more folders than this below its record."""


def output_file(
    file: PathLike, suffixes: Collection[str], others: Iterable[PathLike | None] = ()
) -> Path:
    """Return the path to write, unless it is part of a build, run or other folder of ours.

    `others` are the command's inputs and its other outputs, which it may not replace either.
    """
    path = local_path(file)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.suffix.lower() not in suffixes:
            raise InputError(f"{path} should be a file whose name ends in {' or '.join(suffixes)}")
        for other in map(local_path, filter(None, others)):
            both = path.exists() and other.exists()
            if path.samefile(other) if both else path.resolve() == other.resolve():
                raise InputError(f"writing {path} would replace {other}. Choose another file.")
        if whole := _part_of(path.parent.resolve() / path.name) or _part_of(path.resolve()):
            raise InputError(f"{path} is part of {whole}. Choose another file.")
        TemporaryFile(dir=next(filter(Path.exists, path.absolute().parents))).close()
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}). Choose another place.") from None
    return path


def _part_of(path: Path) -> str | None:
    """Name the build, run or other folder of ours that `path` belongs to, if there is one."""
    if path.name == MANIFEST and any(any(path.parent.glob(tars)) for tars in ("*.tar", "*/*.tar")):
        return "a build"
    for parent in path.parents[:DEEPEST_OWNED]:
        if noun := _owner(LocalFolder(parent), path.relative_to(parent).as_posix()):
            return f"{noun} in {parent}"
    return None


def _owner(folder: LocalFolder, name: str) -> str | None:
    if record := read_record(folder):
        header, files = record
        return header.holds if name in files else None
    for noun, files in ("a build", build_files(folder)), ("a run", run_files(folder)):
        if name in files:
            return noun
    for marker, (noun, names) in UNRECORDED.items():
        ours = (name == marker or re.fullmatch(names, name)) and folder.exists(name)
        if ours and b'"format_version"' in (folder.read(marker) or b""):
            return noun
    return None
