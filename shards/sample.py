"""The triple that passes between all stages, its metadata, and its members in a shard."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar

import numpy as np
from pydantic import BaseModel, Json, ValidationError

from shards.images.files import read_image
from shards.images.mask_files import read_mask
from shards.images.pixels import encode_png, open_image, picture, quick_png, size_of
from shards.instructions import check_instruction, check_length
from shards.labels import LabelSpace
from shards.masks import NO_BOX, Box, difference_mask
from shards.support.errors import InputError

Kind = Literal["rgb", "labels", "mask", "instances", "text", "json"]
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
T = TypeVar("T")


class Drawn(BaseModel, frozen=True, defer_build=True):
    object: str
    box: Box
    """The box bounds the whole object, even where it is hidden or out of the image."""


class Cues(BaseModel, frozen=True, defer_build=True):
    """These are the keys of `extra` that the trainer reads. Any may be left out."""

    drawn: list[Drawn] | None = None
    """These objects are drawn anew. By default there is one: `object`, in `target_box`."""
    named_side: Literal["left", "right"] | None = None
    """The instruction says that its object is in this half of the image."""
    idempotent: bool = False
    """If set, the instruction would leave its own target as it is."""


class Meta(BaseModel, frozen=True, defer_build=True, coerce_numbers_to_str=True):
    """This holds what is known about an edit. Boxes bound the edited object's visible pixels."""

    scene: str = ""
    op: str = ""
    object: str = ""
    origin: str = ""
    source_box: Box = NO_BOX
    target_box: Box = NO_BOX
    extra: Json[dict[str, Any]] | dict[str, Any] = {}

    @classmethod
    def checked(cls, values: Any, origin: str) -> Self:
        return _checked(cls.model_validate, values, origin, depth=1)

    def encode(self) -> bytes:
        """Encode as JSON, with `extra` as a string so that all samples have the same schema."""
        extra = json.dumps(self.extra, sort_keys=True, separators=(",", ":"))
        return json.dumps(self.model_dump() | {"extra": extra}, separators=(",", ":")).encode()

    def cues(self, origin: Any) -> Cues:
        return _checked(Cues.model_validate, self.extra, f"the `extra` of {origin}")


def _checked(
    validate: Callable[[Any], T], values: object, origin: str, depth: int | None = None
) -> T:
    """Validate `values`. An error names the first `depth` parts of the faulty key's path."""
    try:
        return validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"][:depth]))
        raise InputError(f"{origin} is wrong: {key} {fault['msg']}") from None


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """Source and target are (H, W) label ids or (H, W, 3) RGB; the mask is (H, W). All uint8."""

    source: np.ndarray
    instruction: str
    target: np.ndarray
    mask: np.ndarray
    meta: Meta = field(default_factory=Meta)
    key: str = ""
    """The runner gives the key, so builders leave it empty."""
    source_instances: np.ndarray | None = None
    target_instances: np.ndarray | None = None
    """Where a build has them, these are (H, W) uint16 instance ids, in Cityscapes' encoding."""
    jpegs: tuple[bytes, bytes] | None = None
    """A builder may give the JPEG files that decode to the source and the target, to be stored."""

    @staticmethod
    def members(space: LabelSpace | None) -> dict[str, Kind]:
        image: Kind = "labels" if space else "rgb"
        return {
            "source.png": image,
            "target.png": image,
            "mask.png": "mask",
            "instruction.txt": "text",
            "json": "json",
        }

    @classmethod
    def read(cls, record: "Record") -> Self:
        source, target = record.image("source"), record.image("target")
        check_sizes(record, source, target)
        mask = record.mask(source, target)
        instances = record.instances("source"), record.instances("target")
        check_sizes(record, source, *(ids for ids in instances if ids is not None))
        return cls(
            source, record.instruction(), target, mask, record.meta(), record.key, *instances
        )

    @property
    def size(self) -> tuple[int, int]:
        return size_of(self.source)

    def shown(self, space: LabelSpace | None) -> tuple[str, dict[str, np.ndarray]]:
        images = {"source": self.source, "target": self.target}
        return self.instruction, {name: picture(image, space) for name, image in images.items()}

    def encode(self, space: LabelSpace | None) -> dict[str, bytes]:
        self.check(space, f"a sample of {self.meta.scene}")
        if self.jpegs:
            images = {"source.jpg": self.jpegs[0], "target.jpg": self.jpegs[1]}
        else:
            images = {
                "source.png": encode_png(self.source, space),
                "target.png": encode_png(self.target, space),
            }
        for role, ids in ("source", self.source_instances), ("target", self.target_instances):
            if ids is not None:
                images[f"{role}_instances.png"] = quick_png(ids.astype(np.uint16, copy=False))
        return images | {
            "mask.png": encode_png(self.mask),
            "instruction.txt": self.instruction.encode(),
            "json": self.meta.encode(),
        }

    def check(self, space: LabelSpace | None, origin: object) -> None:
        check_instruction(self.instruction, f"the instruction of {origin}")
        check_sizes(origin, self.source, self.target, self.mask)
        self.meta.cues(origin)
        if space:
            space.check(self.source, origin)
            space.check(self.target, origin)

    def digest(self) -> int:
        """Hash the decoded triple, so that no PNG encoder or shard layout affects the result."""
        digest = hashlib.sha256(f"{self.source.shape} {self.instruction}".encode())
        digest.update(self.source.tobytes())
        digest.update(self.target.tobytes())
        return int.from_bytes(digest.digest())


