"""Triples as the trainer wants them: one size, tokenised, and with their boxes in -1..1."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import numpy as np
from tokenizers import Tokenizer

from shards.images import resize, size_of
from shards.masks import NO_BOX, Box
from shards.reader import ShardSet, Split
from shards.sample import Cues, Drawn, Meta, Record, check_sizes
from shards.words import swap_sides
from timmodel.config import TrainConfig
from timmodel.nets.layers import STRIDE
from timmodel.runs import Data
from timmodel.tokens import note_unreadable, padded, tokenise
from timmodel.training.alignment import own_patches
from timmodel.training.launch import data_fingerprint
from timmodel.training.loader import Arrays, ragged

MAX_PIECES = 4
SIDES = {"left": -1, "right": 1, None: 0}
MIN_SIDE = 32
MAX_USUAL_TOKENS = 96
"""Batches are padded to the longest text surveyed, up to this. A longer text widens its batch."""
SURVEYED_SHARDS, SURVEYED_RECORDS, SURVEYED_IMAGES = 8, 256, 4
"""How much is read to settle the sizes: so many shards, and so many samples of each."""


def working_size(config: TrainConfig, native: tuple[float, float]) -> tuple[int, int]:
    """`native`, scaled down to the pixel budget, with sides that the networks can halve thrice."""
    scale = min(1, (config.pixels / (native[0] * native[1])) ** 0.5)
    sides = config.size or [side * scale for side in native]
    width, height = (max(MIN_SIDE, int(side / STRIDE + 0.5) * STRIDE) for side in sides)
    return width, height


def survey(data: ShardSet, config: TrainConfig, tokenizer: Tokenizer) -> Data:
    """Settle the image size, instruction length and number of pieces of every batch."""
    split, sizes, texts, pieces = data.split("train"), [], [], 1
    for shard in _surveyed(split):
        texts += [(r.key, r.instruction()) for r in split.records(shard, ["instruction.txt"])]
        for number, record in zip(range(SURVEYED_RECORDS), split.records(shard), strict=False):
            meta = record.meta()
            pieces = max(pieces, len(_pieces(record, meta, meta.cues(record))))
            if number < SURVEYED_IMAGES:
                sizes.append(size_of(record.image("source")))
    note_unreadable(tokenizer, texts)
    longest = max(len(tokenise(tokenizer, text)) for text in {text for _, text in texts})
    widths, heights = zip(*sizes, strict=True)
    return Data(
        fingerprint=data_fingerprint(data),
        label_space=split.space,
        size=working_size(config, (median(widths), median(heights))),
        tokens=min(MAX_USUAL_TOKENS, longest + -longest % 8),
        pieces=min(MAX_PIECES, pieces),
    )


def _surveyed(split: Split) -> Iterator[int]:
    """Evenly spaced shards of each folder, so that a small build in a mix is not passed over."""
    folders = [file.location.rpartition("/")[0] for file in split.files]
    for _, group in groupby(range(len(folders)), folders.__getitem__):
        shards = list(group)
        yield from shards[:: -(-len(shards) // SURVEYED_SHARDS)]


def _pieces(record: Record, meta: Meta, cues: Cues) -> list[Drawn]:
    """What is drawn anew, largest first. A moved label is copied instead."""
    if cues.drawn is None:
        copied = record.space and meta.source_box != NO_BOX
        return [] if copied else [Drawn(object=meta.object, box=meta.target_box)]
    return sorted(cues.drawn, key=lambda p: (p.box[0] - p.box[2]) * (p.box[3] - p.box[1]))


def _kind(name: str) -> int:
    return zlib.crc32(name.encode())


def _centred(boxes: list[Box], image: np.ndarray, count: int) -> np.ndarray:
    """(count, 4): as the networks have boxes."""
    (width, height), rows = size_of(image), np.zeros((count, 4), np.float32)
    for row, (x0, y0, x1, y1) in zip(rows, boxes, strict=False):
        if x0 < x1 and y0 < y1:
            row[:2] = (x0 + x1) / width - 1, (y0 + y1) / height - 1
            row[2:] = 2 * (x1 - x0) / width, 2 * (y1 - y0) / height
    return rows


@dataclass(frozen=True)
class PrepareTriple:
    data: Data
    tokenizer: Tokenizer
    mirror: bool
    unaligned: bool = False

    def __call__(self, record: Record) -> Arrays:
        """`tokens` is (2, L): the instruction, and that of the mirrored sample.

        `named` is the class that the instruction expects to find in the source, or -1.
        """
        source, target, meta = record.image("source"), record.image("target"), record.meta()
        check_sizes(record, source, target)
        size, space, text = self.data.size, self.data.label_space, record.instruction()
        plain = tokenise(self.tokenizer, text)
        mirrored = tokenise(self.tokenizer, swap_sides(text)) if self.mirror else plain
        cues, count = meta.cues(record), self.data.pieces
        pieces, boxes = _pieces(record, meta, cues), [meta.source_box, meta.target_box]
        kinds = [_kind(piece.object) for piece in pieces] + [0] * count
        named = space.classes.index(meta.object) if space and meta.object in space.classes else -1
        row = {
            "source": resize(source, size),
            "target": resize(target, size),
            "tokens": ragged(padded([plain, mirrored], self.data.tokens)),
            "boxes": _centred(boxes, source, 2),
            "pieces": _centred([piece.box for piece in pieces], source, count),
            "piece_kinds": np.array(kinds[:count]),
            "kind": np.array(_kind(meta.object)),
            "named": np.array(named if meta.source_box != NO_BOX else -1),
            "side": np.array(SIDES[cues.named_side]),
            "idempotent": np.array(cues.idempotent),
        }
        if not space:  # the mask of label maps is their difference, which the device takes itself
            mask = record.mask(source, target)
            row["mask"] = resize(own_patches(mask, boxes) if self.unaligned else mask, size)
        return row
