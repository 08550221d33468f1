import math
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timmodel.metrics import retrieval
from timmodel.metrics.embeddings import Vector, feature_embedding, pixel_embedding
from timmodel.metrics.retrieval import Gallery

CLASSES = 5


def plain_vector(image):
    """Compute the pixel embedding by its definition, in whole numbers."""
    planes = np.eye(CLASSES, dtype=int)[image] if image.ndim == 2 else 2 * image.astype(int) - 255
    return planes.reshape(len(image) // 4, 4, -1, 4, planes.shape[2]).sum((1, 3)).ravel()


def brute_force_rank(query, wanted, targets, answers):
    """Rank by the signed square of the cosine, as an exact fraction."""
    best = {}
    for target, answer in zip(map(plain_vector, targets), answers, strict=True):
        product = int(plain_vector(query) @ target)
        score = Fraction(product * abs(product), int(target @ target) or 1)
        best[answer] = max(score, best.get(answer, score))
    return sum(score >= best[wanted] for answer, score in best.items() if answer != wanted)


def repainted(image, random, patches):
    image = image.copy()
    for y, x, height, width in random.integers((0, 0, 1, 1), (16, 24, 9, 9), (patches, 4)):
        paint = random.integers(CLASSES) if image.ndim == 2 else random.choice([0, 90, 255], 3)
        image[y : y + height, x : x + width] = paint
    return image


@given(
    seed=st.integers(0, 2**32),
    labels=st.booleans(),
    sketch=st.sampled_from([1, 20, 1000]),
    probes=st.sampled_from([1, 4, 32]),
    depth=st.sampled_from([1, 5, 100]),
)
def test_pruning_gives_the_ranks_of_brute_force(seed, labels, sketch, probes, depth):
    random = np.random.default_rng(seed)
    scenes = [repainted(np.zeros((16, 24, 3)[: 3 - labels], np.uint8), random, 9) for _ in range(3)]
    targets = [repainted(scenes[n % 3], random, random.integers(3)) for n in range(20)]
    answers = random.integers(16, size=20)
    queries = [repainted(target, random, random.choice([0, 1, 2, 30])) for target in targets[:8]]
    embedding = pixel_embedding((24, 16), CLASSES if labels else None)
    limits = {"SKETCH_DIMENSIONS": sketch, "PROBES": probes, "SPOOL_BYTES": 999, "BLOCK_VALUES": 99}
    with patch.multiple(retrieval, **limits):
        gallery = Gallery(embedding.grid, embedding.embed(targets))
        ranks = gallery.ranks(embedding.embed(queries), answers[:8], answers, depth)
    exact = [brute_force_rank(q, answers[n], targets, answers) for n, q in enumerate(queries)]
    assert ranks.tolist() == [min(rank, depth) for rank in exact]


@pytest.mark.parametrize("shape", [(16, 24), (16, 24, 3)])
def test_cosines_are_those_of_pooled_pixels(shape):
    images = np.random.default_rng(0).integers(256 if shape[2:] else CLASSES, size=(4, *shape))
    embedding = pixel_embedding((24, 16), None if shape[2:] else CLASSES)
    vectors = embedding.embed(images.astype(np.uint8))
    units = np.array([v / np.linalg.norm(v) for v in map(plain_vector, images)])
    assert Gallery(embedding.grid, vectors).cosines(vectors) == pytest.approx(units @ units.T)


def test_one_pixel_tells_two_large_maps_apart():
    first = np.zeros((1024, 2048), np.uint8)
    second = first.copy()
    second[500, 500] = 1
    embedding = pixel_embedding((2048, 1024), 2)
    vectors = embedding.embed([first, second])
    ranks = Gallery(embedding.grid, vectors).ranks(vectors * 2, [0, 1, 1, 0], np.arange(2), 5)
    assert ranks.tolist() == [0, 0, 1, 1]


def test_a_vector_of_zeros_ties_with_everything():
    gallery = Gallery((1, 1, 3), map(Vector, np.eye(3)))
    assert gallery.ranks([Vector(np.zeros(3))], [0], np.arange(3), 5).tolist() == [2]


def test_any_size_is_embedded_on_one_grid():
    embedding = pixel_embedding((30, 18), None)
    vectors = embedding.embed([np.zeros((*size, 3), np.uint8) for size in [(18, 30), (7, 99)]])
    assert [len(vector.values) for vector in vectors] == [math.prod(embedding.grid)] * 2


def test_encoder_features_are_pooled():
    features = np.arange(2 * 4 * 8, dtype=np.float32).reshape(1, 2, 4, 8)
    embedding = feature_embedding(lambda images: features, np.zeros((16, 32), np.uint8))
    assert embedding.grid == (1, 2, 2)
    assert embedding.embed([None])[0].values.tolist() == [13.5, 45.5, 17.5, 49.5]
