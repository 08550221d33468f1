"""Fill a hole in a photo with real texture that follows the filled labels.

Each class's colour and texture strength are spread into the hole as a first guess. PatchMatch
replaces that with real patches from coarse to fine, and a membrane removes what is left of the
difference in colour at the rim.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from builders.scene.classes import BACKDROP, FLAT
from builders.scene.ground import Ground
from builders.scene.photo import patchmatch
from builders.scene.photo.blending import RIM_CELLS, meet_rim, seam_offsets, with_detail
from builders.scene.photo.filters import as_bytes, blurred, dilated, grey, nearest
from builders.scene.photo.guessing import guessed
from builders.scene.photo.labelled import UNUSABLE, LabelledPhoto
from builders.scene.photo.shadows import contact_shadows
from builders.scene.photo.sources import LABEL_COSTS, find_sources
from builders.scene.scene import clipped, crop, enclosing, grown, shifted, window
from shards.images.pixels import resize, size_of
from shards.masks import Box, bounding_box, scaled_box

COARSEST_SIDE, FINEST_SIDE = 12, 90
"""The search runs at the scales where the root of the hole's area is between these, in pixels."""
SWEEPS = (4, 3, 2)
"""The coarsest scale gets the first number of sweeps, and so on. Any further ones get the last."""
ANCHOR, ANCHORED_LEVELS = 0.35, 3
"""At the coarsest levels, this share of the first guess is mixed back in before each sweep."""
FINE_REACH = 2
"""Finer levels only refine: their random offsets reach so many pixels."""
HOLE_WEIGHT = 0.12
"""A guessed pixel counts this much against a known one."""
TEXTURE_WEIGHT = 5.0
"""A difference in the strength of the texture counts this much against one in colour."""
LABEL_COST = 1200.0
"""A wrong label costs this squared distance in colour, for each pixel."""
MIN_SUPPLY = 0.25
"""A class needs this share of its area in the hole around it, or its fill turns to noise."""
STIFFNESS = 400.0
"""An offset as long as the hole's side costs this much, summed over a patch."""
ACROSS_RAY = 8.0
"""On the ground, an offset across the rays to the vanishing point costs so many times more."""
SEARCH_REACH, FINAL_REACH = 2.5, 1.2
"""Patches are averaged over these radii during the search, and in the result."""


@dataclass(frozen=True, slots=True)
class _Level:
    """One scale of the problem holds the target with its hole and labels, and the sources."""

    target: np.ndarray
    hole: np.ndarray
    known: np.ndarray
    guide: np.ndarray
    sources: np.ndarray
    labels: np.ndarray
    scale: int = 1

    def shrunk(self, factor: int) -> "_Level":
        """Return the level `factor` times as coarse, with texture as a fourth channel."""
        size = self.hole.shape[1] // factor, self.hole.shape[0] // factor

        def mean(image: np.ndarray) -> np.ndarray:
            return cv2.resize(image, size, interpolation=cv2.INTER_AREA)

        def share(mask: np.ndarray) -> np.ndarray:
            return mean(mask.astype(np.float32))

        def labels(plane: np.ndarray) -> np.ndarray:
            return resize(plane, size) * (share(plane == UNUSABLE) < 0.3)

        hole = share(self.hole) > 0
        return _Level(
            _with_texture(mean(self.target)),
            hole,
            (share(self.known) > 0.7) & ~hole,
            resize(self.guide, size),
            np.stack([_with_texture(mean(source)) for source in self.sources]),
            np.stack([labels(plane) for plane in self.labels]),
            self.scale * factor,
        )


