"""Choose what a hole is filled from: the photo, and shifted, scaled or mirrored copies of it.

Scaling a street about its vanishing point keeps kerbs, lane lines and ledges on their rays, so a
scaled copy of the photo continues them at the right size.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from builders.scene.classes import BACKDROP, BARE_GROUND, FLAT, PARKING, ROAD, SIDEWALK, SKY, among
from builders.scene.ground import Ground
from builders.scene.photo.blending import MAX_LOG_GAIN
from builders.scene.photo.filters import blurred, diffused, dilated, log_ratio
from builders.scene.photo.labelled import UNUSABLE, LabelledPhoto
from builders.scene.photo.retrieval import Probes, match_costs, sample_points
from builders.scene.scene import crop
from shards.images.pixels import resize, size_of
from shards.masks import Box

PAVED = among(BARE_GROUND, ROAD, SIDEWALK, PARKING)
SCALES = (0.7, 0.8, 0.9, 1.12, 1.25, 1.4)
"""The photo is searched at these scales. One below 1 enlarges it."""
RISES = (-1, -0.7, -0.45, -0.25, -0.1, 0, 0.1)
"""A shifted copy is taken from these shares of the hole's side below it."""
COPIES = 2
"""So many copies are taken for the ground in the hole, and as many for what stands upright."""
CELLS = 24
"""Copies are compared at a scale where the hole's side is about this many pixels."""
PROBES = 128
LABEL_WEIGHT = 30
"""A wholly wrong label map costs as much as this many grey levels of difference."""
PLAINNESS = {True: 0.3, False: 0.15}
"""Within the hole, the ground and the rest are compared with a smooth guess at these weights."""


def _label_costs() -> np.ndarray:
    labels = np.arange(34)
    flat, sky, paved = (table[labels] for table in (FLAT, among(SKY), PAVED))
    costs = np.where((flat[:, None] == flat) & (sky[:, None] == sky), 0.6, 1.0)
    costs[np.outer(paved, paved)] = 0.4
    np.fill_diagonal(costs, 0)
    costs[:, ~BACKDROP[labels]] = 1.2
    costs[UNUSABLE] = 0
    return costs.astype(np.float32)


LABEL_COSTS = _label_costs()
"""Entry (a, b) is the cost, about 0 to 1, of copying label b to where label a is wanted."""


