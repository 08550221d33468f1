"""Take an object out of a frame: out of the maps first, and out of the photo if the edit holds.

With a photo and a library, a half-hidden object is completed by a double from the library, in the
maps and the photo alike. Otherwise it is completed by the hull of its outline.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from builders.scene.analysis import feet_map
from builders.scene.backdrop import hull
from builders.scene.cutout import Cutout
from builders.scene.fill import background, hidden_end, whole_outline
from builders.scene.library import Library
from builders.scene.objects import occluders, outline
from builders.scene.photo.compositing import lift
from builders.scene.photo.filters import dilated
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.placement import Unfit
from builders.scene.positions import Placing
from builders.scene.scene import Scene, Thing, enclosing, grown, nonempty, reframed, shifted, window
from shards.images.pixels import resize, size_of
from shards.masks import Box, bounding_box, scaled_box

if TYPE_CHECKING:
    from builders.scene.photo.completion import Double

WHOLE_OUTLINE = 0.03
"""An object with at most this share of its outline hidden needs no completion."""
MIN_SEEN = {True: 0.03, False: 0.12}
"""A vehicle, or anything else, of which a smaller share shows stays a sliver. A whole one in its
place would be all invention, and would look as if the removed object were still there."""
MAX_INVENTED = {True: 0.25, False: 0.1}
"""A double may make up this share of a moved object in a photo, and its own colours the second."""
MAX_ENLARGEMENT = 3
"""A moved object's pixels are enlarged at most so many times."""
MAX_SEAM = {True: 0.13, False: 0.27}
"""This share of the outline may have been out of the picture, or else behind something."""
UNNOTICED = 0.02
"""With a longer seam, the invented part has to stay hidden, but for this share of the object."""


@dataclass(frozen=True, slots=True)
class WholeObject:
    """A frame's own object is completed before it is moved."""

    cutout: Cutout
    box: Box
    invented: np.ndarray
    """This mask of the box marks the part that the frame did not show."""
    max_invented: float = 1
    """The object looks wrong once this share of what shows of it is invented."""

    def check_looks(self, placing: Placing, with_photo: bool) -> None:
        """Raise `Unfit` if the object would look made up or blurred where it has been placed."""
        shown = placing.scene.mask(placing.thing, placing.box)
        invented = resize(self.invented, size_of(shown))
        if invented[shown].mean() >= self.max_invented:
            raise Unfit("too little seen")
        if with_photo and not self.cutout.pixels:
            raise Unfit("too thin to draw")
        if with_photo and len(shown) > MAX_ENLARGEMENT * len(self.cutout.labels):
            raise Unfit("too blurred")


@dataclass(frozen=True, slots=True)
class Undo:
    """What lies under the object that was pasted last is known, so its removal needs no fill."""

    number: int
    scene: Scene
    pixels: np.ndarray | None
    whole: WholeObject


