"""Complete a half-hidden object with the missing part of a whole one that looks like it.

The library's objects are stretched over each box that the whole object could have. The best one
covers the visible pixels in the same colours, and no pixel where the object is seen not to be.
"""

from itertools import product

import numpy as np

from builders.scene.analysis import MIN_TALL_M
from builders.scene.cutout import Cutout, CutoutPixels, width_error
from builders.scene.ground import Ground
from builders.scene.library import THUMBNAIL_SIDE, Library
from builders.scene.objects import occluders
from builders.scene.photo.compositing import ALPHA, DARKNESS, lift, relit, scaled
from builders.scene.photo.filters import (
    as_bytes,
    blurred,
    diffused,
    dilated,
    distance_to,
    log_ratio,
    mixed,
    ramp,
    with_gain,
)
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.photo.retrieval import Probes, match_costs, sample_points
from builders.scene.scene import Scene, Thing, crop, enclosing, grown, nonempty, reframed, shifted
from shards.images.pixels import size_of
from shards.masks import Box

Double = tuple[Cutout, Box]
"""A double is a whole object from the library, and the box in the photo where it stands in."""

MAX_FLAW = 0.06
"""A double has at most this share of its outline hidden."""
CANDIDATES, SHORTLIST = 500, 12
"""So many objects are tried in every possible box, and so many of those are then nudged."""
NUDGES = (0.06, 0.025)
"""Each side of a box is nudged by these shares of its size, in turn."""
PROBES = 120
MAX_NEARER = {"standing": 1.2, "roof": 2.5, "other": 1.5}
"""A double is at most so many times nearer than the map's guess. The guess is good where the base
is seen, and poor for a car's roof, which is almost level with the camera."""

# A double's cost is its colours' difference in grey levels, plus these for one unit of each fault.
SHAPE_COST = 110
"""The fault is the share of the outline that is wrong."""
STRETCH_COST, HEIGHT_COST, BLUR_COST, GROWTH_COST = 60, 25, 8, 4
"""The faults are logs: of its change of aspect, of its height against the ground plane's, of its
enlargement, and of its box's area against the visible one."""
TURN_COST, WIDTH_COST = 25, 3
"""The faults are the change of bearing, and the `width_error` for pointing along the road."""
PAINT_SHARE = {True: 0.85, False: 0.2}
"""Far from the seam, a double takes on this share of its difference from the object's colour."""
MAX_COST, MOSTLY_SEEN = 90, 0.55
"""If its best double costs more, a vehicle that fills this share of the box is continued from its
own pixels instead."""


