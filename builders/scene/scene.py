"""A scene is a label map that also knows which object is which, and what is in front."""

from dataclasses import dataclass, replace

import numpy as np

from builders.scene.classes import KINDS, ObjectKind
from builders.scene.ground import Ground
from shards.images.pixels import size_of
from shards.masks import Box, bounding_box

Window = tuple[slice, slice]
FOREMOST = np.iinfo(np.int16).max
"""The border and the ego vehicle have this foot row, so that nothing covers them."""


def window(box: Box, margin: int = 0) -> Window:
    """Return the rows and columns of a box, as far as it lies in the picture."""
    x0, y0, x1, y1 = box
    return (
        slice(max(y0 - margin, 0), max(y1 + margin, 0)),
        slice(max(x0 - margin, 0), max(x1 + margin, 0)),
    )


def grown(box: Box, across: float, down: float) -> Box:
    """Return the box with a margin on each side, whether or not that lies in the picture."""
    x0, y0, x1, y1 = box
    return x0 - round(across), y0 - round(down), x1 + round(across), y1 + round(down)


def clipped(box: Box, image: np.ndarray) -> Box:
    """Return the part of the box that lies in the image, which may be empty."""
    width, height = size_of(image)
    x0, y0, x1, y1 = np.clip(box, 0, (width, height, width, height)).tolist()
    return x0, y0, x1, y1


def reframed(image: np.ndarray, old: Box, new: Box, fill: float = 0) -> np.ndarray:
    """Return what the box `new` shows of an image that covers `old`, with `fill` elsewhere."""
    framed = np.full((new[3] - new[1], new[2] - new[0], *image.shape[2:]), fill, image.dtype)
    shared = image[window(shifted(new, -old[0], -old[1]))]
    left, top = max(old[0] - new[0], 0), max(old[1] - new[1], 0)
    framed[top : top + shared.shape[0], left : left + shared.shape[1]] = shared
    return framed


def crop(image: np.ndarray, box: Box, fill: float = 0) -> np.ndarray:
    """Return a copy of the box, with `fill` where it reaches out of the image."""
    return reframed(image, (0, 0, *size_of(image)), box, fill)


def enclosing(*boxes: Box) -> Box:
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def nonempty(box: Box) -> Box:
    x0, y0, x1, y1 = box
    return x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)


def shifted(box: Box, across: int, down: int) -> Box:
    return box[0] + across, box[1] + down, box[2] + across, box[3] + down


@dataclass(frozen=True, slots=True)
class Thing:
    """A thing is an object, a mounted rider or a crowd. `box` and `area` cover what shows."""

    number: int
    kind_name: str
    box: Box
    area: int
    foot: int
    """It meets the ground at this row, which is a guess if its base is hidden."""
    standing: bool = True
    """A standing thing is seen to meet the ground."""
    crowd: bool = False
    instance: int = 0
    """This is its id in the frame's instance map."""
    donor: str = ""
    """A pasted object names the frame and instance that it was cut from."""
    mount: int = 0
    """A rider's bicycle or motorcycle has this id of its own."""

    @property
    def kind(self) -> ObjectKind:
        return KINDS[self.kind_name]

    @property
    def ids(self) -> tuple[int, ...]:
        """Return the instance id for each of its kind's labels. A crowd has none."""
        return tuple(filter(None, (self.instance, self.mount)))

    def seen_as(self, mask: np.ndarray, at: Window) -> "Thing":
        x0, y0, x1, y1 = bounding_box(mask)
        top, left = at[0].start, at[1].start
        box = left + x0, top + y0, left + x1, top + y1
        return replace(self, box=box, area=int(np.count_nonzero(mask)))


@dataclass(frozen=True, slots=True)
class Scene:
    """A scene's three maps are (H, W) and never change: an edit makes a new scene."""

    labels: np.ndarray
    owners: np.ndarray
    """Each pixel holds the number of its thing, or 0."""
    feet: np.ndarray
    """Each pixel holds the row where its surface meets the ground. The greater row is in front."""
    things: dict[int, Thing]
    ground: Ground

    def instances(self) -> np.ndarray:
        """Return the (H, W) uint16 instance map, in Cityscapes' encoding."""
        ids = self.labels.astype(np.uint16)
        for thing in self.things.values():
            at = window(thing.box)
            for label, instance in zip(thing.kind.labels, thing.ids, strict=False):
                ids[at][(self.owners[at] == thing.number) & (self.labels[at] == label)] = instance
        return ids

    def mask(self, thing: Thing, box: Box) -> np.ndarray:
        """Return the thing's visible pixels within a box, which may reach out of the picture."""
        return crop(self.owners, box) == thing.number

    def painted(
        self, at: Window, mask: np.ndarray, labels: np.ndarray, thing: Thing | None = None
    ) -> "Scene":
        """Return a scene with `labels` under `mask`, which belong to `thing` or to the backdrop."""
        painted, owners, feet = self.labels.copy(), self.owners.copy(), self.feet.copy()
        np.copyto(painted[at], labels, where=mask)
        np.copyto(owners[at], thing.number if thing else 0, where=mask)
        np.copyto(feet[at], thing.foot if thing else 0, where=mask)
        things = dict(self.things)
        covered = self.owners[at][mask & (self.owners[at] > 0)]
        for number in np.flatnonzero(np.bincount(covered)).tolist():
            old = things.pop(number)
            rest = owners[window(old.box)] == number
            if rest.any():
                things[number] = old.seen_as(rest, window(old.box))
        if thing:
            things[thing.number] = thing
        return Scene(painted, owners, feet, things, self.ground)
