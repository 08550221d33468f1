"""The sample of the `photos` task: a label map and the photograph that it describes."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from shards.images.pixels import encode_png, size_of
from shards.labels import LabelSpace
from shards.sample import Kind, Meta, Record, check_sizes


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    """`labels` is (H, W) and `photo` is (H, W, 3). Both are uint8."""

    labels: np.ndarray
    photo: np.ndarray
    meta: Meta = field(default_factory=Meta)
    key: str = ""

    @staticmethod
    def members(space: LabelSpace | None) -> dict[str, Kind]:
        return {"labels.png": "labels", "photo.png": "rgb", "json": "json"}

    @classmethod
    def read(cls, record: Record) -> Self:
        labels, photo = record.image("labels"), record.rgb("photo")
        check_sizes(record, labels, photo)
        return cls(labels, photo, record.meta(), record.key)

    @property
    def size(self) -> tuple[int, int]:
        return size_of(self.labels)

    def encode(self, space: LabelSpace | None) -> dict[str, bytes]:
        return {
            "labels.png": encode_png(self.labels, space),
            "photo.png": encode_png(self.photo),
            "json": self.meta.encode(),
        }

    def digest(self) -> int:
        content = repr(self.size).encode() + self.labels.tobytes() + self.photo.tobytes()
        return int.from_bytes(hashlib.sha256(content).digest())

    def shown(self, space: LabelSpace | None) -> tuple[str, dict[str, np.ndarray]]:
        assert space
        return self.meta.scene, {"labels": space.paint(self.labels), "photo": self.photo}
