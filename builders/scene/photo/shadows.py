"""Find an object's shadow on the ground, so that it can leave and arrive with the object.

Under a cloudy sky the shadow is a dark zone around the base. In sunshine there is also a cast
shadow, which is a dark patch that starts at the base and ends within a few object heights.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from builders.scene.classes import FLAT, TERRAIN
from builders.scene.objects import NEIGHBOURS
from builders.scene.photo.filters import blurred, diffused, dilated, distance_to, grey, ramp
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.placement import overlap
from builders.scene.scene import Thing, clipped, grown, reframed, window
from shards.masks import Box

FADE = (0.8, 1.8)
"""The dark zone fades out between these multiples of the contact reach."""
CAST_REACH = (1.8, 0.5)
"""A cast shadow ends within these shares of the object's height, beside it and below it."""
CAST_BRIGHTNESS = 0.68
"""A cast shadow has at most this share of the lit ground's brightness."""
MAX_OPEN_EDGE = 0.06
"""A dark patch with more of its outline at the limit of reach is cast by something larger."""
MIN_LIT_RIM = 0.65
"""A dark patch that borders less lit ground than this share lies in the shade of a wall."""
MAX_CAST_AREA = 0.6
"""A cast shadow covers at most this share of the area that the object does."""
FAINT = 0.1
"""Less darkness than this is the ground's own unevenness."""
THINNEST_M = 0.08
"""A thinner dark line beside a vehicle is a kerb or a rail, which stays where it is."""
MAX_DARKNESS = 0.9
MIN_DARKNESS = {True: 0.65, False: 0.25}
USUAL_DARKNESS = {True: 0.8, False: 0.3}
"""A vehicle, and anything else, takes these shares of the light from the ground under it."""


@dataclass(frozen=True, slots=True)
class Shadow:
    """The two maps of a shadow cover `box`."""

    box: Box
    extent: np.ndarray
    """This mask is the ground that has to be redrawn when the object leaves."""
    darkness: np.ndarray
    """The object takes this share of the light. The map goes on under the object itself."""


def find_shadow(photo: LabelledPhoto, thing: Thing, with_cast: bool = True) -> Shadow:
    """Measure a thing's shadow against the ground beside it, and leave its neighbours' alone."""
    scene, height = photo.scene, thing.box[3] - thing.box[1]
    scale, (across, down) = scene.ground.pixels_per_metre(thing.foot), photo.contact_reach(thing)
    beside, below = (share * height * with_cast for share in CAST_REACH)
    x0, _, x1, y1 = grown(thing.box, max(4 * across, beside), max(4 * down, below))
    box = clipped((x0, thing.box[1], x1, y1), photo.pixels)
    away, from_others = _away(photo, thing, box), _away_from_others(photo, thing, box)
    ours, zone = away <= from_others, ramp(away, FADE[1], FADE[0])
    least = MIN_DARKNESS[thing.kind.is_vehicle] * ramp(away, 0.35, -0.25)

    levels, labels = grey(photo.pixels[window(box)]) + 1, scene.labels[window(box)]
    ground = dilated(FLAT[labels], -1)
    # A grass verge is dark in itself, so only the kind of ground that the object stands on counts.
    on_grass = 2 * np.count_nonzero(labels[away < 0.5] == TERRAIN) > np.count_nonzero(
        FLAT[labels[away < 0.5]]
    )
    ground &= (labels == TERRAIN) == on_grass
    clear = ground & (from_others > 1)
    if np.count_nonzero(ring := clear & (away > FADE[0]) & (away < 2 * FADE[1])) < 8:
        return Shadow(box, ours & (zone > 0.5), least)
    usual, sunlit = np.percentile(levels[ring], (45, 70)).tolist()
    if with_cast:
        dark = ground & (blurred(levels, 0.7 + scale / 150) < CAST_BRIGHTNESS * sunlit)
        cast = clear & _cast_shadow(dark, ground, scene.mask(thing, box), away)
        if 0 < np.count_nonzero(cast & (away > FADE[0])) < MAX_CAST_AREA * thing.area:
            zone = np.maximum(zone, ramp(distance_to(cast), 3 + 0.08 * scale, 1 + 0.04 * scale))
            usual, ours = sunlit, ours | (from_others > 1)
    darkness = diffused(np.clip(1 - levels / usual, -FAINT, MAX_DARKNESS), ground & ours)
    darkness = blurred(darkness, 0.5 + scale / 80)
    if thing.kind.is_vehicle:
        side = round(THINNEST_M * scale) | 1
        darkness = cv2.morphologyEx(darkness, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    darkness *= zone * ramp(darkness, 0, 2 * FAINT)
    extent = dilated(darkness > FAINT, 2 + 0.04 * scale) & ours | (away < 0.3)
    return Shadow(box, extent, np.maximum(darkness, least))


def contact_shadows(photo: LabelledPhoto, box: Box) -> np.ndarray:
    """Return the darkness that the scene's objects would spread over a box, under a cloudy sky."""
    darkness = np.zeros((box[3] - box[1], box[2] - box[0]), np.float32)
    for thing, near, away in _neighbours(photo, box):
        own = USUAL_DARKNESS[thing.kind.is_vehicle] * ramp(away, 0.9, -0.35)
        np.maximum(darkness, reframed(own, near, box), out=darkness)
    return darkness


def _neighbours(photo: LabelledPhoto, box: Box) -> Iterator[tuple[Thing, Box, np.ndarray]]:
    """Yield each thing that may darken the box, with a box around it and the distances there."""
    for thing in photo.scene.things.values():
        across, down = photo.contact_reach(thing)
        if overlap(near := grown(thing.box, 2 * across, 2 * down), box):
            yield thing, near, _away(photo, thing, near)


def _away_from_others(photo: LabelledPhoto, thing: Thing, box: Box) -> np.ndarray:
    away = np.full((box[3] - box[1], box[2] - box[0]), np.inf, np.float32)
    for other, near, distance in _neighbours(photo, box):
        if other.number != thing.number:
            np.minimum(away, reframed(distance, near, box, np.inf), out=away)
    return away


def _away(photo: LabelledPhoto, thing: Thing, box: Box) -> np.ndarray:
    """Return the distance from the thing's base over a box, in multiples of its contact reach."""
    base, (across, down) = photo.base(thing, box), photo.contact_reach(thing)
    height, width = base.shape
    narrow = max(round(width * down / across), 1)
    squeezed = cv2.resize(base.astype(np.float32), (narrow, height), interpolation=cv2.INTER_AREA)
    distance = np.minimum(distance_to(squeezed > 0), 1e4)
    return cv2.resize(distance, (width, height)) / np.float32(down)


def _cast_shadow(
    dark: np.ndarray, ground: np.ndarray, mask: np.ndarray, away: np.ndarray
) -> np.ndarray:
    """Return the dark patches that start at the base of the `mask`, and end on lit ground."""
    cast, free = np.zeros_like(dark), ~dilated(mask, 3)
    _, patches = cv2.connectedComponents(dark.view(np.uint8))
    for number in np.unique(patches[dark & (away < 0.5)]):
        patch = patches == number
        open_edge = sum(map(np.count_nonzero, (patch[:, 0], patch[:, -1], patch[-1])))
        rim = ground[cv2.dilate(patch.view(np.uint8), NEIGHBOURS).view(bool) & ~patch & free]
        is_closed = open_edge <= MAX_OPEN_EDGE * np.count_nonzero(patch) ** 0.5
        if is_closed and np.count_nonzero(rim) >= MIN_LIT_RIM * len(rim):
            cast |= patch
    return cast
