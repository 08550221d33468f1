"""The one rule of ownership: a folder records which files we wrote, and only those are replaced.

A replacement is written to a hidden folder within, its successor, and takes over once it is whole.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import Field, TypeAdapter

from shards.support.errors import InputError
from shards.support.files import checksum, partial_name
from shards.support.folders import Folder
from shards.support.settings import Settings, differences, read_versioned

RECORD = ".timdata-files.jsonl"
SUCCESSOR = ".timdata-next"
RECORD_VERSION = 1

F = TypeVar("F", bound=Folder)
Files = dict[str, str | None]
"""This maps files to checksums. A file that no longer has its own was edited, and is the user's.

None marks a file that is ours whatever it holds, such as a shard, a checkpoint or a log."""
Options = Mapping[str, Any]


@dataclass(frozen=True)
class Contents:
    """This describes what a command keeps in its folder."""

    noun: str
    marker: str = ""
    """Readers look for this file first, so a successor delivers it last."""
    unrecorded: Callable[[Any], Files] = lambda folder: {}
    """This lists our files in a folder from the first release, which kept no record."""
    among_others: bool = False
    """If set, the folder may already hold the user's files when we first write to it."""


class _Header(Settings):
    format_version: int = RECORD_VERSION
    holds: str
    retired: list[str] | None = None
    """While the successor takes over, these are the old files that are still to be removed."""


_Name = Annotated[str, Field(pattern=r"^(\.?[^./\\][^/\\]*/)*\.?[^./\\][^/\\]*$")]
"""A name cannot lead out of its folder, even in a record that came from someone else."""


def read_record(folder: Folder) -> tuple[_Header, Files] | None:
    if (stored := folder.read(RECORD)) is None:
        return None
    first, *lines = stored.splitlines() or [b""]
    origin, entries = f"{folder}/{RECORD}", TypeAdapter(dict[_Name, str | None])
    header, files = _Header.checked(read_versioned(first, origin, RECORD_VERSION), origin), {}
    for line in lines:
        with suppress(ValueError):  # a kill or a full disk has cut the line
            files.update(entries.validate_json(line))
    return header, files


@contextmanager
def claim(folder: F, contents: Contents) -> Iterator["OwnedFolder[F]"]:
    """Lock `folder`, refuse it if it holds anything else, and tidy up after a killed command."""
    with folder.locked():
        owned = OwnedFolder(folder, contents)
        others = [name for name in folder.names() if not name.startswith(".")]
        if others and not (owned.files or contents.among_others):
            raise InputError(
                f"{folder} holds files that are not {contents.noun}, such as {others[0]}. "
                "Choose a new or empty folder."
            )
        owned.recover()
        yield owned


