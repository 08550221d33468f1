"""A folder that a command writes to. File names are relative, with forward slashes."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from shards.support.errors import InputError
from shards.support.files import appending, checksum, write_atomically

LOCK = ".timdata.lock"


class Folder(Protocol):
    """The rule of ownership needs these operations of a folder, on disk or in an object store."""

    def __truediv__(self, name: str) -> Self: ...

    def locked(self) -> AbstractContextManager[None]:
        """Keep other commands from writing to the folder."""

    def names(self) -> list[str]:
        """List the files and folders directly in it."""

    def walk(self) -> list[str]:
        """List the files at any depth."""

    def exists(self, name: str) -> bool: ...

    def read(self, name: str) -> bytes | None: ...

    def checksum(self, name: str) -> str | None: ...

    def write(self, name: str, content: bytes | str) -> None:
        """Write a file that appears whole or not at all."""

    def append(self, name: str, text: str) -> None: ...

    def move(self, old: str, new: str) -> None: ...

    def remove(self, names: Iterable[str]) -> None:
        """Remove those of the files that exist, and the folders that this leaves empty."""


@dataclass(frozen=True)
class LocalFolder:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create and lock the folder. A command that writes nothing leaves no trace."""
        from filelock import FileLock, Timeout

        if self.path.is_file():
            raise InputError(f"{self} is a file. Name a folder to write to.")
        created = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = FileLock(self.path / LOCK).acquire(blocking=False)
        except Timeout:
            raise second_writer(self) from None
        except OSError as error:
            message = f"cannot write to {self} ({error.strerror}). Choose another folder."
            raise InputError(message) from None
        try:
            with held:
                try:
                    yield
                finally:
                    with suppress(OSError):  # on Windows, the release removes it
                        (self.path / LOCK).unlink()
        finally:
            _remove_empty(created)

    def names(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*"))

    def walk(self) -> list[str]:
        return sorted(
            f"{Path(folder).relative_to(self.path).as_posix()}/{name}".removeprefix("./")
            for folder, _, names in os.walk(self.path)
            for name in names
        )

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.path / name)

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return (self.path / name).read_bytes()
        return None

    def checksum(self, name: str) -> str | None:
        return checksum(path) if (path := self.path / name).is_file() else None

    def write(self, name: str, content: bytes | str) -> None:
        write_atomically(self.path / name, content)

    def append(self, name: str, text: str) -> None:
        with appending(self.path / name) as file:
            file.write(text.encode())

    def move(self, old: str, new: str) -> None:
        try:
            (self.path / old).replace(self.path / new)
        except OSError:  # its folder is missing, or is a link to another disk
            (self.path / new).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.path / old, self.path / new)

    def remove(self, names: Iterable[str]) -> None:
        folders = set()
        for name in names:
            (self.path / name).unlink(missing_ok=True)
            folders.add(name.rpartition("/")[0])
        parents = {parent for folder in folders for parent in Path(folder, "x").parents[:-1]}
        _remove_empty(self.path / parent for parent in sorted(parents, reverse=True))


def second_writer(folder: object) -> InputError:
    return InputError(
        f"another command is writing to {folder}. Wait for it, or choose another --out."
    )


def _remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