def inpaint(photo: LabelledPhoto, hole: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the photo with backdrop in the (H, W) `hole`, where it does not yet show its scene."""
    side = np.count_nonzero(hole) ** 0.5
    finest = 2 ** max(int(np.ceil(np.log2(side / FINEST_SIDE))), 0)
    halvings = max(int(np.log2(side / finest / COARSEST_SIDE)), 0)
    box = _surroundings(hole, side, finest << halvings)
    full = _problem(photo, hole, box, random)
    levels = [last := full.shrunk(finest)]
    _guess(last, photo.scene.ground, box)
    texture = last.target[..., 3].copy()
    for _ in range(halvings):
        levels.insert(0, levels[0].shrunk(2))
    field, trust = _search(levels, photo.scene.ground, box, side, random)

    # At the photo's own size, only the cells of the hole and its rim are worked on.
    cells = grown(bounding_box(last.hole), RIM_CELLS, RIM_CELLS)
    near = scaled_box(cells, size_of(last.hole), size_of(full.hole))
    coarse, inside = window(cells), full.hole[window(near)]
    rim = dilated(inside, 1.5 * finest + 1)
    filled: np.ndarray = cv2.resize(last.target[coarse][..., :3], size_of(inside))
    lent = full.sources, full.labels
    patchmatch.vote(field, trust, rim, *lent, finest, FINAL_REACH, filled, near[:2])
    offsets = seam_offsets(field, last.hole, last.guide, last.sources, last.labels)
    filled += cv2.resize(offsets[coarse], size_of(inside))
    achieved = _with_texture(resize(filled, size_of(texture[coarse])))[..., 3]
    filled = with_detail(filled, texture[coarse], last.hole[coarse], achieved)

    flat, in_photo = blurred(FLAT[full.guide[window(near)]], 1), shifted(near, *box[:2])
    filled *= 1 - (contact_shadows(photo, in_photo) * flat)[..., None]
    # Beside an object, a loose outline would lend the object's own colour to the membrane.
    rim &= ~inside & dilated(BACKDROP[crop(photo.scene.labels, in_photo)] | inside, -photo.slack)
    result = photo.pixels.copy()
    result[hole] = as_bytes(meet_rim(filled, full.target[window(near)], rim, flat)[inside])
    return result


def _problem(
    photo: LabelledPhoto, hole: np.ndarray, box: Box, random: np.random.Generator
) -> _Level:
    """Return the level of the photo's own size, within a box around the hole."""
    usable = photo.backdrop * ~hole
    inside, known, labels = (crop(plane, box) for plane in (hole, usable, photo.scene.labels))
    guide = nearest(labels, BACKDROP[labels]) if BACKDROP[labels].any() else labels * 0
    sources = find_sources(photo, usable, box, inside, guide, random)
    guide = _without_scarce(guide, inside, known)
    return _Level(crop(photo.pixels, box), inside, known != UNUSABLE, guide, *sources)


def _surroundings(hole: np.ndarray, side: float, scale: int) -> Box:
    """Return a box around the hole whose sides `scale` divides, with room for whole patches."""
    margin, tight = (patchmatch.RADIUS + 3) * scale, bounding_box(hole)
    roomy = clipped(grown(tight, max(0.8 * side, 24), max(0.4 * side, 16)), hole)
    x0, y0, x1, y1 = enclosing(roomy, grown(tight, margin, margin))
    return x0, y0, x1 + (x0 - x1) % scale, y1 + (y0 - y1) % scale


def _without_scarce(guide: np.ndarray, hole: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Replace each class that has too few pixels to copy by the commonest similar one."""
    needed, found = (
        np.bincount(labels, minlength=len(LABEL_COSTS))
        for labels in (guide[hole], known[known > 0])
    )
    substitutes = np.arange(len(LABEL_COSTS), dtype=np.uint8)
    for label in np.flatnonzero(found < MIN_SUPPLY * needed):
        similar = found * (LABEL_COSTS[label] < 1)
        substitutes[label] = similar.argmax() if similar.any() else label
    return substitutes[guide]


def _with_texture(image: np.ndarray) -> np.ndarray:
    """Add the strength of the local texture as a fourth channel, unless there is one already."""
    if image.shape[2] == 4:
        return image
    levels, result = grey(image), cv2.cvtColor(image, cv2.COLOR_RGB2RGBA).astype(np.float32)
    result[..., 3] = TEXTURE_WEIGHT * cv2.blur(np.abs(levels - cv2.blur(levels, (3, 3))), (3, 3))
    return result


def _guess(level: _Level, ground: Ground, box: Box) -> None:
    """Put the first guess into the level's hole. It is smooth, so half the size is enough."""
    size = level.hole.shape[1] // 2, level.hole.shape[0] // 2
    # The texture beside the hole is that of the object's own outline.
    beside = dilated(level.hole, 2.5)
    target = cv2.resize(level.target, size, interpolation=cv2.INTER_AREA)
    hole, known, guide = (
        resize(plane, size) for plane in (beside, level.known & ~beside, level.guide)
    )
    x, y = np.subtract((ground.width / 2, ground.horizon), box[:2]) / (2 * level.scale)
    guess = cv2.resize(guessed(target, hole, known, guide, (x, y)), size_of(beside))
    level.target[level.hole], level.target[beside, 3] = guess[level.hole], guess[beside, 3]


def _search(
    levels: list[_Level], ground: Ground, box: Box, side: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the field at the finest level, and how far each of its patches is trusted."""
    field = trust = np.zeros(0)
    label_costs = LABEL_COST * LABEL_COSTS
    for step, level in enumerate(levels):
        active = cv2.dilate(level.hole.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
        centres, lent = np.argwhere(active), (level.sources, level.labels)
        weights = np.where(level.hole, HOLE_WEIGHT, level.known).astype(np.float32)
        springs = _springs(level, centres, ground, box) * np.float32((level.scale / side) ** 2)
        guess = level.target.copy()
        if step:
            patchmatch.vote(field, trust, level.hole, *lent, 2, 2.0, level.target, (0, 0))
            field = _doubled(field)
        else:
            sources = (level.labels == level.guide).argmax(axis=0)
            field = np.dstack([sources, *np.indices(active.shape)]).astype(np.int32)
        wanted = level.target, weights, level.guide
        reach = max(active.shape) // 2 if step < ANCHORED_LEVELS else FINE_REACH
        for _ in range(SWEEPS[min(step, len(SWEEPS) - 1)]):
            centres, springs = centres[::-1].copy(), springs[::-1].copy()
            if step < ANCHORED_LEVELS:
                cv2.addWeighted(guess, ANCHOR, level.target, 1 - ANCHOR, 0, level.target)
            seed = int(random.integers(2**62))
            costs = patchmatch.search(
                field, centres, springs, *wanted, *lent, label_costs, reach, seed
            )
            trust = np.zeros(active.shape, np.float32)
            trust[tuple(centres.T)] = np.exp(-costs / (costs.mean() + 1)) + 1e-4
            patchmatch.vote(field, trust, level.hole, *lent, 1, SEARCH_REACH, level.target, (0, 0))
    return field, trust


def _doubled(field: np.ndarray) -> np.ndarray:
    fine = field.repeat(2, axis=0).repeat(2, axis=1) * np.array([1, 2, 2], np.int32)
    fine[1::2, :, 1] += 1
    fine[:, 1::2, 2] += 1
    return fine


def _springs(level: _Level, centres: np.ndarray, ground: Ground, box: Box) -> np.ndarray:
    """Let ground patches slide along rays to the vanishing point more freely than across them."""
    rows, columns = (centres.T + 0.5) * level.scale
    down, across = rows + box[1] - ground.horizon, columns + box[0] - ground.width / 2
    length, flat = np.hypot(down, across) + 1e-3, FLAT[level.guide[tuple(centres.T)]]
    down, across = down / length, across / length
    extra = ACROSS_RAY * flat
    springs = [1 + extra * across**2, -2 * extra * down * across, 1 + extra * down**2]
    return (STIFFNESS * np.column_stack(springs)).astype(np.float32)