class Removal:
    """One object leaves one frame. Each result is worked out when it is first asked for."""

    def __init__(
        self,
        scene: Scene,
        photo: LabelledPhoto | None,
        thing: Thing,
        library: Library | None,
        random: np.random.Generator,
    ) -> None:
        self._before, self._photo, self._thing = scene, photo, thing
        self._library, self._random = library, random
        self._doubles: dict[int, Double] = {}

    @cached_property
    def scene(self) -> Scene:
        """Return the scene without the object, in which those behind it keep their own ids."""
        before = self._before
        at, hole, fill, hidden = background(before, self._thing)
        box = at[1].start, at[0].start, at[1].start + hole.shape[1], at[0].start + hole.shape[0]
        scene = before.painted(at, hole, fill)
        for other in hidden:
            labels, whole = self._whole_labels(other, hidden_end(before, other, self._thing))
            if other.area < MIN_SEEN[other.kind.is_vehicle] * np.count_nonzero(labels):
                self._doubles.pop(other.number, None)
                continue
            labels = reframed(labels, whole, box)
            if other.kind.is_vehicle and not other.crowd:
                labels = _without_bites(labels, before.mask(other, box), other)
            part = _attached(hole & (labels > 0), before.mask(other, box))
            if part.any():
                both = enclosing(other.box, shifted(bounding_box(part), *box[:2]))
                area = other.area + int(np.count_nonzero(part))
                foot = min(max(whole[3], both[3]), self._thing.foot)
                grew = replace(other, box=both, area=area, foot=foot, standing=both[3] >= foot - 1)
                scene = scene.painted(at, part, labels, grew)
        return replace(scene, feet=feet_map(scene.labels, scene.owners, scene.things))

    @cached_property
    def pixels(self) -> np.ndarray | None:
        """Return the photo of `scene`."""
        if not (photo := self._photo):
            return None
        if not (thing := photo.scene.things.get(self._thing.number)):
            return photo.pixels  # it is smaller than one of the photo's pixels
        from builders.scene.photo.erasing import erase

        return erase(photo, thing, self.scene, self._doubles, self._random)

    @cached_property
    def whole(self) -> WholeObject:
        """Return the object that left, with whatever of it was hidden or cut off."""
        scene, thing, photo = self._before, self._thing, self._photo
        edge, cutout, box = outline(scene, thing), Cutout.of(scene, thing), thing.box
        invented = np.zeros(cutout.labels.shape, bool)
        if edge.truncated or edge.hidden > WHOLE_OUTLINE:
            labels, reach = self._whole_labels(thing, _covered_end(scene, thing))
            around = enclosing(reach, thing.box)
            labels, own = reframed(labels, reach, around), reframed(cutout.labels, box, around)
            added = _attached((labels > 0) & occluders(scene, thing, around), own > 0)
            tight = bounding_box(added | (own > 0))
            cutout = replace(cutout, labels=np.where(added, labels, own)[window(tight)])
            box, invented = shifted(tight, *around[:2]), added[window(tight)]
        double = self._doubles.get(thing.number)
        if photo and (seen := photo.scene.things.get(thing.number)):
            if invented.any():
                from builders.scene.photo.completion import lift_whole

                frame = photo.box_of(box, scene)
                missing = resize(invented, (frame[2] - frame[0], frame[3] - frame[1]))
                pixels = lift_whole(photo, seen, missing, frame, double)
            else:
                pixels = lift(photo, seen)
            cutout = replace(cutout, pixels=pixels)
        share = float(invented[cutout.labels > 0].mean())
        limit = MAX_INVENTED[bool(double) or not photo]
        is_thin = not edge.truncated and 0 < share < MAX_INVENTED[False]  # as behind a pole
        if edge.hidden > MAX_SEAM[edge.truncated] and not is_thin:
            limit = min(UNNOTICED, share / 4)
        return WholeObject(cutout, box, invented, limit)

    def _behind_m(self, thing: Thing) -> float:
        """Return the distance from which a thing is clear of the object that leaves."""
        hider = self._thing
        if thing is hider:
            return 0
        depth = hider.kind.width if thing.standing else hider.kind.length
        return self._before.ground.distance(hider.foot) + depth

    def _whole_labels(self, thing: Thing, end: int) -> tuple[np.ndarray, Box]:
        """Return the labels that a thing would have if nothing hid it, and their box."""
        photo, library = self._photo, self._library
        if photo and library and (seen := photo.scene.things.get(thing.number)):
            from builders.scene.photo.completion import find_double

            if double := find_double(photo, seen, self._behind_m(thing), library, self._random):
                self._doubles[thing.number] = double
                box = scaled_box(double[1], size_of(photo.pixels), size_of(self._before.labels))
                box = nonempty(box)
                return double[0].drawn(box[2] - box[0], box[3] - box[1]), box
        points = whole_outline(self._before, thing, end)
        (x0, y0), (x1, y1) = points.min(axis=0).tolist(), (points.max(axis=0) + 1).tolist()
        mask = hull(points - (x0, y0), (y1 - y0, x1 - x0))
        return mask * np.uint8(thing.kind.labels[-1]), (x0, y0, x1, y1)


def _without_bites(labels: np.ndarray, seen: np.ndarray, vehicle: Thing) -> np.ndarray:
    """Close the gaps between what is seen of a vehicle and the double that completes it."""
    side = max((vehicle.box[3] - vehicle.box[1]) // 6, 1) | 1
    both = (seen | (labels > 0)).view(np.uint8)
    return (
        cv2.morphologyEx(both, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
        * vehicle.kind.labels[0]
    )


def _attached(added: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return the parts of `added` that touch what is seen of the object."""
    _, parts = cv2.connectedComponents((added | seen).view(np.uint8))
    return added & np.isin(parts, np.unique(parts[seen]))


def _covered_end(scene: Scene, thing: Thing) -> int:
    """Return -1 or 1 if a vehicle's left or right end is the more hidden, and otherwise 0."""
    box = grown(thing.box, 2, 0)
    covered = dilated(scene.mask(thing, box), 2) & occluders(scene, thing, box)
    left, right = (int(np.count_nonzero(end)) for end in (covered[:, :4], covered[:, -4:]))
    return int(np.sign(right - left)) if thing.kind.is_vehicle else 0
