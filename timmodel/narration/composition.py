"""Put shapes together: stuff covers the canvas, and things lie over it."""

from dataclasses import dataclass

import cv2
import numpy as np

from shards.labels import UNLABELLED
from shards.tasks.narratives import FIRST_STUFF
from timmodel.narration.bank import Bank
from timmodel.narration.config import Rules
from timmodel.narration.masks import Shape, backdrop, find_shape
from timmodel.narration.phrases import Phrase, unheard_names


@dataclass(frozen=True, eq=False)
class DrawnPhrase:
    """This records whether and from where a phrase was drawn."""

    phrase: Phrase
    source: str = ""
    """The mask was taken from the image with this id."""
    widened: bool = False
    """The search was widened if that image lies beyond the nearest ones."""
    fault: str = ""
    """If the phrase could not be drawn, this says why."""


@dataclass(frozen=True, eq=False)
class Drawing:
    labels: np.ndarray
    """The label map holds (H, W) uint8 ids of COCO-Stuff."""
    parts: list[DrawnPhrase]
    neighbours: list[str]
    """The nearest images have these ids."""

    @property
    def undrawn(self) -> list[DrawnPhrase]:
        return [part for part in self.parts if part.fault]

    @property
    def unheard(self) -> list[tuple[str, Phrase]]:
        """List the names of classes that the tagger took for part of another phrase."""
        return unheard_names([part.phrase for part in self.parts])


def compose(phrases: list[Phrase], bank: Bank, ranking: np.ndarray, rules: Rules) -> Drawing:
    """Draw phrases with the bank's masks. `ranking` is all its images, nearest first."""
    sure = [phrase for phrase in phrases if phrase.confidence >= rules.min_confidence]
    near, rest = np.split(ranking, [rules.neighbours])
    # Masks of one image fit each other, so the neighbour with most of the classes leads.
    matches = (bank.areas[near][:, sorted({p.label for p in sure})] >= rules.min_area_share).sum(1)
    ranking = np.concatenate([near[np.argsort(-matches, kind="stable")], rest])
    found = {phrase: find_shape(phrase, bank, ranking, rules) for phrase in sure}
    shapes = {phrase: shape for phrase, shape in found.items() if shape}
    labels = _paint(_background(bank, ranking), shapes)

    def outcome(phrase: Phrase) -> DrawnPhrase:
        if phrase not in found:
            return DrawnPhrase(phrase, fault="no class fits these words")
        if not (shape := found[phrase]):
            return DrawnPhrase(phrase, fault=f"no image of the bank shows {phrase.name}")
        fault = "" if phrase.label in labels[shape.mask] else f"other masks hide the {phrase.name}"
        return DrawnPhrase(phrase, bank.scenes[shape.image], shape.image not in near, fault)

    return Drawing(labels, list(map(outcome, phrases)), [bank.scenes[image] for image in near])


def _background(bank: Bank, ranking: np.ndarray) -> np.ndarray:
    """Return the stuff of the nearest image that has some."""
    with_stuff = (image for image in ranking if bank.areas[image, FIRST_STUFF:UNLABELLED].any())
    return backdrop(bank.layout(next(with_stuff, ranking[0])))


def _paint(labels: np.ndarray, shapes: dict[Phrase, Shape]) -> np.ndarray:
    """Paint large shapes first. Where traced stuff overlaps, a pixel goes to the nearer trace."""
    nearest = np.full(labels.shape, np.inf, np.float32)

    def depth(phrase: Phrase) -> tuple[bool, bool, int]:
        shape = shapes[phrase]
        extent = shape.mask if phrase.is_thing or shape.hull is None else shape.hull
        return phrase.is_thing, shape.hull is not None, -int(extent.sum())

    for phrase in sorted(shapes, key=depth):
        mask, hull = shapes[phrase].mask, shapes[phrase].hull
        if hull is not None and not phrase.is_thing:
            distance = cv2.distanceTransform((~hull).view(np.uint8), cv2.DIST_L2, 3)
            mask = mask & (distance <= nearest)
            nearest[mask] = distance[mask]
        labels[mask] = phrase.label
    return labels
