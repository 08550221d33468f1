"""A label map together with what it does not show: which object is which, and what is in front."""

from dataclasses import dataclass, replace

import numpy as np

from builders.cityscapes.classes import KINDS, Kind
from builders.cityscapes.ground import Ground
from shards.masks import Box, bounding_box

Window = tuple[slice, slice]


def window(box: Box, margin: int = 0) -> Window:
    """The rows and columns of a box, as far as it lies in the picture."""
    x0, y0, x1, y1 = box
    return (
        slice(max(y0 - margin, 0), max(y1 + margin, 0)),
        slice(max(x0 - margin, 0), max(x1 + margin, 0)),
    )


@dataclass(frozen=True, slots=True)
class Thing:
    """One object, a rider with their mount, or a crowd. `box` and `area` are of what is visible."""

    number: int
    kind_name: str
    box: Box
    area: int
    foot: int
    """The row where it meets the ground, which is a guess if that is hidden."""
    standing: bool = True
    """Whether it is seen to meet the ground."""
    crowd: bool = False
    instance: int = 0
    """Its id in the frame's instance map."""
    donor: str = ""
    """Where a pasted object was cut from."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    def seen_as(self, mask: np.ndarray, at: Window) -> "Thing":
        x0, y0, x1, y1 = bounding_box(mask)
        top, left = at[0].start, at[1].start
        box = left + x0, top + y0, left + x1, top + y1
        return replace(self, box=box, area=int(np.count_nonzero(mask)))


@dataclass(frozen=True, slots=True)
class Scene:
    """The three maps are (H, W), and never change: an edit makes a new scene."""

    labels: np.ndarray
    owners: np.ndarray
    """The number of the thing at each pixel, or 0."""
    feet: np.ndarray
    """The row where what is at each pixel meets the ground. The greater one is in front."""
    things: dict[int, Thing]
    ground: Ground

    def painted(
        self, at: Window, mask: np.ndarray, labels: np.ndarray, thing: Thing | None = None
    ) -> "Scene":
        """With `labels` under `mask`, belonging to `thing` or else to the backdrop."""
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
