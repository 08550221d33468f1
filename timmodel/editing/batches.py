"""Triples as batches: scaled and tokenised by the loader, and augmented on the device."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import cv2
import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from shards.images.pixels import resize, size_of
from shards.instructions import swap_sides
from shards.masks import NO_BOX, Box
from shards.reader import ShardSet, Split
from shards.sample import Cues, Drawn, Meta, Record, check_sizes
from timmodel.config import TrainConfig
from timmodel.layers import centres
from timmodel.runs import TrainingData
from timmodel.text.tokens import note_unreadable, padded, tokenise
from timmodel.training.launch import data_fingerprint
from timmodel.training.loader import Arrays, ragged, working_size
from timmodel.training.objective import Batch

MAX_OBJECTS = 4
SIDES = {"left": -1, "right": 1, None: 0}
MAX_USUAL_TOKENS = 96
"""Batches are padded to the longest text surveyed, up to this. A longer text widens its batch."""
SURVEYED_SHARDS, SURVEYED_RECORDS, SURVEYED_IMAGES = 8, 256, 4
"""The survey reads this many shards, and this many records and images of each."""
IMAGES: tuple[str, ...] = ("source", "target", "mask")
BOXES = ("boxes", "objects")


def survey(data: ShardSet, config: TrainConfig, tokenizer: Tokenizer) -> TrainingData:
    """Settle the image size, instruction length and number of drawn objects of every batch."""
    split, sizes, texts, objects = data.split("train"), [], [], 1
    for shard in _surveyed(split):
        texts += [(r.key, r.instruction()) for r in split.records(shard, ["instruction.txt"])]
        for number, record in zip(range(SURVEYED_RECORDS), split.records(shard), strict=False):
            meta = record.meta()
            objects = max(objects, len(_drawn_objects(record, meta, meta.cues(record))))
            if number < SURVEYED_IMAGES:
                sizes.append(size_of(record.image("source")))
    note_unreadable(tokenizer, texts)
    longest = max(len(tokenise(tokenizer, text)) for text in {text for _, text in texts})
    widths, heights = zip(*sizes, strict=True)
    return TrainingData(
        fingerprint=data_fingerprint(data),
        label_space=split.space,
        size=working_size(config, (median(widths), median(heights))),
        tokens=min(MAX_USUAL_TOKENS, longest + -longest % 8),
        objects=min(MAX_OBJECTS, objects),
    )


def _surveyed(split: Split) -> Iterator[int]:
    """Yield evenly spaced shards of each folder, so that no small build in a mix is skipped."""
    folders = [file.location.rpartition("/")[0] for file in split.files]
    for _, group in groupby(range(len(folders)), folders.__getitem__):
        shards = list(group)
        yield from shards[:: -(-len(shards) // SURVEYED_SHARDS)]


def _drawn_objects(record: Record, meta: Meta, cues: Cues) -> list[Drawn]:
    """List the objects that are drawn anew, largest first. A moved label is warped instead."""
    if cues.drawn is None:
        copied = record.space and meta.source_box != NO_BOX
        return [] if copied else [Drawn(object=meta.object, box=meta.target_box)]
    return sorted(cues.drawn, key=lambda p: (p.box[0] - p.box[2]) * (p.box[3] - p.box[1]))


def _kind(name: str) -> int:
    return zlib.crc32(name.encode())


def _centred(boxes: list[Box], image: np.ndarray, count: int) -> np.ndarray:
    """Convert pixel boxes to (count, 4) rows of centre and size, where the image spans -1..1."""
    (width, height), rows = size_of(image), np.zeros((count, 4), np.float32)
    for row, (x0, y0, x1, y1) in zip(rows, boxes, strict=False):
        if x0 < x1 and y0 < y1:
            row[:2] = (x0 + x1) / width - 1, (y0 + y1) / height - 1
            row[2:] = 2 * (x1 - x0) / width, 2 * (y1 - y0) / height
    return rows


@dataclass(frozen=True)
class PrepareTriple:
    data: TrainingData
    tokenizer: Tokenizer
    mirror: bool
    unaligned: bool = False

    def __call__(self, record: Record) -> Arrays:
        """Decode a record. `tokens` is (2, L): the instruction, and its mirrored version.

        `named` is the class that the instruction expects to find in the source, or -1.
        """
        source, target, meta = record.image("source"), record.image("target"), record.meta()
        check_sizes(record, source, target)
        size, space, text = self.data.size, self.data.label_space, record.instruction()
        plain = tokenise(self.tokenizer, text)
        mirrored = tokenise(self.tokenizer, swap_sides(text)) if self.mirror else plain
        cues, count = meta.cues(record), self.data.objects
        objects, boxes = _drawn_objects(record, meta, cues), [meta.source_box, meta.target_box]
        kinds = [_kind(drawn.object) for drawn in objects] + [0] * count
        named = space.classes.index(meta.object) if space and meta.object in space.classes else -1
        row = {
            "source": resize(source, size),
            "target": resize(target, size),
            "tokens": ragged(padded([plain, mirrored], self.data.tokens)),
            "boxes": _centred(boxes, source, 2),
            "objects": _centred([drawn.box for drawn in objects], source, count),
            "object_kinds": np.array(kinds[:count]),
            "kind": np.array(_kind(meta.object)),
            "named": np.array(named if meta.source_box != NO_BOX else -1),
            "side": np.array(SIDES[cues.named_side]),
            "idempotent": np.array(cues.idempotent),
        }
        if not space:  # the mask of label maps is their difference, which the device takes itself
            mask = record.mask(source, target)
            row["mask"] = resize(object_components(mask, boxes) if self.unaligned else mask, size)
        return row


def object_components(mask: np.ndarray, boxes: list[Box]) -> np.ndarray:
    """Keep the mask's components that touch the edited object's boxes, or all if none does.

    The others are things that turned. A long run would learn them by heart, and smudge their like.
    """
    count, numbered = cv2.connectedComponents(mask)
    patches, kept = np.asarray(numbered, np.int32), np.zeros(count, np.uint8)
    for x0, y0, x1, y1 in np.maximum(boxes, 0):
        kept[patches[y0:y1, x0:x1]] = 1
    return mask * kept.take(patches) if kept[1:].any() else mask


def _replaced(batch: Batch, rows: Tensor, changes: Batch) -> Batch:
    return batch | {
        name: torch.where(rows.view(-1, *[1] * (new.ndim - 1)), new, batch[name])
        for name, new in changes.items()
    }


def mirror(batch: Batch, share: float) -> Batch:
    """Flip some samples, and give each the one of its two instructions that is then true."""
    plain, mirrored = batch["tokens"].unbind(1)
    batch = batch | {"tokens": plain}
    if not share:
        return batch
    flipped = {name: batch[name].flip(2) for name in IMAGES if name in batch}
    flipped |= {k: torch.cat([-batch[k][..., :1], batch[k][..., 1:]], -1) for k in BOXES}
    flipped |= {"tokens": mirrored, "side": -batch["side"]}
    return _replaced(batch, torch.rand(len(plain), device=plain.device) < share, flipped)


def add_no_ops(batch: Batch, share: float) -> Batch:
    """Turn a few samples into no-ops, whose instruction must change nothing.

    A model that never saw any would edit the next best thing. A label map gets its neighbour's
    instruction, if it lacks the class named, or lacks it on the side named. An RGB picture is
    swapped for its target, if that would come through the edit unchanged.
    """
    source = batch["source"]
    if "mask" in batch:
        possible = batch["idempotent"]
        changes = {"source": batch["target"], "mask": torch.zeros_like(batch["mask"])}
    else:
        named, side = batch["named"].roll(1), batch["side"].roll(1)
        columns = (source == named.byte()[:, None, None]).any(1)
        searched = side[:, None] * centres(source.shape[2], source.device) >= 0
        possible = (named >= 0) & ~(columns & searched).any(1)
        changes = {"tokens": batch["tokens"].roll(1, 0), "target": source}
    draws = torch.rand(len(source), device=source.device) * possible.float().mean()
    changes |= {name: torch.zeros_like(batch[name]) for name in BOXES}
    return _replaced(batch, possible & (draws < share), changes)
