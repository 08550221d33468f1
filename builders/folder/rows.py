"""A row: one triple as a user's table lists it, whatever the table's format."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from shards.support.errors import InputError
from shards.support.settings import Settings

USUAL_NAMES: dict[str, Sequence[str]] = {
    "source": ("source_image", "source_img", "input_image", "original_image", "source", "before"),
    "instruction": ("instruction", "edit_prompt", "text", "prompt"),
    "target": ("target_image", "target_img", "edited_image", "target", "after"),
}
"""The surest name is first: beside `input_image`, a `source` says where the row came from."""
PATH_ENDINGS = ("_file_name", "_path", "")
OPTIONAL = ("mask", "split", "scene", "op", "object", "origin", "source_box", "target_box", "extra")
PICTURES = ("source", "target", "mask")


class UnrelatedTable(InputError):
    """A table has no column of a triple at all."""


class Picture(Protocol):
    """This says where an image's bytes lie. It is small, so it is cheap to send to a worker."""

    def read(self) -> bytes: ...


@dataclass(frozen=True, slots=True)
class PictureFile:
    path: Path
    name: str
    """This is the path from the dataset's own folder."""

    def __str__(self) -> str:
        return str(self.path)

    def read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except ValueError:
            raise InputError(f"{str(self.path)!r} is not a path") from None


def named_picture(folder: Path, name: object) -> PictureFile:
    """Read a path as a table gives it: relative to `folder`, perhaps with Windows' backslashes."""
    relative = str(name).strip().replace("\\", "/")
    return PictureFile(folder / relative, relative)


class Row(NamedTuple):
    place: str
    """A place reads like "triples.csv, line 7"."""
    cells: dict[str, Any]
    """Cells are keyed by role. Empty ones are left out, and images are `Picture`s."""


class Header(Protocol):
    """What the readers of tables need to know of the columns that are wanted."""

    @property
    def required(self) -> Collection[str]: ...

    def find(self, header: Iterable[str]) -> dict[str, str]: ...

    def require(self, header: list[str], origin: object) -> dict[str, str]: ...


class Columns(Settings):
    """These are the names of a table's columns, where they are not the usual ones."""

    source: str | None = None
    instruction: str | None = None
    target: str | None = None

    @property
    def required(self) -> Collection[str]:
        return USUAL_NAMES

    def find(self, header: Iterable[str]) -> dict[str, str]:
        """Find the column for each role that has one. Case and spacing do not matter."""
        present = {_plain(name): name for name in header}
        choices: dict[str, Sequence[str]] = {role: (role,) for role in OPTIONAL} | USUAL_NAMES
        for role in PICTURES:
            choices[role] = [name + ending for name in choices[role] for ending in PATH_ENDINGS]
        choices |= {role: [_plain(given)] for role, given in self if given}
        return {
            role: present[name]
            for role, names in choices.items()
            for name in reversed(names)
            if name in present
        }

    def require(self, header: list[str], origin: object) -> dict[str, str]:
        found = self.find(header)
        if role := next((role for role in USUAL_NAMES if role not in found), None):
            raise (InputError if found.keys() & USUAL_NAMES else UnrelatedTable)(
                f"{origin} has no {getattr(self, role) or role} column, only "
                f"{', '.join(map(repr, header[:20])) or 'an empty header'}. "
                f"Add a header row, or name the column with --{role}-column."
            )
        return found


def filled(record: Mapping[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    cells = {role: record.get(name) for role, name in columns.items()}
    return {role: cell for role, cell in cells.items() if cell not in (None, "", [])}


def _plain(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())
