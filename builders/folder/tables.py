"""Rows of a CSV or JSON Lines table of paths and instructions."""

import csv
import io
import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from builders.base import Rejection
from builders.folder.rows import PICTURES, Header, Row, filled, named_picture
from shards.support.errors import InputError

JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", *JSON_LINES)
DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 20
BAD_ROW = "malformed row"


def table_rows(file: Path, columns: Header, encoding: str) -> Iterator[Row | Rejection]:
    try:
        lines = io.StringIO(file.read_text(encoding).removeprefix("\ufeff")).readlines()
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{file} cannot be read as {encoding} ({error}). Save it as CSV UTF-8, or pass "
            "--encoding, such as cp1252 or utf-16."
        ) from None
    read = _json_rows if file.suffix.lower() in JSON_LINES else _csv_rows
    for row in read(file, lines, columns):
        if isinstance(row, Row):
            for role in row.cells.keys() & PICTURES:
                row.cells[role] = named_picture(file.parent, row.cells[role])
        yield row


def _json_rows(file: Path, lines: list[str], columns: Header) -> Iterator[Row | Rejection]:
    records = {number: _json_object(line) for number, line in enumerate(lines, 1) if line.strip()}
    if not any(records.values()):
        raise InputError(f"{file} is not JSON Lines. Write one JSON object on each line.")
    columns.require(list({key: None for record in records.values() for key in record}), file)
    roles = cache(columns.find)
    for number, record in records.items():
        place = f"{file.name}, line {number}"
        if record:
            yield Row(place, filled(record, roles(tuple(record))))
        else:
            yield Rejection(BAD_ROW, f"{place} is not a JSON object with keys")


def _json_object(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _csv_rows(file: Path, lines: list[str], columns: Header) -> Iterator[Row | Rejection]:
    start, delimiter, header = _header(lines, columns)
    roles = columns.require(header, file)
    if twice := [name for name in roles.values() if header.count(name) > 1]:
        raise InputError(f"{file} has two columns named {twice[0]!r}. Rename one.")
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    while (line := start + reader.line_num + 1) <= len(lines):
        place = f"{file.name}, line {line}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            if start + reader.line_num > line:  # it ran on into other rows, which would be lost
                raise InputError(f"{file}, line {line}: a quotation mark is not closed") from None
            yield Rejection(BAD_ROW, f"{place}: {error}")
            continue
        record = dict(zip(header, cells, strict=False))
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            advice = f"put text that holds {delimiter!r} in quotation marks"
            yield Rejection(BAD_ROW, f"{place} has more cells than the header; {advice}")
        else:
            yield Row(place, filled(record, roles))


def _header(lines: list[str], columns: Header) -> tuple[int, str, list[str]]:
    """Find the line and delimiter that show the columns best, as titles may stand above it."""
    read = partial(csv.reader, skipinitialspace=True)
    candidates = [
        (number, delimiter, [name.strip() for name in names])
        for number, line in enumerate(lines[:HEADER_WITHIN_LINES], 1)
        for delimiter in DELIMITERS
        for names in read([line[: csv.field_size_limit()]], delimiter=delimiter)
    ]
    number, delimiter, names = max(
        candidates,
        key=lambda c: (
            len(columns.find(c[2]).keys() & columns.required),
            len(c[2]) >= len(columns.required),
        ),
        default=(0, ",", []),
    )
    while names and not names[-1]:
        names.pop()
    return number, delimiter, names
