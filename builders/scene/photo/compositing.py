"""Lift an object out of a photo under a soft matte, and paste it elsewhere with its shadow."""

import cv2
import numpy as np

from builders.scene.classes import FLAT
from builders.scene.cutout import CutoutPixels
from builders.scene.photo.filters import as_bytes, blurred, diffused, distance_to, mixed, ramp
from builders.scene.photo.labelled import BLACK, BLUE, BRIGHTNESS, RED, LabelledPhoto
from builders.scene.photo.shadows import FAINT, find_shadow
from builders.scene.scene import Thing, clipped, enclosing, grown, reframed, shifted, window
from shards.images.pixels import size_of
from shards.masks import Box, bounding_box

ALPHA, DARKNESS = 3, 4
"""These layers of a cut-out's pixels follow its three colours."""
MATTE_CONTRAST = (10, 35)
"""Colour starts to decide the matte, and decides it alone, at these distances in RGB."""
RELIGHTING = 0.6
"""An object's brightness follows the ground's to this power, since grounds differ in colour too."""
MAX_RELIGHTING = 0.45
"""An object's brightness changes by at most the exponential of this."""
CAST_SHARE = 0.7
"""An object takes on this share of the difference in white balance and in haze."""
HAZE_LIMIT = 160
"""Haze lifts the grey levels below this one."""
SHADOW_FADE = 0.25
"""A shadow that was cut off fades out over this share of the object's height."""


def lift(photo: LabelledPhoto, thing: Thing, with_cast: bool = True) -> CutoutPixels:
    """Cut out the visible part of a thing, with its shadow as a ratio to the ground beside it."""
    shadow, slack = find_shadow(photo, thing, with_cast), photo.slack
    near = clipped(grown(thing.box, 3 * slack, 3 * slack), photo.pixels)
    colours, alpha = _matte(photo.pixels[window(near)], photo.scene.mask(thing, near), slack)
    shaded = shifted(bounding_box(shadow.darkness > 0.01), *shadow.box[:2])
    box = enclosing(near, shaded) if shaded[2] > shaded[0] else near
    body = reframed(np.dstack([colours, 255 * alpha]), near, box)
    layers = np.dstack([body, 255 * reframed(shadow.darkness, shadow.box, box)])
    return CutoutPixels(
        as_bytes(layers), shifted(thing.box, -box[0], -box[1]), photo.light(thing.box)
    )


def _matte(pixels: np.ndarray, mask: np.ndarray, slack: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the object's own colours, free of the old background, and its alpha.

    Near the outline, alpha is where a pixel's colour lies between those inside and outside.
    """
    depth = distance_to(~mask) - distance_to(mask)
    # Thin limbs have no pixel far from the outline, so their middle counts as inside.
    ridge = mask & (depth >= cv2.dilate(depth, np.ones((5, 5), np.uint8)) - 0.5) & (depth > 1)
    core = (depth > slack) | ridge
    inside = diffused(pixels, core if core.any() else mask)
    outside = diffused(pixels, depth < -slack / 2)
    span = inside - outside
    contrast = np.sqrt(np.square(span).sum(axis=2)) + 1e-3
    by_colour = ramp(((pixels - outside) * span).sum(axis=2) / contrast**2, 0.15, 0.85)
    by_outline = ramp(depth, 0, slack + 0.5)
    alpha = by_outline + (by_colour - by_outline) * ramp(contrast, *MATTE_CONTRAST)
    alpha = blurred(np.where(core, 1, alpha * ramp(depth, -1.5, 1)), 0.3 * slack)
    return mixed(inside, pixels, ramp(alpha, 0.6, 1)), alpha


def scaled(pixels: CutoutPixels, box: Box) -> tuple[np.ndarray, Box]:
    """Scale the layers so that the object fills `box`. Return them, and the box that they cover."""
    (x0, y0, x1, y1), (width, height) = pixels.box, size_of(pixels.layers)
    across, down = max(box[2] - box[0], 1) / (x1 - x0), max(box[3] - box[1], 1) / (y1 - y0)
    size = max(round(width * across), 1), max(round(height * down), 1)
    method = cv2.INTER_AREA if down < 1 else cv2.INTER_CUBIC
    parts = np.split(pixels.layers, [ALPHA], axis=2)
    layers = np.dstack([cv2.resize(part, size, interpolation=method) for part in parts])
    if down > 1:  # enlarging blurs, which an unsharp mask partly undoes
        soft = blurred(layers[..., :ALPHA], 0.8 * down)
        layers[..., :ALPHA] = as_bytes(soft + (layers[..., :ALPHA] - soft) * min(down, 1.8))
    left, top = round(box[0] - x0 * across), round(box[1] - y0 * down)
    return layers, (left, top, left + size[0], top + size[1])


def relit(colours: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Carry colours from one light to another: brightness, white balance and haze."""
    change = new - old
    brightness = np.clip(RELIGHTING * change[BRIGHTNESS], -MAX_RELIGHTING, MAX_RELIGHTING)
    gain = np.exp(brightness + CAST_SHARE * np.array([change[RED], 0, change[BLUE]]))
    haze = CAST_SHARE * (new[BLACK] - old[BLACK] * gain[1])
    lit = colours * gain.astype(np.float32)
    return lit + np.float32(haze) * np.clip(1 - lit / HAZE_LIMIT, 0, 1)


def paste(photo: LabelledPhoto, pixels: CutoutPixels, box: Box) -> np.ndarray:
    """Return the photo with the object in `box`, behind whatever is nearer, and its shadow."""
    layers, covered = scaled(pixels, box)
    _fade_cut_shadow(layers[..., DARKNESS], SHADOW_FADE * (box[3] - box[1]))
    shown, result = clipped(covered, photo.pixels), photo.pixels.copy()
    at, layers = window(shown), reframed(layers, covered, shown)
    if not layers.size:
        return result
    light, scene = photo.light(box), photo.scene
    in_view = blurred(scene.feet[at] <= box[3], 0.6)
    alpha = layers[..., ALPHA] / np.float32(255) * in_view
    darkness = layers[..., DARKNESS] / np.float32(255) * blurred(FLAT[scene.labels[at]], 0.6)
    colours = relit(layers[..., :ALPHA], pixels.light, light)
    # Haze lifts all blacks, so the shadow is no darker than the darkest parts of the object.
    black = np.percentile(colours[alpha >= alpha.max()], 1, axis=0).astype(np.float32)
    ground = np.maximum(result[at] * (1 - darkness[..., None]), np.minimum(result[at], black))
    # A loose outline takes in lit ground, which would show as a pale rim against the shadow.
    rim = ramp(blurred(layers[..., ALPHA], photo.slack), 235, 180) * ramp(darkness, 0.3, 0.6)
    result[at] = as_bytes(mixed(ground, mixed(colours, np.minimum(colours, ground), rim), alpha))
    return result


def _fade_cut_shadow(darkness: np.ndarray, reach: float) -> None:
    """Soften a shadow on each side where the edge of its own photo cut it off."""
    for turn in range(4):
        side = np.rot90(darkness, turn)
        if side[0].max() > 255 * FAINT:
            side[:] = side * ramp(np.arange(len(side), dtype=np.float32), 0, reach)[:, None]
