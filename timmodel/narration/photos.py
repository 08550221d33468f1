"""The real photos against which the pictures of narratives are scored."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from shards.errors import InputError
from shards.narratives import WORDS_ONLY
from shards.reader import Split
from shards.sample import Record


def narrated_photos(split: Split, positions: list[int]) -> Iterator[np.ndarray]:
    if not _has_two(map(split.record, positions)):
        raise InputError(
            "pictures are scored against photos, and under two of these narratives have one. "
            "Build with COCO's images in --coco."
        )
    return _photos(map(split.record, positions))


def other_photos(train: Split | None, count: int) -> Iterator[np.ndarray] | None:
    """Their distance is what the number of images leaves to any method."""
    return islice(_photos(train.records()), count) if train and _has_two(train.records()) else None


def _has_two(records: Iterable[Record]) -> bool:
    return len(list(islice(_photos(records), 2))) == 2


def _photos(records: Iterable[Record]) -> Iterator[np.ndarray]:
    """Each image once, however many people narrated it."""
    seen = set()
    for record in records:
        if (meta := record.meta()).op != WORDS_ONLY and meta.scene not in seen:
            seen.add(meta.scene)
            if (photo := record.rgb("photo")).any():
                yield photo
