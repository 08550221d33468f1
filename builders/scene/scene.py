"""A scene is a label map that also knows which object is which, and what is in front."""

from dataclasses import dataclass, replace

import numpy as np

from builders.scene.classes import KINDS, ObjectKind
from builders.scene.ground import Ground
from shards.masks import Box, bounding_box

Window = tuple[slice, slice]


def window(box: Box, margin: int = 0) -> Window:
    """Return the rows and columns of a box, as far as it lies in the picture."""
    x0, y0, x1, y1 = box
    return (
        slice(max(y0 - margin, 0), max(y1 + margin, 0)),
        slice(max(x0 - margin, 0), max(x1 + margin, 0)),
    )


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

    @property
    def kind(self) -> ObjectKind:
        return KINDS[self.kind_name]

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