def member_kinds(names: Iterable[str], usual: Mapping[str, Kind]) -> dict[str, Kind]:
    """Give the kind of each member, whatever its suffix. `usual` are those of its task."""
    kinds = {name.partition(".")[0]: kind for name, kind in usual.items()}
    return {name: kinds.get(name.partition(".")[0], "instances") for name in names}


def content_fingerprint(digests: Iterable[int]) -> str:
    """Name a set of samples by their digests, or sums of them, in any order."""
    return f"{sum(digests) % 2**64:016x}"


def check_sizes(origin: object, *images: np.ndarray) -> None:
    if len(sizes := {size_of(image) for image in images}) > 1:
        found = " and ".join(f"{width}x{height}" for width, height in sorted(sizes))
        raise InputError(f"{origin} has images of different sizes: {found}")


@dataclass(frozen=True, slots=True)
class Record:
    """A record is a sample as it lies in a shard. Each member is decoded only when asked for."""

    key: str
    members: dict[str, bytes]
    shard: str
    space: LabelSpace | None
    built: bool = True
    """If set, a manifest vouches for it. Other people's members are read as users' files are."""

    def __str__(self) -> str:
        return f"sample {self.key} in {self.shard}"

    def rgb(self, name: str) -> np.ndarray:
        return read_image(self.picture(name), None, f"the {name} of {self}").pixels

    def image(self, name: str) -> np.ndarray:
        """Decode an image as label ids if the shards have a label space, and otherwise as RGB."""
        if not (self.space and self.built):
            return read_image(self.picture(name), self.space, f"the {name} of {self}").pixels
        self.space.check(labels := self._plane(name), self)
        return labels

    def mask(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Decode the mask of this record's pair, or derive it if there is none."""
        if (mask := self.stored_mask()) is None:
            if not any(f"mask{suffix}" in self.members for suffix in IMAGE_SUFFIXES):
                return difference_mask(source, target)
            mask = read_mask(self.picture("mask"), f"the mask of {self}", source, target)
        check_sizes(self, source, mask)
        return mask

    def stored_mask(self) -> np.ndarray | None:
        """Decode the mask if it is a build's, which can be read without its pair."""
        return self._plane("mask") if self.built and "mask.png" in self.members else None

    def instances(self, name: str) -> np.ndarray | None:
        """Decode the instance map of the source or the target, if the sample has one."""
        if (file := self.members.get(f"{name}_instances.png")) is None:
            return None
        image = open_image(file, origin := f"the {name}'s instance map of {self}")
        if not image.mode.startswith("I"):
            raise InputError(f"{origin} is {image.mode}, and so cannot hold 16-bit instance ids")
        return np.asarray(image, np.uint16)

    def picture(self, name: str) -> bytes:
        return self._member(*(name + suffix for suffix in IMAGE_SUFFIXES))

    def instruction(self, member: str = "instruction.txt") -> str:
        try:
            text = self._member(member).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"the instruction of {self} is not UTF-8") from None
        check_length(text, f"the instruction of {self}")
        return text

    def meta(self) -> Meta:
        stored = self.members.get("json", b"{}")
        return _checked(Meta.model_validate_json, stored, f"the JSON of {self}", depth=1)

    def decode(self) -> Sample:
        return Sample.read(self)

    def _plane(self, name: str) -> np.ndarray:
        image = open_image(self.picture(name), f"the {name} of {self}")
        if image.mode not in ("P", "L", "1"):
            raise InputError(f"the {name} of {self} is {image.mode}, not a label map or mask")
        return np.asarray(image.convert("L") if image.mode == "1" else image)

    def _member(self, *names: str) -> bytes:
        for name in names:
            if name in self.members:
                return self.members[name]
        raise InputError(f"{self} has no {names[0]}; it holds {', '.join(self.members)}")
