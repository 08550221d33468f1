"""Fréchet distance and Inception Score, on what a backbone makes of any set of images."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import rel_entr, softmax

from shards.images.pixels import resize
from shards.support.console import log
from shards.support.errors import InputError

if TYPE_CHECKING:
    from timmodel.metrics.backbones import Backbone

MIN_IMAGES = 2048
SPLITS = 10
"""The Inception Score is averaged over this many splits, each of which needs two images."""


class Gaussian:
    """Fit (N, D) features with a mean, and a `root` whose Gram matrix is their covariance."""

    def __init__(self, features: np.ndarray) -> None:
        count, width = features.shape
        if count < 2:
            raise InputError(f"a Fréchet distance needs two images or more, not {count}")
        self.mean = features.mean(0, dtype=np.float64)
        self.root = features - self.mean
        self.root /= np.sqrt(count - 1)
        if count > width:
            variances, axes = np.linalg.eigh(self.root.T @ self.root)
            self.root = (axes * np.sqrt(variances.clip(0))).T

    def distance(self, other: "Gaussian") -> float:
        """Return the squared Fréchet distance, as FID reports it.

        The trace of the root of the covariances' product is the sum of these singular values.
        They are real however few the images, which a general matrix square root is not.
        """
        shared = np.linalg.svdvals(self.root @ other.root.T).sum()
        spread = np.square(self.root).sum() + np.square(other.root).sum()
        return max(0.0, float(np.square(self.mean - other.mean).sum() + spread - 2 * shared))


def too_few(count: int) -> str | None:
    """Return the warning that a distance on so many images needs, if it needs one."""
    if count >= MIN_IMAGES:
        return None
    return (
        f"Warning: {count:,} images are too few for a reliable Fréchet distance, which is biased "
        f"upwards under about {MIN_IMAGES:,}. Compare it only with one on as many images."
    )


def frechet_distance(features: np.ndarray, others: np.ndarray) -> float:
    """Return the distance between two sets of (N, D) features."""
    if caution := too_few(min(len(features), len(others))):
        warnings.warn(caution, stacklevel=2)
    return Gaussian(features).distance(Gaussian(others))


def inception_score(logits: np.ndarray, splits: int = SPLITS, seed: int = 0) -> tuple[float, float]:
    """Return the mean and standard deviation over `splits` random parts of (N, classes) logits."""
    if len(logits) < 2 * splits:
        raise InputError(f"{splits} splits need {2 * splits} images or more, not {len(logits)}")
    shuffled = np.random.default_rng(seed).permutation(logits).astype(np.float64)
    parts = np.array_split(softmax(shuffled, axis=1), splits)
    scores = [np.exp(rel_entr(part, part.mean(0)).sum(1).mean()) for part in parts]
    return float(np.mean(scores)), float(np.std(scores))


class Realism:
    """Score sets of pictures against real photos, all scaled to one size."""

    def __init__(
        self, network: "Backbone", photos: Iterable[np.ndarray], size: tuple[int, int]
    ) -> None:
        self._network, self._size = network, size
        real = network(resize(photo, size) for photo in photos).features
        self._truth = Gaussian(real)
        if caution := too_few(len(real)):
            log(caution)
        self.protocol = {
            "photos": len(real),
            "size": list(size),
            "frechet": network.title("FID"),
            "inception_score": network.title("IS"),
            "weights": network.weights,
            "resize": network.resize,
        }

    def __call__(self, pictures: Iterable[np.ndarray]) -> dict[str, float]:
        features, logits = self._network(resize(picture, self._size) for picture in pictures)
        scores = {"frechet": Gaussian(features).distance(self._truth)}
        if logits.size and len(logits) >= 2 * SPLITS:
            scores["inception_score"], scores["inception_score_deviation"] = inception_score(logits)
        return scores
