"""The training images' masks, kept in the run folder so that drawing needs no shards."""

from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch

from shards.images.pixels import open_image
from shards.labels import UNLABELLED
from shards.reader import Split
from shards.sample import Record
from shards.support.console import progress, tracked
from shards.support.errors import InputError
from shards.support.pools import parallel_map
from shards.tasks.narratives import WORDS_ONLY
from timmodel.metrics.backbones import load_backbone
from timmodel.runs import load_tensors, serialised

BANK = "bank.safetensors"
MEMBERS = ("layout.png", "instances.png")


@dataclass(frozen=True, eq=False)
class Bank:
    scenes: list[str]
    areas: np.ndarray
    """These (N, classes) values are the share of each image that each class takes."""
    features: np.ndarray
    """The photos' features are (N, D). D is 0 without an image encoder."""
    files: np.ndarray
    """The PNGs of each image's layout and instances lie end to end in these bytes."""
    ends: np.ndarray

    @classmethod
    def collect(cls, split: Split, image_encoder: str, device: str) -> Self:
        """Collect each image of `split` once. There may be none."""
        found: dict[str, tuple[int, np.ndarray, list[bytes]]] = {}
        first = 0
        with progress("Collecting masks", len(split)) as advance:
            surveys = parallel_map(partial(_survey, split), range(len(split.files)))
            for count, survey in zip(split.counts, surveys, strict=True):
                for scene, (place, shares, pngs) in survey.items():
                    found.setdefault(scene, (first + place, shares, pngs))
                first += count
                advance(count)
        positions, areas, pairs = zip(*found.values(), strict=True) if found else ((), (), ())
        files = [file for pair in pairs for file in pair]
        features = np.zeros((len(found), 0))
        if image_encoder and found:
            photos = (split.record(position).rgb("photo") for position in positions)
            encode = load_backbone(image_encoder, device)
            features = encode(tracked("Encoding photos", photos, len(positions))).features
        return cls(
            list(found),
            np.array(areas, np.float16).reshape(-1, UNLABELLED),
            features.astype(np.float16),
            np.frombuffer(bytearray().join(files), np.uint8),
            np.cumsum([0, *map(len, files)]),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / BANK).is_file():
            raise InputError(f"{folder} has no {BANK}. Copy the whole run folder.")
        tensors, notes = load_tensors(folder / BANK)
        return cls(notes["scenes"], **{name: tensor.numpy() for name, tensor in tensors.items()})

    def files_to_keep(self) -> dict[str, bytes]:
        arrays = {f.name: torch.from_numpy(getattr(self, f.name)) for f in fields(self)[1:]}
        return {BANK: serialised(arrays, {"scenes": self.scenes})}

    def __len__(self) -> int:
        return len(self.scenes)

    def layout(self, image: int) -> np.ndarray:
        return self._picture(2 * image)

    def instances(self, image: int) -> np.ndarray:
        return self._picture(2 * image + 1)

    def descriptors(self) -> np.ndarray:
        """Return what the dual encoder sees of the images: their class areas and features."""
        return np.concatenate([self.areas, self.features], axis=-1)

    def _picture(self, number: int) -> np.ndarray:
        file = self.files[self.ends[number] : self.ends[number + 1]].tobytes()
        return np.asarray(open_image(file, BANK))


def class_shares(labels: np.ndarray) -> np.ndarray:
    return np.bincount(labels.ravel(), minlength=UNLABELLED)[:UNLABELLED] / max(1, labels.size)


def _survey(split: Split, shard: int) -> dict[str, tuple[int, np.ndarray, list[bytes]]]:
    found: dict[str, tuple[int, np.ndarray, list[bytes]]] = {}
    for place, record in enumerate(split.records(shard, only=("json", *MEMBERS))):
        meta = record.meta()
        if meta.op != WORDS_ONLY and meta.scene not in found:
            shares = class_shares(record.image("layout")).astype(np.float16)
            if shares.any():
                found[meta.scene] = place, shares, [_member(record, name) for name in MEMBERS]
    return found


def _member(record: Record, name: str) -> bytes:
    if name not in record.members:
        raise InputError(f"{record} has no {name}")
    return record.members[name]
