"""The sample of the `narratives` task: tagged words, their trace, and the image they describe."""

import hashlib
import io
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import cv2
import numpy as np
from PIL import Image

from shards.images.pixels import encode_png, open_image, size_of
from shards.labels import UNLABELLED, LabelSpace, coco_stuff
from shards.sample import Kind, Meta, Record, check_sizes
from shards.support.errors import InputError
from shards.tasks.traces import in_pixels

FIRST_STUFF = 91
"""Lower label ids are things, which can be counted."""
JPEG_QUALITY = 92
TRACE_COLOUR = (0, 0, 0)

NARRATED, WORDS_ONLY, IMAGE_ONLY = "narrated", "words only", "image only"
"""These are the values of `op`. A sample always has every member, if only empty or blank."""


@dataclass(frozen=True, slots=True, eq=False)
class Narrative:
    words: list[str]
    tags: np.ndarray
    """Each word has a label id."""
    trace: np.ndarray
    """The (N, 3) rows are x and y from 0 to 1, and the number of the spoken word. N may be 0."""
    layout: np.ndarray
    """The layout holds (H, W) label ids."""
    instances: np.ndarray
    """This (H, W) uint8 map holds each thing's number, and 0 elsewhere."""
    photo: np.ndarray
    """The photo is (H, W, 3), and is black if there is none."""
    meta: Meta = field(default_factory=Meta)
    key: str = ""

    @staticmethod
    def members(space: LabelSpace | None) -> dict[str, Kind]:
        return {
            "layout.png": "labels",
            "instances.png": "mask",
            "photo.jpg": "rgb",
            "words.txt": "text",
            "tags.txt": "text",
            "trace.txt": "text",
            "json": "json",
        }

    @classmethod
    def read(cls, record: Record) -> Self:
        words, tags = tagged_words(record)
        layout, photo = record.image("layout"), record.rgb("photo")
        stored = record.members.get("instances.png", b"")
        instances = np.asarray(open_image(stored, f"the instances of {record}"))
        check_sizes(record, layout, instances, photo)
        try:
            trace = np.array(record.members.get("trace.txt", b"").split(), float).reshape(-1, 3)
        except ValueError:
            raise InputError(f"the trace of {record} is not rows of x, y and word") from None
        return cls(words, tags, trace, layout, instances, photo, record.meta(), record.key)

    @property
    def size(self) -> tuple[int, int]:
        return size_of(self.layout)

    def encode(self, space: LabelSpace | None) -> dict[str, bytes]:
        # As PNG, the photos of COCO would take six times the room.
        Image.fromarray(self.photo).save(photo := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
        return {
            "layout.png": encode_png(self.layout, space),
            "instances.png": encode_png(self.instances),
            "photo.jpg": photo.getvalue(),
            **self._texts(),
            "json": self.meta.encode(),
        }

    def digest(self) -> int:
        """Hash all but the photo, whose pixels depend on the JPEG encoder."""
        parts = [*self._texts().values(), self.layout.tobytes(), self.instances.tobytes()]
        return int.from_bytes(hashlib.sha256(b"\0".join(parts)).digest())

    def shown(self, space: LabelSpace | None) -> tuple[str, dict[str, np.ndarray]]:
        layout = coco_stuff().paint(self.layout)
        for point in in_pixels(self.trace, self.size).tolist():
            cv2.circle(layout, point, 1, TRACE_COLOUR, cv2.FILLED)
        return " ".join(self.words), {"layout": layout, "photo": self.photo}

    def _texts(self) -> dict[str, bytes]:
        names = list(tag_ids())
        rows = "%.3f %.3f %d\n" * len(self.trace) % tuple(self.trace.ravel().tolist())
        return {
            "words.txt": " ".join(self.words).encode(),
            "tags.txt": " ".join(names[tag] for tag in self.tags).encode(),
            "trace.txt": rows.encode(),
        }


@cache
def tag_ids() -> dict[str, int]:
    """Map tags to ids. A tag is a class name with hyphens for spaces; two more mean no class."""
    ids = {name.replace(" ", "-"): number for number, name in enumerate(coco_stuff().classes)}
    return ids | {"other": UNLABELLED, "background": UNLABELLED}


def parse_tagged(words: bytes, tags: bytes, origin: object) -> tuple[list[str], np.ndarray]:
    """Parse a line of words and a line of tags, from a shard or the TRECS authors' files."""
    try:
        said, names = words.decode("utf-8-sig").split(), tags.decode("utf-8-sig").split()
        ids = np.array([tag_ids()[name] for name in names], np.uint8)
    except UnicodeDecodeError:
        raise InputError(f"{origin} is not UTF-8") from None
    except KeyError as error:
        raise InputError(f"{origin} has the tag {error}, which is no class of COCO-Stuff") from None
    if len(said) != len(ids):
        raise InputError(f"{origin} has {len(said)} words but {len(ids)} tags")
    return said, ids


def tagged_words(record: Record) -> tuple[list[str], np.ndarray]:
    """Read a record's words and tags without decoding any picture."""
    members = record.members
    return parse_tagged(members.get("words.txt", b""), members.get("tags.txt", b""), record)
