"""Writing that survives a kill, a full disk and a second writer."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from shards.errors import InputError

PARTIAL = ".partial"
LOCK = ".lock"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which takes the name `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename not in (None, str(partial)):  # about a file that the caller was reading
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def appending(path: Path) -> Iterator[IO[bytes]]:
    """On a full disk, the error names the file."""
    try:
        with path.open("ab") as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create `folder`, and keep other commands from writing to it meanwhile."""
    from filelock import FileLock, Timeout

    if re.match(r"\w{2,}:/", folder.as_posix()) and not Path(folder.parts[0]).exists():
        raise InputError(f"--out must be a folder on disk here, not a {folder.parts[0]}// URL")
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder to write to.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise second_writer(folder) from None
    except OSError as error:
        raise InputError(
            f"cannot write to {folder} ({error.strerror}). Choose another folder."
        ) from None
    with held:
        yield


def second_writer(folder: object) -> InputError:
    return InputError(
        f"another command is writing to {folder}. Wait for it, or choose another --out."
    )


def check_empty(folder: Path, contents: str) -> None:
    """Refuse a folder with visible files in it. `contents` says what they would be."""
    if names := [path.name for path in folder.iterdir() if not path.name.startswith(".")]:
        raise occupied(folder, contents, names)


def occupied(folder: object, contents: str, names: list[str]) -> InputError:
    return InputError(
        f"{folder} holds {contents}, such as {min(names)}. Choose a new or empty folder."
    )
