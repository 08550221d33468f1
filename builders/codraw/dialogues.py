"""Read CoDraw's dialogues: the official file, compressed or not, or a folder of one file each."""

import bz2
import gzip
import json
import lzma
import sys
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from shards.manifest import SPLITS
from shards.support.errors import InputError

MAX_MEBIBYTES = 512
OPENERS: dict[str, Callable[..., IO[str]]] = {
    ".json": open,
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
}
WHERE = "Get CoDraw_1_0.json from https://github.com/facebookresearch/CoDraw."


class Round(NamedTuple):
    text: str
    before: str
    after: str


class Dialogue(NamedTuple):
    name: str
    """A name is like `train_00001`, and its prefix is the split."""
    rounds: list[Round]


def dialogue_files(root: Path) -> list[Path]:
    if root.is_file():
        if root.suffix.lower() == ".zip":
            raise InputError(f"{root} is a zip. Unpack it, and name the JSON file or its folder.")
        return [root]
    if whole := _json_files(root, "[Cc]o[Dd]raw*") or _json_files(root, "**/CoDraw_1_0"):
        return whole[:1]
    each = [file for split in SPLITS for file in _json_files(root, f"**/{split}_*")]
    if not (files := each or _json_files(root, "[!.]*")):
        raise InputError(f"no CoDraw JSON at {root}. {WHERE}")
    return files


def read_dialogues(file: Path) -> list[Dialogue]:
    try:
        with OPENERS.get(file.suffix.lower(), open)(file, "rt", encoding="utf-8-sig") as stream:
            parts = list(islice(iter(lambda: stream.read(2**20), ""), MAX_MEBIBYTES))
            if stream.read(1):
                raise InputError(f"{file} expands past the limit of {MAX_MEBIBYTES} MiB")
        text, parts = "".join(parts), []
        content = json.loads(text, object_hook=_slimmed)
    except (ValueError, RecursionError, EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{file} is damaged, or is not JSON ({error}). {WHERE}") from None
    try:
        named = {file.name.split(".")[0]: content} if "dialog" in content else content
        dialogues = [Dialogue(name, x["dialog"]) for name, x in named.get("data", named).items()]
        if all(isinstance(round, Round) for d in dialogues for round in d.rounds):
            return dialogues
    except (KeyError, TypeError, AttributeError):
        pass
    raise InputError(f"{file} does not hold CoDraw dialogues. {WHERE}")


def _json_files(folder: Path, stem: str) -> list[Path]:
    return sorted(file for file in folder.glob(f"{stem}.json*") if file.suffix in OPENERS)


def _slimmed(record: dict[str, Any]) -> Round | dict[str, Any]:
    """Drop a round's scores as it is parsed, and share its canvases, to save memory."""
    if not record.keys() >= {"abs_b", "abs_d"}:
        return record
    before, after = (sys.intern(str(record[key] or "")) for key in ("abs_b", "abs_d"))
    return Round(str(record.get("msg_t") or "").strip(), before, after)
