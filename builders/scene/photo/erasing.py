"""Erase an object and its shadow from a photo, and show what it hid."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from builders.scene.classes import BACKDROP, BORDER, BUILDING, FLAT, among
from builders.scene.photo.completion import Double, joined
from builders.scene.photo.compositing import ALPHA
from builders.scene.photo.filters import as_bytes, blurred, diffused, dilated, distance_to, mixed
from builders.scene.photo.inpainting import inpaint
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.photo.shadows import find_shadow
from builders.scene.scene import Scene, Thing, clipped, grown, reframed, shifted, window
from shards.masks import bounding_box

GROWTH = 1 / 50
"""The hole takes in this share of the object's height around it, for mirrors and motion blur."""
UNLABELLED = BORDER | among(0)
"""An object goes on in the photo under these labels, where the map says nothing of it."""
FIRST_THING = 256
"""Parts of the picture are numbered by label, and things by this plus their own number."""


def erase(
    photo: LabelledPhoto,
    thing: Thing,
    after: Scene,
    doubles: Mapping[int, Double],
    random: np.random.Generator,
) -> np.ndarray:
    """Return the photo of the scene `after`. `doubles` complete the things of those numbers."""
    cleared, slack = LabelledPhoto.of(photo.pixels, after), photo.slack
    growth = slack + 0.5 + GROWTH * min(thing.box[3] - thing.box[1], len(photo.pixels) / 3)
    box = clipped(grown(thing.box, growth + 10 * slack, growth + 10 * slack), photo.pixels)
    at, away = window(box), distance_to(photo.scene.mask(thing, box))
    labels, hole = cleared.scene.labels, np.zeros(photo.pixels.shape[:2], bool)
    # A neighbour's loose outline holds a fringe of the object, so its rim is redrawn too.
    behind = BACKDROP[labels[at]] & (photo.scene.feet[at] <= thing.foot)
    reach = np.select([behind, UNLABELLED[labels[at]]], [growth, 4 * slack], slack)
    hole[at] = away <= reach
    shadow = find_shadow(photo, thing)
    hole[window(shadow.box)] |= shadow.extent & FLAT[labels[window(shadow.box)]]
    pixels = inpaint(cleared, hole, random)

    owners, feet = cleared.scene.owners, cleared.scene.feet[at]
    parts = np.where(owners, owners + FIRST_THING, labels)
    present = np.unique(parts[at][hole[at] & ~(BACKDROP | UNLABELLED)[labels[at]]]).tolist()
    for part in sorted(present, key=lambda part: feet[parts[at] == part].max()):
        missing = shifted(bounding_box((parts[at] == part) & hole[at]), *box[:2])
        near = clipped(grown(missing, 4 * slack, 4 * slack), parts)
        own, redrawn = parts[window(near)] == part, hole[window(near)]
        inner = reframed(away, box, near, np.inf)
        if (number := part - FIRST_THING) in doubles and number in photo.scene.things:
            layers = reframed(*joined(photo, photo.scene.things[number], *doubles[number]), near)
            colours = _spread(layers[..., :ALPHA], layers[..., ALPHA] > 128, own & ~redrawn, own)
        elif _is_wide(own & (inner == 0), slack) and _is_wide(own & ~redrawn, slack / 2):
            colours = _patched(cleared, parts == part, hole, random)[window(near)]
        else:
            core = own & ~redrawn & dilated(own, -1)
            colours = _spread(photo.pixels[window(near)], core, own & (inner > 0), own)
        # The rim stays opaque where it meets the neighbour's untouched pixels.
        alpha = np.maximum(blurred(own, 0.4 * slack), dilated(own & ~redrawn, 1) & own) * redrawn
        pixels[window(near)] = as_bytes(mixed(pixels[window(near)], colours, alpha))
    return pixels


def _is_wide(mask: np.ndarray, slack: float) -> bool:
    return bool(dilated(mask, -2 * slack).any())


def _spread(colours: np.ndarray, *choices: np.ndarray) -> np.ndarray:
    """Keep the colours under the first mask that has any pixels, and diffuse them to the rest."""
    known = next(mask for mask in choices if mask.any())
    return np.where(known[..., None], colours, diffused(colours, known))


def _patched(
    photo: LabelledPhoto, own: np.ndarray, hole: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Fill a tram, a crowd or a hoarding from its own pixels, as if it were the only wall."""
    alone = replace(photo.scene, labels=own * np.uint8(BUILDING), things={})
    return inpaint(LabelledPhoto(photo.pixels, alone), hole & dilated(own, 2), random)
