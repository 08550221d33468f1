"""Find a phrase's shape: the mask of its class, in the nearest images, that best fits its trace."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from shards.images.pixels import size_of
from shards.labels import UNLABELLED
from shards.masks import bounding_box
from shards.tasks.narratives import FIRST_STUFF
from shards.tasks.traces import hull_mask, in_pixels
from timmodel.metrics.pixels import iou
from timmodel.narration.bank import Bank
from timmodel.narration.config import Rules
from timmodel.narration.phrases import Phrase

BRUSH_SHARE = 0.04
"""The brush, which gives a straight stroke an area, is this share of the canvas's width."""


@dataclass(frozen=True, eq=False)
class Shape:
    mask: np.ndarray
    """This (H, W) bool mask is already where it is to be drawn."""
    image: int
    """The mask came from this image of the bank."""
    hull: np.ndarray | None = None


def find_shape(phrase: Phrase, bank: Bank, ranking: np.ndarray, rules: Rules) -> Shape | None:
    """Search the images of `ranking`, nearest first. None means that the bank lacks the class."""
    areas = bank.areas[ranking, phrase.label]
    places = np.flatnonzero((areas > 0) & (areas >= min(rules.min_area_share, areas.max())))
    if not len(places):
        return None
    layout = bank.layout(nearest := ranking[places[0]])
    if not len(phrase.points):
        return Shape((layout if phrase.is_thing else backdrop(layout)) == phrase.label, nearest)
    hull = _brushed_hull(phrase.points, size_of(layout))
    fit = _fitted_things if phrase.is_thing else _fitted_stuff
    best, best_fit = None, -1.0
    for place in places[: rules.wider_search].tolist():
        if best_fit >= rules.min_fit and place >= rules.neighbours:
            break
        for score, mask in fit(bank, ranking[place], phrase.label, hull, rules):
            if score > best_fit:
                best, best_fit = Shape(mask, ranking[place], hull), score
    return best


def backdrop(layout: np.ndarray) -> np.ndarray:
    """Return `layout` with the nearest stuff in place of its things and its unlabelled pixels."""
    stuff = (layout >= FIRST_STUFF) & (layout < UNLABELLED)
    if not stuff.any():
        return np.full_like(layout, UNLABELLED)
    _, nearest = cv2.distanceTransformWithLabels(
        (~stuff).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return layout[stuff][nearest.astype(int) - 1]


def _brushed_hull(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    side = 1 + 2 * round(BRUSH_SHARE * size[0] / 2)
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    return cv2.dilate(hull_mask(in_pixels(points, size), size).view(np.uint8), brush).view(bool)


def _fitted_things(
    bank: Bank, image: int, label: int, hull: np.ndarray, rules: Rules
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each instance, and all as a group, scaled and moved onto the trace, with its score.

    Overlap counts both where the mask lay and where it is put. A cut edge, which looked right
    at the image's border or behind another thing, counts against it.
    """
    layout = bank.layout(image)
    group, things = layout == label, layout < FIRST_STUFF
    instances, (centre, diagonal) = bank.instances(image), _extent(hull)
    singles = [group & (instances == n) for n in np.flatnonzero(np.bincount(instances[group]))]
    large = [mask for mask in singles if mask.mean() >= rules.min_area_share]
    if diagonal < (rules.min_trace_share + BRUSH_SHARE) * np.hypot(*hull.shape):
        for mask in large or [group]:
            small = 1 - mask.mean() ** 0.5  # what is only pointed at seldom fills the picture
            yield small * _wholeness(mask, things), _moved(mask, centre)
        return
    for mask in large if len(singles) == len(large) == 1 else [*large, group]:
        placed = _moved(mask, centre, diagonal / _extent(mask)[1])
        yield (iou(mask, hull) + iou(placed, hull)) * _wholeness(mask, things), placed


def _fitted_stuff(
    bank: Bank, image: int, label: int, hull: np.ndarray, rules: Rules
) -> Iterator[tuple[float, np.ndarray]]:
    """A stroke runs through stuff and does not outline it, so covering it counts most."""
    mask = backdrop(bank.layout(image)) == label
    cover = float(mask[hull].mean())
    if cover < rules.min_cover_share:
        mask = _moved(mask, _extent(hull)[0], border=cv2.BORDER_REPLICATE)
    yield (cover + float(mask[hull].mean()) + iou(mask, hull)) / 3, mask | hull


def _extent(mask: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre and the diagonal of a mask's bounding box."""
    low, high = np.reshape(bounding_box(mask), (2, 2))
    return (low + high - 1) / 2, float(np.hypot(*(high - low)))


def _moved(mask: np.ndarray, centre: np.ndarray, scale: float = 1, border: int = 0) -> np.ndarray:
    """Move a mask to `centre`, scaling it smoothly so that an enlarged outline has no steps."""
    matrix = np.column_stack([scale * np.eye(2), centre - scale * _extent(mask)[0]])
    return cv2.warpAffine(mask * np.uint8(255), matrix, size_of(mask), borderMode=border) > 127


def _wholeness(mask: np.ndarray, things: np.ndarray) -> float:
    """Score a mask from 1 down towards 0, as more of it borders the frame or another thing."""
    framed = np.pad(mask, 1)
    ring = cv2.dilate(framed.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~framed
    return (1 - 0.9 * float(np.pad(things, 1, constant_values=True)[ring].mean())) ** 2
