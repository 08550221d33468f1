"""Exact cosine retrieval, without the product of every query and every target.

A label map's vector has 278K dimensions at 512x256. Each vector gets a short sketch: its
projection on a coarse pooling, then the length of what that leaves out. By Cauchy-Schwarz the
product of two sketches is at least the cosine, so only the few targets whose bound reaches the
right answer's cosine are read back and compared in full.
"""

import math
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from timmodel.metrics.embeddings import Vector

SKETCH_DIMENSIONS = 1100
ROUNDING = 1e-4
"""Bounds are raised by this much, which is more than float32 rounding can take from them."""
TIE = 1e-12
"""Cosines this close are equal. One changed label in 2048x1024 moves a cosine by 3e-8."""
PROBES = 32
"""A query is compared with this many rivals alone, and with the rest in batched products."""
BLOCK_VALUES = 2**23
SPOOL_BYTES = 2**27
"""Vectors beyond this much go to a temporary file."""


class Gallery:
    """A gallery holds the targets' vectors, numbered in the order given."""

    def __init__(self, grid: tuple[int, int, int], vectors: Iterable[Vector]) -> None:
        self._buckets = _coarse_pooling(grid)
        self._bucket_weights = np.bincount(self._buckets) ** -0.5
        self._query = np.zeros(math.prod(grid))
        self._file = tempfile.SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._spans: list[list[tuple[int, int, np.dtype]]] = []
        sketches, lengths = bytearray(), []
        for vector in vectors:
            self._spans.append([self._write(part) for part in vector if part is not None])
            lengths.append(_length(vector))
            sketches += self._sketch(vector, lengths[-1]).tobytes()
        self._lengths = np.array(lengths)
        self._sketches = np.frombuffer(sketches, np.float32).reshape(len(lengths), -1)

    def __len__(self) -> int:
        return len(self._lengths)

    def ranks(
        self, queries: Sequence[Vector], wanted: Sequence[int], answers: np.ndarray, depth: int
    ) -> np.ndarray:
        """Count for each query the other answers that do as well as the wanted one, up to `depth`.

        `answers` holds each target's answer. Targets that share one count once, by their best.
        """
        lengths = [_length(query) for query in queries]
        sketches = np.stack([self._sketch(*pair) for pair in zip(queries, lengths, strict=True)])
        # By torch, since NumPy's threads would go on spinning beside the model's.
        bounds = (torch.from_numpy(sketches) @ torch.from_numpy(self._sketches).T).numpy()
        bounds += np.float32(ROUNDING)
        bars, ahead, undecided = np.zeros(len(queries)), [set[int]() for _ in queries], {}
        for n, query in enumerate(queries):
            right = answers == wanted[n]
            at = _places(query)
            self._query[at] = query.values
            bars[n] = max(map(self._product, np.flatnonzero(right).tolist())) - TIE * lengths[n]
            rivals = np.flatnonzero((bounds[n] >= bars[n] / lengths[n]) & ~right)
            for rival in _largest(bounds[n], rivals, PROBES):
                if self._product(rival) >= bars[n]:
                    ahead[n].add(answers[rival])
                    if len(ahead[n]) == depth:
                        break
            self._query[at] = 0
            if len(ahead[n]) < depth and len(rivals) > PROBES:
                undecided[n] = rivals
        if undecided:
            scanned = np.zeros(len(self), bool)
            for rivals in undecided.values():
                scanned[rivals] = True
            items = np.flatnonzero(scanned)
            products = self._products([queries[n] for n in undecided], items)
            for n, row in zip(undecided, products, strict=True):
                ahead[n] = set(np.unique(answers[items[row >= bars[n]]])) - {wanted[n]}
        return np.minimum([len(found) for found in ahead], depth)

    def cosines(self, queries: Sequence[Vector]) -> np.ndarray:
        """Return all (queries, targets) cosines, which is practical for a few queries only."""
        lengths = np.array([_length(query) for query in queries])
        return self._products(queries, np.arange(len(self))) / lengths[:, None]

    def _product(self, item: int) -> float:
        """Return a target's cosine with the query in `_query`, times that query's length."""
        vector = self._read(item)
        met = self._query if vector.at is None else self._query.take(vector.at)
        return _dot(met, vector.values.astype(np.float64)) / self._lengths[item]

    def _products(self, queries: Sequence[Vector], items: np.ndarray) -> np.ndarray:
        columns = self._matrix(queries).T
        blocks = math.ceil(len(items) * len(self._read(0).values) / BLOCK_VALUES)
        rows = [
            self._matrix([self._read(item) for item in block]) @ columns
            for block in np.array_split(items, min(blocks, len(items)))
        ]
        dense = [row if isinstance(row, np.ndarray) else row.toarray() for row in rows]
        return np.concatenate(dense).T / self._lengths[items]

    def _matrix(self, vectors: Sequence[Vector]) -> Any:
        values = np.concatenate([vector.values for vector in vectors], dtype=np.float64)
        if vectors[0].at is None:
            return values.reshape(len(vectors), -1)
        from scipy.sparse import csr_array

        places = np.concatenate([vector.at for vector in vectors if vector.at is not None])
        starts = np.cumsum([0, *(len(vector.values) for vector in vectors)])
        return csr_array((values, places, starts), (len(vectors), len(self._query)))

    def _sketch(self, vector: Vector, length: float) -> np.ndarray:
        buckets = self._buckets if vector.at is None else self._buckets.take(vector.at)
        sums = np.bincount(buckets, vector.values, len(self._bucket_weights))
        coarse = sums * self._bucket_weights / length
        return np.append(coarse, math.sqrt(max(0, 1 - _dot(coarse, coarse)))).astype(np.float32)

    def _write(self, part: np.ndarray) -> tuple[int, int, np.dtype]:
        return self._file.tell(), self._file.write(part.tobytes()), part.dtype

    def _read(self, item: int) -> Vector:
        parts = []
        for offset, size, dtype in self._spans[item]:
            self._file.seek(offset)
            parts.append(np.frombuffer(self._file.read(size), dtype))
        return Vector(*parts)


def _coarse_pooling(grid: tuple[int, int, int]) -> np.ndarray:
    """Map a vector's coordinates to its sketch's, pooling as finely as the sketch allows."""
    rows, columns, channels = grid
    side = 1
    while -(-rows // side) * -(-columns // side) > max(1, SKETCH_DIMENSIONS // channels):
        side += 1
    cells = np.arange(rows)[:, None] // side * -(-columns // side) + np.arange(columns) // side
    return (cells[..., None] * channels + np.arange(channels)).ravel()


def _places(vector: Vector) -> np.ndarray | slice:
    return slice(None) if vector.at is None else vector.at.astype(np.intp)


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """Multiply without BLAS, which would wake its threads each time, beside those of the model."""
    return float(np.einsum("i,i", a, b))


def _length(vector: Vector) -> float:
    """Return the norm, or 1 for a vector of zeros, whose cosines are then all 0."""
    values = vector.values.astype(np.float64)
    return math.sqrt(_dot(values, values)) or 1.0


def _largest(bounds: np.ndarray, items: np.ndarray, count: int) -> np.ndarray:
    if len(items) > count:
        items = items[np.argpartition(-bounds[items], count)[:count]]
    return items[np.argsort(-bounds[items])]
