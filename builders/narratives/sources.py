"""Find narratives: lines of Localized Narratives, and the TRECS authors' words, tags and ids."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from builders.holdout import says_held_out
from builders.narratives.streams import opened, plain_name
from shards.support.errors import InputError
from shards.tasks.traces import Recording

_RELEASED = re.compile(r"(.*?)(words|cleaned_tags|ids)\.txt")
_PARTS = ("words", "cleaned_tags", "ids")
_FIELD = rb'"%b"\s*:\s*"?([\w.-]*)'
_IMAGE, _ANNOTATOR, _DATASET = (
    re.compile(_FIELD % name) for name in (b"image_id", b"annotator_id", b"dataset_id")
)


@dataclass(frozen=True, slots=True)
class Line:
    path: Path
    number: int
    image: int | None
    """This is None for an image that is not COCO's."""
    annotator: str
    official_val: bool
    offset: int = 0
    released: tuple[bytes, bytes] | None = None
    """These are the words and tags. A recording is too large to keep, and is read at `offset`."""

    def __str__(self) -> str:
        return f"line {self.number} of {self.path}"

    def recording(self) -> Recording:
        with opened(self.path) as file:
            file.seek(self.offset)
            return Recording.parse(file.readline(), self)


class Sources:
    def __init__(self, root: Path) -> None:
        if not root.exists():
            raise InputError(f"{root} does not exist")
        folder = root if root.is_dir() else root.parent
        named = [path for path in sorted(root.rglob("[!.]*")) if path.is_file()] or [root]
        self.recorded = [path for path in named if plain_name(path).endswith((".jsonl", ".ndjson"))]
        self.released: list[list[Path]] = []
        self.notes: list[str] = []
        sets = {(p.parent, m[1]) for p in named if (m := _RELEASED.fullmatch(plain_name(p)))}
        for parent, prefix in sorted(sets):
            beside = {plain_name(path): path for path in sorted(parent.iterdir(), reverse=True)}
            names = [f"{prefix}{part}.txt" for part in _PARTS]
            if missing := [name for name in names if name not in beside]:
                self.notes.append(f"{prefix}* was left out, for want of {' and '.join(missing)}.")
            else:
                self.released.append([beside[name] for name in names])
        if not self.recorded and not self.released:
            raise InputError(
                f"{root} holds no narratives. {''.join(f'{note} ' for note in self.notes)}Put in "
                f"{folder} the *.jsonl of https://google.github.io/localized-narratives, or the "
                "words, cleaned_tags and ids of google-research/trecs_image_generation."
            )

    @property
    def paths(self) -> list[Path]:
        return [*self.recorded, *(path for three in self.released for path in three)]

    def lines(self) -> Iterator[Line]:
        for three in self.released:
            yield from _released(*three)
        for path in self.recorded:
            yield from _recorded(path)


def _recorded(path: Path) -> Iterator[Line]:
    """Pick out only each line's ids, so that the slow parsing can be spread over workers."""
    offset = 0
    with opened(path) as file:
        for number, text in enumerate(file, 1):
            if not text.isspace():
                image, annotator, dataset = (
                    match[1].decode() if (match := field.search(text)) else ""
                    for field in (_IMAGE, _ANNOTATOR, _DATASET)
                )
                of_coco = image.isdecimal() and "coco" in (dataset.lower() or "coco")
                coco_id = int(image) if of_coco else None
                yield Line(path, number, coco_id, annotator, says_held_out(dataset), offset)
            offset += len(text)


def _released(*paths: Path) -> Iterator[Line]:
    columns = []
    for path in paths:
        with opened(path) as file:
            columns.append(file.read().rstrip().splitlines())
    if len({len(column) for column in columns}) > 1:
        counts = ", ".join(f"{p} has {len(c):,}" for p, c in zip(paths, columns, strict=True))
        raise InputError(f"these files should have as many lines, but {counts}")
    official_val = says_held_out(paths[0].name)
    for number, (words, tags, name) in enumerate(zip(*columns, strict=True), 1):
        image, _, annotator = name.decode("utf-8-sig", "replace").strip().partition("_")
        coco_id = int(image) if image.isdecimal() else None
        yield Line(paths[0], number, coco_id, annotator, official_val, released=(words, tags))
