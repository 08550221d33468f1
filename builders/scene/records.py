"""A street tells its user what it holds, what an edit did, and why an edit was refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from builders.scene.classes import ObjectKind
from builders.scene.objects import outline
from builders.scene.placement import Unfit
from builders.scene.scene import Scene, Thing
from shards.labels import cityscapes
from shards.masks import Box
from shards.support.errors import InputError

REASONS = {
    "out of view": "would stand outside the picture. Choose a point further away.",
    "no support": "would not stand on {surfaces}. Choose a point with more of that around it.",
    "no room": "would run into object {other}. Remove that first, or choose another point.",
    "mostly hidden": "would be mostly hidden, or outside the picture. Choose a more open point.",
    "fills the view": "would fill the picture. Choose a point further away.",
    "too thin to draw": "would be too small to draw. Choose a nearer point, or a larger object.",
    "too little seen": "is too much hidden or cut off to be shown there. Remove or replace it.",
    "too blurred": "would be enlarged into a blur. Choose a point further away, or add an object.",
    "no place": "finds no free stretch of {surfaces} in plain view. Give x and y, or make room.",
}
"""Each reason that `Unfit` gives is put to the user in these words, after the object's name."""


@dataclass(frozen=True, slots=True)
class StreetObject:
    """An object that can be edited. Its box and area cover what is visible of it."""

    id: int
    kind: str
    """The kind is a Cityscapes class, or `cyclist` or `motorcyclist` for a mounted rider."""
    box: Box
    area: int
    distance_m: float
    hidden: float
    """Something in front covers this share of its outline."""
    truncated: bool
    mount: int | None
    """A rider's bicycle or motorcycle has this id, and is edited with them."""

    @classmethod
    def of(cls, scene: Scene, thing: Thing) -> "StreetObject":
        edge, distance = outline(scene, thing), scene.ground.distance(thing.foot)
        return cls(
            id=thing.instance,
            kind=thing.kind_name,
            box=thing.box,
            area=thing.area,
            distance_m=round(distance, 1),
            hidden=round(float(edge.hidden), 2),
            truncated=edge.truncated,
            mount=thing.mount or None,
        )


@dataclass(frozen=True, slots=True)
class EditRecord:
    """The record of an edit says what it did, or why it did nothing."""

    op: str
    objects: tuple[int, ...] = ()
    """These instance ids were removed, moved or added. A replacement lists the old ones first."""
    source_box: Box | None = None
    target_box: Box | None = None
    covered: tuple[int, ...] = ()
    """These other ids are now wholly hidden, and so have left the instance map."""
    donor: str = ""
    """An added object was cut from this `frame#instance id`."""
    reason: str = ""

    @property
    def status(self) -> str:
        return "refused" if self.reason else "done"

    def as_json(self) -> dict[str, Any]:
        """Return the record as JSON values, without the fields that do not apply."""
        fields = {key: value for key, value in asdict(self).items() if value or key == "objects"}
        listed = {key: list(v) if isinstance(v, tuple) else v for key, v in fields.items()}
        return {"status": self.status} | listed


class Refusal(InputError):
    """An edit cannot be made. The message is a sentence that says what to do instead."""

    def __init__(self, op: str, reason: str) -> None:
        super().__init__(reason)
        self.record = EditRecord(op, reason=str(self))

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Refusal, (self.record.op, self.record.reason)


@contextmanager
def refusing(op: str, subject: str, kind: ObjectKind) -> Iterator[None]:
    """Turn a failure to place `subject`, such as "car 26003", into a `Refusal` in words."""
    try:
        yield
    except Unfit as failure:
        reason, *other = failure.args
        surfaces = " or ".join(cityscapes().classes[label] for label in kind.surfaces)
        words = REASONS[reason].format(surfaces=surfaces, other=other[0] if other else "")
        if op in ("pull", "push") and "point" in words:
            words = f"{words.partition('. ')[0]}. Use move, with a point of your own."
        raise Refusal(op, f"{subject.capitalize()} {words}") from None