def find_double(
    photo: LabelledPhoto,
    thing: Thing,
    min_distance: float,
    library: Library,
    random: np.random.Generator,
) -> Double | None:
    """Return the library object that best stands in for the whole thing, and its box.

    It stands `min_distance` metres away or more, unless the thing is seen to be nearer.
    """
    rows, ground = library.objects, photo.scene.ground
    fit = library.of_kind(thing.kind, with_photo=True) & (rows["flaw"] <= MAX_FLAW)
    if thing.crowd or not fit.any():
        return None
    boxes = _possible_boxes(photo.scene, thing)
    lowest = max(ground.foot_at(max(min_distance, _nearest_m(photo.scene, thing))), thing.box[3])
    ceiling = np.array([np.inf, np.inf, np.inf, lowest])
    boxes = np.unique(np.minimum(boxes, ceiling), axis=0)
    probes = _probes(photo, thing, boxes, random)
    height = np.median(boxes[:, 3] - boxes[:, 1])
    unlike = BLUR_COST * np.maximum(np.log(height / rows["height"]), 0)
    unlike += (
        TURN_COST * thing.kind.drives * abs(abs(rows["bearing"]) - abs(ground.bearing(thing.box)))
    )

    def best(chosen: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each chosen object's least cost, and the box where it has it."""
        priors = _priors(ground, thing, rows[chosen], boxes) + unlike[chosen, None]
        costs = match_costs(library.thumbnails[chosen], probes, _affines(boxes), priors)
        return costs.min(axis=1), boxes[costs.argmin(axis=1)]

    chosen = np.flatnonzero(fit)[unlike[fit].argsort(kind="stable")[:CANDIDATES]]
    costs, fitted = best(chosen, np.concatenate([boxes, boxes[:, [2, 1, 0, 3]]]))
    nudges, finalists = np.array(list(product((0, -1, 1), repeat=4))), []
    for rank in costs.argsort(kind="stable")[:SHORTLIST]:
        box = fitted[rank]
        for share in NUDGES:
            nudged = box + share * nudges * abs(box[2:] - box[:2]).min()
            (cost,), (box,) = best(chosen[[rank]], np.minimum(nudged, ceiling))
        finalists.append((cost, int(chosen[rank]), box.round().astype(int).tolist()))
    cost, index, (x0, y0, x1, y1) = min(finalists)
    mostly_seen = thing.area > MOSTLY_SEEN * abs(x1 - x0) * (y1 - y0)
    if cost > MAX_COST and thing.kind.is_vehicle and mostly_seen:
        return None
    cutout, box = library.cutout(index), nonempty((min(x0, x1), y0, max(x0, x1), y1))
    return cutout.mirrored() if x1 < x0 else cutout, box


def _priors(ground: Ground, thing: Thing, rows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return the (N, T) costs of N objects in T boxes. A box with its sides swapped mirrors."""
    kind, (x0, y0, x1, y1), (left, top, right, bottom) = thing.kind, boxes.T, thing.box
    width, height = abs(x1 - x0), y1 - y0
    usual = kind.height * np.array([ground.pixels_per_metre(foot) for foot in y1])
    costs = STRETCH_COST * abs(np.log(width / height / rows["aspect"][:, None]))
    costs += HEIGHT_COST * abs(np.log(height / usual))
    costs += GROWTH_COST * np.log(np.maximum(width * height / (right - left) / (bottom - top), 1))
    if kind.drives:
        bearing, facing = ground.bearing(thing.box), rows["bearing"][:, None] * np.sign(x1 - x0)
        costs += TURN_COST * (abs(facing - bearing) - abs(abs(facing) - abs(bearing)))
        error = width_error(ground, kind, width / height, bearing, ground.distance(np.median(y1)))
        costs += WIDTH_COST * np.minimum(error, 3)
    return costs


def _hidden_sides(scene: Scene, thing: Thing) -> list[bool]:
    """Say whether the thing may go on unseen at its top, its right, its bottom and its left."""
    (x0, y0, x1, y1), near = thing.box, grown(thing.box, 3, 3)
    mask, hidden = scene.mask(thing, near), occluders(scene, thing, near)
    band = 3 + max(min(x1 - x0, y1 - y0) // 8, 1)
    # Each turn brings another side to the top, to look for hidden pixels right above seen ones.
    edges = ((np.rot90(hidden, turn)[:-2] & np.rot90(mask, turn)[2:])[:band] for turn in range(4))
    return [bool(np.count_nonzero(edge) > band / 2) for edge in edges]


def _nearest_m(scene: Scene, thing: Thing) -> float:
    """Return the least distance that the map leaves possible for a thing."""
    is_roof = thing.kind.height < MIN_TALL_M and not _hidden_sides(scene, thing)[0]
    doubt = "standing" if thing.standing else "roof" if is_roof else "other"
    return scene.ground.distance(thing.foot) / MAX_NEARER[doubt]


def _possible_boxes(scene: Scene, thing: Thing) -> np.ndarray:
    """Return (N, 4) boxes that take in the visible one, and reach further where it is hidden."""
    (x0, y0, x1, y1), (top, right, bottom, left) = thing.box, _hidden_sides(scene, thing)
    ground, kind = scene.ground, thing.kind
    height = max(kind.height * ground.pixels_per_metre(thing.foot), y1 - y0)
    if bottom:  # a roof that shows over a nearer car tells more by its width than by its height
        height = max(height, min(0.9 * (x1 - x0) * kind.height / kind.width, 4 * height))
    widest = height * max(thing.kind.length * 0.7, thing.kind.width * 1.3) / thing.kind.height
    spare = max(widest - (x1 - x0), 0.3 * (x1 - x0))
    steps = np.array([0, 0.1, 0.2, 0.32, 0.45, 0.6, 0.8, 1]) * spare
    sideways = steps[::2] if left and right else steps
    lower = np.array([0, 0.25, 0.5, 0.75, 1, 1.4]) * max(height - (y1 - y0), 0.2 * height)
    reaches = product(
        -sideways if left else [0],
        -lower[:3:2] if top else [0],
        sideways if right else [0],
        lower if bottom else [0],
    )
    return np.array(list(reaches), float) + thing.box


def _probes(
    photo: LabelledPhoto, thing: Thing, boxes: np.ndarray, random: np.random.Generator
) -> Probes:
    """Ask for the thing's colours where it is seen, and for nothing where it is seen not to be."""
    height = thing.box[3] - thing.box[1]
    box = enclosing(grown(thing.box, height / 3 + 2, height / 3 + 2), *boxes.astype(int).tolist())
    mask, hidden = photo.scene.mask(thing, box), occluders(photo.scene, thing, box)
    core = dilated(mask, -min(height / 40 + 1, distance_to(~mask).max() / 2))
    outside = dilated(mask, height / 6 + 2) & ~dilated(mask, 1) & ~hidden
    inner, near = (sample_points(part, PROBES, random) for part in (core, outside))
    outer = np.concatenate([near, sample_points(~(mask | hidden), PROBES // 2, random)])
    points = np.concatenate([inner, outer])
    columns, rows = points.T
    seen = np.arange(len(points)) < len(inner)
    label_costs = np.column_stack([seen / len(inner), ~seen / PROBES]) * SHAPE_COST
    smooth = blurred(diffused(crop(photo.pixels, box), core), 0.3 + height / THUMBNAIL_SIDE / 3)
    # The seam is where a difference shows, so the colours beside it count most.
    weights = seen * (1 + 2 * ramp(distance_to(hidden)[rows, columns], height / 4 + 1, 0))
    return Probes(
        points + box[:2] + 0.5, smooth[rows, columns], weights, label_costs, tint_weight=0.6
    )


def _affines(boxes: np.ndarray) -> np.ndarray:
    """Return the affines that take each box on to an object's thumbnail, inside its rim."""
    affines = np.zeros((len(boxes), 2, 3))
    for axis in (0, 1):
        affines[:, axis, axis] = THUMBNAIL_SIDE / (boxes[:, axis + 2] - boxes[:, axis])
        affines[:, axis, 2] = 1 - boxes[:, axis] * affines[:, axis, axis]
    return affines


def joined(photo: LabelledPhoto, thing: Thing, double: Cutout, box: Box) -> tuple[np.ndarray, Box]:
    """Return the double's layers in the thing's own colours, and the box that they cover.

    Where the thing is seen, they are its own pixels. Their difference from the double's is spread
    over the rest, so that the seam does not show.
    """
    assert double.pixels
    layers, covered = scaled(double.pixels, box)
    colours = relit(layers[..., :ALPHA], double.pixels.light, photo.light(box))
    slack = photo.slack
    mask, pixels = photo.scene.mask(thing, covered), crop(photo.pixels, covered)
    own = mask & ~dilated(occluders(photo.scene, thing, covered), slack)
    shared = own & dilated(mask, -slack) & (layers[..., ALPHA] > 200)
    if shared.any():
        difference = log_ratio(pixels, np.maximum(colours, 0))
        # A vehicle is painted in one colour, but a face says nothing of a coat.
        overall = np.median(difference[shared], axis=0) * PAINT_SHARE[thing.kind.is_vehicle]
        nearby = ramp(distance_to(shared), min(box[2] - box[0], box[3] - box[1]) / 4 + 2, 0)
        colours = with_gain(colours, mixed(overall, diffused(difference, shared), nearby))
    layers[..., :ALPHA] = as_bytes(np.where(own[..., None], pixels, colours))
    layers[own & dilated(mask, -slack), ALPHA] = 255
    return layers, covered


def lift_whole(
    photo: LabelledPhoto, thing: Thing, missing: np.ndarray, box: Box, double: Double | None
) -> CutoutPixels:
    """Cut out a thing together with its `missing` part, a mask of the whole object's `box`.

    Without a double, that part takes the colours beside it.
    """
    own = lift(photo, thing)
    margin = box[3] - box[1]
    lifted = shifted(
        (0, 0, *size_of(own.layers)), thing.box[0] - own.box[0], thing.box[1] - own.box[1]
    )
    frame = enclosing(lifted, grown(box, margin / 2, margin / 4))
    layers = reframed(own.layers, lifted, frame)
    added = reframed(missing, box, frame)
    seam = 2 * photo.slack
    weight = ramp(distance_to(added), seam + 1, seam - 1) if added.any() else np.zeros(added.shape)
    if double:
        patch = reframed(*joined(photo, thing, *double), frame)
        layers[..., DARKNESS] = np.maximum(layers[..., DARKNESS], patch[..., DARKNESS])
    else:
        whole = blurred(added | photo.scene.mask(thing, frame), 0.7)
        spread = diffused(layers[..., :ALPHA], layers[..., ALPHA] > 250)
        patch = np.dstack([spread, 255 * whole])
    layers[..., :DARKNESS] = as_bytes(mixed(layers[..., :DARKNESS], patch[..., :DARKNESS], weight))
    return CutoutPixels(layers, shifted(box, -frame[0], -frame[1]), own.light)