def find_sources(
    photo: LabelledPhoto,
    usable: np.ndarray,
    box: Box,
    hole: np.ndarray,
    guide: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, h, w, 3) colours and (N, h, w) usable labels of N sources for a hole.

    The sources, the `hole` and its `guide` labels cover `box`. The `usable` labels cover the photo.
    """
    side = np.count_nonzero(hole) ** 0.5
    cell = max(round(side / CELLS), 2)
    sparse = np.s_[::cell, ::cell]
    pixels, known = crop(photo.pixels, box), crop(usable, box)
    colours, hole, guide = cv2.blur(pixels, (cell, cell))[sparse], hole[sparse], guide[sparse]
    size = max(usable.shape[1] // cell, 3), max(len(usable) // cell, 3)
    thumbnail = np.dstack(
        [cv2.resize(cv2.blur(photo.pixels, (cell, cell)), size), resize(usable, size)]
    )
    thumbnail[[0, -1], :, 3] = thumbnail[:, [0, -1], 3] = UNUSABLE
    affines = _affines(photo.scene.ground, side)
    to_thumbnail = affines * np.divide(size, size_of(usable))[:, None]

    sources, near = [(pixels, known)], dilated(hole, 10) * known[sparse]
    for is_flat in (True, False):
        part = FLAT[guide] == is_flat
        if np.count_nonzero(hole & part) <= 0.03 * np.count_nonzero(hole):
            continue
        probes = _probes(
            colours,
            hole & part,
            part & (known[sparse] != UNUSABLE),
            guide,
            PLAINNESS[is_flat],
            random,
        )
        probes = replace(probes, points=probes.points * cell + box[:2] + 0.5)
        for index in _best_copies(thumbnail, probes, to_thumbnail, CELLS / 3):
            copy, labels = _warped(photo.pixels, usable, affines[index], box)
            gains = _gains(copy[sparse], labels[sparse], pixels[sparse], near)
            sources.append(
                (cv2.multiply(copy, cv2.resize(gains, size_of(copy)), dtype=cv2.CV_8U), labels)
            )
    return np.stack([copy for copy, _ in sources]), np.stack([labels for _, labels in sources])


def _affines(ground: Ground, side: float) -> np.ndarray:
    """Return the (T, 2, 3) affines from the photo to each copy that is worth trying."""
    steps = np.linspace(-1, 1, 41)
    moves: list[tuple[float, ...]] = [
        (1, 1, 3 * side * x, side * y) for x, y in product(steps, RISES)
    ]
    # The road's own vanishing point may be some way from the middle of the horizon.
    for scale, x, y in product(SCALES, 0.1 * steps[::2], (-0.02, 0, 0.02)):
        moves.append((1, scale, ground.width * x * (scale - 1), ground.height * y * (scale - 1)))
    moves += [(-1, scale, ground.width * x, 0) for scale, x in product((1, 1.3), steps / 4)]
    mirror, scale, across, down = np.array(moves).T
    affines = np.zeros((len(moves), 2, 3))
    affines[:, 0, 0], affines[:, 1, 1] = mirror * scale, scale
    # With whole offsets, a plain shift copies pixels unblurred.
    affines[:, 0, 2] = np.round(across + (1 - mirror * scale) * ground.width / 2)
    affines[:, 1, 2] = np.round(down + (1 - scale) * ground.horizon)
    return affines


def _probes(
    colours: np.ndarray,
    hole: np.ndarray,
    known: np.ndarray,
    guide: np.ndarray,
    plainness: float,
    random: np.random.Generator,
) -> Probes:
    """Ask for the guide's labels in the hole, and for the `known` colours around it."""
    inside, around = (
        sample_points(mask, PROBES, random) for mask in (hole, dilated(hole, 5) & known)
    )
    points = np.concatenate([inside, around])
    columns, rows = points.T
    is_inside = np.arange(len(points)) < len(inside)
    shares = np.where(is_inside, 1 / len(inside), 0.4 / max(len(around), 1))
    label_costs = LABEL_WEIGHT * LABEL_COSTS[guide[rows, columns]] * shares[:, None]
    expected = np.where(known[..., None], colours, diffused(colours, known))[rows, columns]
    weights = np.where(is_inside, plainness * known.any(), 1)
    return Probes(points, expected, weights, label_costs, tint_weight=0.3)


def _best_copies(
    thumbnail: np.ndarray, probes: Probes, affines: np.ndarray, apart: float
) -> Iterator[int]:
    """Yield the indices of the best affines whose places in the thumbnail lie `apart`."""
    places, priors = affines @ np.append(probes.points.mean(axis=0), 1), np.zeros(len(affines))
    for _ in range(COPIES):
        yield (best := int(match_costs(thumbnail[None], probes, affines, priors).argmin()))
        priors[np.linalg.norm(places - places[best], axis=1) < apart] = np.inf


def _warped(
    pixels: np.ndarray, labels: np.ndarray, affine: np.ndarray, box: Box
) -> tuple[np.ndarray, np.ndarray]:
    """Return the colours and labels that an affine brings into a box."""
    size, inverse = (box[2] - box[0], box[3] - box[1]), cv2.WARP_INVERSE_MAP
    from_box = affine @ [[1, 0, box[0] + 0.5], [0, 1, box[1] + 0.5], [0, 0, 1]] - [0, 0, 0.5]
    return (
        cv2.warpAffine(
            pixels, from_box, size, None, cv2.INTER_CUBIC | inverse, cv2.BORDER_REPLICATE
        ),
        cv2.warpAffine(labels, from_box, size, None, cv2.INTER_NEAREST | inverse),
    )


def _gains(
    copy: np.ndarray, labels: np.ndarray, pixels: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Return the factors that bring a copy's ground and uprights to the photo's `known` colours."""
    gains = np.ones((256, 3), np.float32)
    for group in (BACKDROP, FLAT, BACKDROP & ~FLAT):
        if np.count_nonzero(shared := (labels == known) & group[known]) > 20:
            ratios = np.median(log_ratio(pixels[shared], copy[shared]), axis=0)
            gains[group] = np.exp(ratios.clip(-MAX_LOG_GAIN, MAX_LOG_GAIN))
    return blurred(gains[labels], 1)