class OwnedFolder(Generic[F]):
    """This is a folder with the record of our files in it. Use `claim` to get one for writing."""

    def __init__(self, folder: F, contents: Contents) -> None:
        self.folder, self.contents = folder, contents
        record = read_record(folder)
        self._recorded = bool(record)
        header, self.files = record or (_Header(holds=contents.noun), contents.unrecorded(folder))
        self._retired = header.retired
        if header.holds != contents.noun:
            raise InputError(
                f"{folder} holds {header.holds}, not {contents.noun}. Choose another folder."
            )

    def __str__(self) -> str:
        return str(self.folder)

    def owns(self, name: str) -> bool:
        """Tell whether we wrote the file, and nobody has edited it since."""
        if name not in self.files:
            return False
        return self.files[name] is None or self.files[name] == self.folder.checksum(name)

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if a file of the user's has one of these names."""
        for name in names:
            if self.folder.exists(name) and not self.owns(name):
                fault = "has been edited" if name in self.files else "is not on record as ours"
                raise InputError(
                    f"{self}/{name} {fault}, and would be replaced. Move or delete it, or choose "
                    "another folder."
                )

    def reserve(self, names: Collection[str]) -> None:
        """Record files before they are written, so that they are known to be ours after a kill."""
        self.check_free(names)
        self.record(dict.fromkeys(names))

    def record(self, files: Files) -> None:
        self.files |= files
        if self._recorded:
            self.folder.append(RECORD, f"{_line(files)}\n")
        else:
            self._save()

    def write(self, name: str, content: bytes | str) -> None:
        self.reserve([name])
        self.folder.write(name, content)
        self.record({name: checksum(content.encode() if isinstance(content, str) else content)})

    def keep_only(self, names: Collection[str]) -> None:
        """Remove all our other files, and leave a record that no accident of timing affects."""
        self.folder.remove(name for name in self.files if name not in names and self.owns(name))
        self.files = {name: self.files[name] for name in names}
        self._save()

    def destination(
        self, options: Options, stored: Callable[[Self], Options | None], overwrite: bool
    ) -> Self:
        """Choose where to write: here to start or resume, or in the successor to replace.

        `stored` reads the options of what a folder holds, and gives None if it holds nothing of
        worth. An interrupted replacement is resumed, with or without `overwrite`.
        """
        try:
            earlier = stored(self)
        except InputError as error:
            if not overwrite and not self._successor_has(options, stored):
                raise InputError(f"{error} To replace it, pass --overwrite.") from None
            return self.successor(options, stored)
        if earlier is None:
            self.discard_successor()
            self.keep_only(())
            return self
        changes = differences(earlier, options)
        if overwrite or (changes and self._successor_has(options, stored)):
            return self.successor(options, stored)
        if changes:
            raise InputError(
                f"{self} holds {self.contents.noun} with other options: {'; '.join(changes[:5])}. "
                "Choose another folder, or pass --overwrite."
            )
        return self

    def successor(self, options: Options, stored: Callable[[Self], Options | None]) -> Self:
        """Open the successor. What it holds is kept only if it was made with these options."""
        if not self._successor_has(options, stored):
            self.discard_successor()
        (successor := self._successor()).recover()
        return successor

    @contextmanager
    def replacing(self, spare: Callable[[str], bool] = lambda name: False) -> Iterator[F]:
        """Yield an empty folder, whose files replace ours if the block ends without an error."""
        self.discard_successor()
        try:
            yield self.folder / SUCCESSOR
            self.promote(spare)
        finally:
            if self._retired is None:
                self.discard_successor()

    def promote(self, spare: Callable[[str], bool] = lambda name: False) -> None:
        """Put the successor's files in place of ours, of which those to `spare` also stay."""
        successor = self._successor()
        here, there = self.folder, successor.folder
        new = {
            name: successor.files[name] if name in successor.files else there.checksum(name)
            for name in self._waiting()
        }
        users = (name for name in new if here.exists(name) and not self.owns(name))
        self.check_free(name for name in users if here.checksum(name) != there.checksum(name))
        old = [name for name in self.files if name not in new]
        self._retired = [name for name in old if not spare(name) and self.owns(name)]
        self.files = {name: self.files[name] for name in old if spare(name)} | new
        self._save()
        self._take_over()

    def discard_successor(self) -> None:
        self.folder.remove(f"{SUCCESSOR}/{name}" for name in (self.folder / SUCCESSOR).walk())

    def recover(self) -> None:
        """Finish a promotion that was interrupted, and remove the files that were half written."""
        if self._retired is not None:
            self._take_over()
        unsealed = (name for name, known in self.files.items() if known is None)
        self.folder.remove(map(partial_name, [RECORD, *unsealed]))

    def _successor(self) -> Self:
        return type(self)(self.folder / SUCCESSOR, self.contents)

    def _successor_has(self, options: Options, stored: Callable[[Self], Options | None]) -> bool:
        with suppress(InputError):
            earlier = stored(self._successor())
            return earlier is not None and not differences(earlier, options)
        return False

    def _waiting(self) -> list[str]:
        return [name for name in (self.folder / SUCCESSOR).walk() if name != RECORD]

    def _take_over(self) -> None:
        """Move the successor's files in, repeatably. The marker is absent while they are mixed."""
        marker, waiting, retired = self.contents.marker, self._waiting(), self._retired or []
        self.folder.remove([marker, *retired] if marker in waiting else retired)
        for name in sorted(waiting, key=lambda name: name == marker):
            self.folder.move(f"{SUCCESSOR}/{name}", name)
        self.folder.remove(f"{SUCCESSOR}/{name}" for name in (RECORD, *self.files))
        self._retired = None
        self._save()

    def _save(self) -> None:
        self._recorded = bool(self.files)
        if not self.files:
            self.folder.remove([RECORD])
            return
        header = _Header(holds=self.contents.noun, retired=self._retired)
        self.folder.write(RECORD, f"{header.model_dump_json()}\n{_line(self.files)}\n")


def _line(files: Files) -> str:
    return json.dumps(files, sort_keys=True, separators=(",", ":"))
