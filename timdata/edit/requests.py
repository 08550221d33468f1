"""Read a table of edits, and carry out its rows on a street."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

from builders.base import Rejection
from builders.folder.layouts import file_rows
from builders.folder.rows import Row
from builders.scene.records import EditRecord, Refusal
from builders.scene.street import Street
from shards.support.errors import InputError, valid_text
from timdata.frame_files import name_part

COLUMNS = ("frame", "op", "object", "class", "x", "y", "name")
NEEDS = {
    "remove": ("object",),
    "pull": ("object",),
    "push": ("object",),
    "move": ("object", "x", "y"),
    "add": ("class",),
    "replace": ("object", "class"),
}
"""Each operation takes these cells, in this order, as the arguments of its method of `Street`."""
MAX_NAME_LENGTH = 80
_FOLDERS_AND_ENDING = re.compile(r".*[/\\]|_(gtFine|leftImg8bit).*|_camera\.json")

Record = dict[str, Any]


class EditColumns:
    """This tells the reader of tables which columns a table of edits has."""

    required = ("frame", "op")

    def find(self, header: Iterable[str]) -> dict[str, str]:
        return {name.strip().lower(): name for name in header if name.strip().lower() in COLUMNS}

    def require(self, header: list[str], origin: object) -> dict[str, str]:
        if missing := [name for name in self.required if name not in self.find(header)]:
            raise InputError(
                f"{origin} has no {missing[0]} column. Give it the header {','.join(COLUMNS)}."
            )
        return self.find(header)


@dataclass(frozen=True)
class Request:
    """A request is one row of the table. One with a `fault` is refused without being tried."""

    row: int
    place: str
    frame: str = ""
    name: str = ""
    op: str = ""
    arguments: tuple[Any, ...] = ()
    fault: str = ""

    @property
    def added_class(self) -> str | None:
        return next((value for value in self.arguments if isinstance(value, str)), None)

    def record(self, outcome: EditRecord) -> Record:
        asked = {"row": self.row, "place": self.place, "frame": self.frame, "name": self.name}
        return asked | outcome.as_json()


@dataclass(frozen=True)
class Output:
    """These rows apply in order to one frame, and give one edited frame called `stem`."""

    frame: str
    stem: str
    requests: list[Request]

    def apply(self, street: Street) -> tuple[Street, list[Record]]:
        records = []
        for request in self.requests:
            try:
                street = getattr(street, request.op)(*request.arguments)
                outcome = street.records[-1]
            except Refusal as refusal:
                outcome = refusal.record
            records.append(request.record(outcome))
        return street, records


def read_requests(table: Path, encoding: str, frames: Mapping[str, object]) -> list[Request]:
    requests: list[Request] = []
    frame_of: dict[str, str] = {}
    as_typed = {normalize("NFKC", name): name for name in frames}
    for number, row in enumerate(file_rows(table, EditColumns(), encoding), 1):
        if isinstance(row, Rejection):
            place = re.split(r"(?<=\d)(?::| is| has)", row.culprit)[0]
            requests.append(Request(number, place, fault=f"The row cannot be read: {row.culprit}."))
        else:
            requests.append(_request(number, row, as_typed, frame_of))
    if not requests:
        raise InputError(f"{table} lists no edits. Add a row for each, under the header.")
    return requests


def outputs_of(requests: Sequence[Request]) -> Iterator[Output]:
    """Name each output after its frame, in three parts as Cityscapes' tools expect."""
    groups: dict[str | int, list[Request]] = {}
    for request in requests:
        if not request.fault:
            groups.setdefault(request.name or request.row, []).append(request)
    taken: set[str] = set()
    for first, *others in groups.values():
        slug = name_part(first.name)[:MAX_NAME_LENGTH]
        stem = f"{first.frame}-{slug or f'{first.row:06}'}"
        while stem.lower() in taken:
            stem += f"-{first.row:06}"
        taken.add(stem.lower())
        yield Output(first.frame, stem, [first, *others])


def _request(number: int, row: Row, frames: Mapping[str, str], frame_of: dict[str, str]) -> Request:
    """Check a row. `frame_of` holds the frame of each name so far, which later rows may omit."""
    cells = {key: normalize("NFKC", valid_text(str(x))).strip() for key, x in row.cells.items()}
    name, op = cells.get("name", ""), cells.get("op", "").lower()
    typed = cells.get("frame") or normalize("NFKC", frame_of.get(name, ""))
    bare = _FOLDERS_AND_ENDING.sub("", typed)
    frame = frames.get(typed) or frames.get(bare, bare)
    try:
        if normalize("NFKC", frame) not in frames:
            raise InputError(f"There is no frame {frame!r}. Frames are named like {min(frames)}.")
        if name and frame_of.setdefault(name, frame) != frame:
            raise InputError(
                f"The name {name!r} is that of an edit of {frame_of[name]}. Use another."
            )
        return Request(number, row.place, frame, name, op, _arguments(op, cells))
    except InputError as error:
        return Request(number, row.place, frame, name, op, fault=str(error))


def _arguments(op: str, cells: Mapping[str, str]) -> tuple[Any, ...]:
    if op not in NEEDS:
        raise InputError(f"There is no operation {op!r}. Choose from {', '.join(NEEDS)}.")
    has_point = bool(cells.get("x") or cells.get("y"))
    if has_point and op in ("pull", "push", "replace"):
        raise InputError(f"A {op} takes no x and y. Leave them out, or use move or add.")
    needed = NEEDS[op] + ("x", "y") * (op == "add" and has_point)
    if missing := [column for column in needed if not cells.get(column)]:
        raise InputError(f"To {op}, fill in the row's {missing[0]}.")
    return tuple(_value(column, cells[column]) for column in needed)


def _value(column: str, text: str) -> str | int | float:
    if column == "class":
        return text.lower()
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if column == "object":
        if not number.is_integer():
            raise InputError(f"The object is {text!r}. Give an instance id, such as 26003.")
        return int(number)
    if not math.isfinite(number):
        raise InputError(f"The {column} is {text!r}. Give a number of pixels, such as 1024.5.")
    return number
