"""The samples under test, and their targets as a gallery to retrieve from."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from shards.reader import ShardSet
from shards.sample import Meta, Record, content_fingerprint
from shards.support.console import progress
from shards.support.errors import InputError
from timmodel.metrics.embeddings import Embedding, Vector
from timmodel.metrics.retrieval import Gallery

BATCH_PIXELS = 2**23
MAX_BATCH = 256
DEPTH = 5
"""Ranks are followed this far, which is all that Recall@5 needs."""


class Match(NamedTuple):
    position: int
    cosine: float


class ScoredSplit:
    """The samples under test are one split of some shards, or its first `limit` samples."""

    def __init__(self, shards: ShardSet, split: str, limit: int | None = None) -> None:
        if limit is not None and limit < 1:
            raise InputError(f"--limit must be 1 or more, not {limit}")
        self.shards, self.name, self.split = shards, split, shards.split(split)
        self.space = shards.label_space
        self.split.check()
        self.count = min(len(self.split), limit or len(self.split))
        self.example = self.split.record(0).image("target")
        stated = shards.whole(split) if self.count == len(self.split) else None
        frozen = stated and split == "test" and shards.manifest
        self.benchmark = frozen.benchmark if frozen else None
        self.fingerprint = (stated and stated.fingerprint) or content_fingerprint(
            record.decode().digest() for record in self.records()
        )

    def records(self, only: Sequence[str] | None = None) -> Iterator[Record]:
        return islice(self.split.records(only=only), self.count)

    def batches(self, title: str) -> Iterator[list[Record]]:
        height, width = self.example.shape[:2]
        size, records = min(MAX_BATCH, max(1, BATCH_PIXELS // (height * width))), self.records()
        with progress(title, self.count) as advance:
            while batch := list(islice(records, size)):
                yield batch
                advance(len(batch))


class Targets:
    """The gallery has each target once. Equal pixels or an equal `target_scene` make one answer."""

    def __init__(self, scored: ScoredSplit, embedding: Embedding) -> None:
        self.embedding = embedding
        self.metas: list[Meta] = []
        self._positions: list[int] = []
        self._items: list[int] = []
        self._gallery = Gallery(embedding.grid, self._distinct(scored))
        self.count, self._answers = self._group()

    def answer(self, position: int) -> int:
        return int(self._answers[self._items[position]])

    def ranks(self, images: Sequence[np.ndarray], positions: Sequence[int]) -> np.ndarray:
        """Count the wrong answers that each image retrieves before its own, up to `DEPTH`."""
        wanted = [self.answer(position) for position in positions]
        return self._gallery.ranks(self.embedding.embed(images), wanted, self._answers, DEPTH)

    def nearest(self, images: Sequence[np.ndarray], top: int) -> Iterator[list[Match]]:
        """Yield, for each image, the best target of each of the `top` nearest answers."""
        for cosines in self._gallery.cosines(self.embedding.embed(images)):
            order = np.argsort(-cosines, kind="stable")
            firsts = np.sort(np.unique(self._answers[order], return_index=True)[1])
            yield [Match(self._positions[i], float(cosines[i])) for i in order[firsts[:top]]]

    def _distinct(self, scored: ScoredSplit) -> Iterator[Vector]:
        seen: dict[tuple[object, bytes], int] = {}
        for batch in scored.batches("Reading targets"):
            fresh = []
            for record in batch:
                target = record.image("target")
                digest = hashlib.sha256(target.tobytes()).digest()
                item = seen.setdefault((target.shape, digest), len(seen))
                if item == len(self._positions):
                    self._positions.append(len(self._items))
                    fresh.append(target)
                self._items.append(item)
                self.metas.append(record.meta())
            yield from self.embedding.embed(fresh) if fresh else ()

    def _group(self) -> tuple[int, np.ndarray]:
        firsts: dict[str, int] = {}
        linked = [
            firsts.setdefault(str(meta.extra["target_scene"]), item)
            if meta.extra.get("target_scene") not in (None, "")
            else item
            for item, meta in zip(self._items, self.metas, strict=True)
        ]
        links = coo_array((np.ones(len(linked)), (self._items, linked)), (len(self._gallery),) * 2)
        return connected_components(links, directed=False)
