"""Triples as the trainer wants them: one size, tokenised, and with their boxes in -1..1."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import numpy as np
from tokenizers import Tokenizer

from shards.images import resize, size_of
from shards.masks import difference_mask
from shards.reader import Split
from shards.sample import Record, check_sizes
from shards.settings import fingerprint
from shards.words import swap_sides
from shards.writer import file_sha256
from timmodel.config import TrainConfig
from timmodel.runs import Data
from timmodel.tokens import padded, tokenise
from timmodel.training.loader import Arrays

STRIDE = 8
MIN_SIDE = 32
MAX_TRAINING_TOKENS = 96
SURVEYED_SHARDS, SURVEYED_TEXTS, SURVEYED_IMAGES = 8, 256, 4
"""How much is read to settle the sizes: so many shards, and so many samples of each."""


def working_size(config: TrainConfig, native: tuple[float, float]) -> tuple[int, int]:
    """`native`, scaled down to the pixel budget, with sides that the networks can halve thrice."""
    scale = min(1, (config.pixels / (native[0] * native[1])) ** 0.5)
    sides = config.size or [side * scale for side in native]
    width, height = (max(MIN_SIDE, int(side / STRIDE + 0.5) * STRIDE) for side in sides)
    return width, height


def survey(split: Split, config: TrainConfig, tokenizer: Tokenizer) -> Data:
    """Settle the one image size and instruction length that every batch will have."""
    sizes, longest = [], 0
    for shard in _surveyed(split):
        for number, record in zip(range(SURVEYED_TEXTS), split.records(shard), strict=False):
            longest = max(longest, len(tokenise(tokenizer, record.instruction(), record)))
            if number < SURVEYED_IMAGES:
                sizes.append(size_of(record.image("source")))
    widths, heights = zip(*sizes, strict=True)
    return Data(
        fingerprint=data_fingerprint(split),
        label_space=split.space,
        size=working_size(config, (median(widths), median(heights))),
        tokens=min(MAX_TRAINING_TOKENS, longest + -longest % 8),
    )


def _surveyed(split: Split) -> Iterator[int]:
    """Evenly spaced shards of each folder, so that a small build in a mix is not passed over."""
    folders = [file.location.rpartition("/")[0] for file in split.files]
    for _, group in groupby(range(len(folders)), folders.__getitem__):
        shards = list(group)
        yield from shards[:: -(-len(shards) // SURVEYED_SHARDS)]


def data_fingerprint(split: Split) -> str:
    """Names the shards by content, so that a run resumes wherever they have moved."""
    return fingerprint([f.info.sha256 if f.info else file_sha256(f.local()) for f in split.files])


@dataclass(frozen=True)
class PrepareTriple:
    data: Data
    tokenizer: Tokenizer
    mirror: bool

    def __call__(self, record: Record) -> Arrays:
        """`tokens` is (2, L): the instruction, and that of the mirrored sample."""
        source, target, meta = record.image("source"), record.image("target"), record.meta()
        check_sizes(record, source, target)
        size, space, text = self.data.size, self.data.label_space, record.instruction()
        plain = tokenise(self.tokenizer, text, record)
        mirrored = self.tokenizer.encode(swap_sides(text)) if self.mirror else plain
        corners = np.reshape([meta.source_box, meta.target_box], (2, 2, 2)) / size_of(source)
        boxes = np.hstack([corners.sum(1) - 1, 2 * (corners[:, 1] - corners[:, 0])])
        named = space.classes.index(meta.object) if space and meta.object in space.classes else -1
        row = {
            "source": resize(source, size),
            "target": resize(target, size),
            "tokens": padded([plain, mirrored], self.data.tokens),
            "boxes": np.where((boxes[:, 2:] > 0).all(1, keepdims=True), boxes, 0).astype(
                np.float32
            ),
            "named": np.array(named),
        }
        if not space:  # the mask of label maps is their difference, which the device takes itself
            mask = record.stored_mask()
            row["mask"] = resize(difference_mask(source, target) if mask is None else mask, size)
        return row
