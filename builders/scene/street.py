"""`Street` is the scene engine's public face: one frame, and a method for each edit."""

import copy
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from builders.files import File
from builders.scene import positions
from builders.scene.analysis import analyse, checked_ids
from builders.scene.classes import KINDS, ObjectKind
from builders.scene.cutout import Cutout
from builders.scene.frames import FrameFiles, checked_photo
from builders.scene.library import Library
from builders.scene.photo.compositing import paste
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.placement import Unfit
from builders.scene.records import EditRecord, Refusal, StreetObject, reason_for
from builders.scene.removal import Removal, WholeObject
from builders.scene.rules import CameraPrior
from builders.scene.scene import Scene, Thing
from shards.images.pixels import resize, size_of
from shards.labels import IDS_PER_CLASS
from shards.masks import Box
from shards.support.errors import InputError

PULL_RATIO = 1.5
MAX_ENLARGEMENT = 3
"""A moved object's pixels are enlarged at most so many times."""
PLAIN_VIEW = 0.7
"""An object is in plain view if this share of it shows."""
CUTOUTS_TRIED = 4
PLACES_COMPARED = 4
"""Of so many places that fit, `add` takes the one for which the library has the best cut-out."""


class Street:
    """A street is one frame's instance map and optional photo, each at its own size.

    It never changes. Each edit returns a new street whose `record` says what was done, or raises
    `Refusal`. Points and boxes are in the instance map's pixels.
    """

    def __init__(
        self,
        instances: np.ndarray,
        photo: np.ndarray | None = None,
        *,
        library: Library | None = None,
        seed: int = 0,
        name: str = "",
        camera: File | None = None,
    ) -> None:
        """Open (H, W) Cityscapes instance ids, and the (h, w, 3) uint8 RGB photo of them.

        `library` lends the objects for `add` and `replace`, and completes hidden ones. `name`
        keeps the frame from borrowing its own objects.
        """
        if instances.ndim != 2 or instances.dtype.kind not in "iu" or min(instances.shape) < 8:
            raise InputError(
                f"the instance map must be an (H, W) array of integers, at least 8 each way, not "
                f"{instances.shape} of {instances.dtype}."
            )
        ids = np.ascontiguousarray(checked_ids(instances, "the instance map"))
        self.name, self.library, self.seed = name, library, seed
        self.scene = analyse(ids, CameraPrior(), camera)
        self.photo = (
            None if photo is None else _frozen(checked_photo(photo, ids, "the photo").copy())
        )
        self.records: tuple[EditRecord, ...] = ()
        self._digest = zlib.crc32(ids[::8].tobytes())
        self._used_ids = frozenset(i for thing in self.scene.things.values() for i in thing.ids)
        self._last_paste: _Paste | None = None

    @classmethod
    def read(cls, frame: FrameFiles, *, library: Library | None = None, seed: int = 0) -> "Street":
        """Open a frame from its files."""
        return cls(*frame.read(), library=library, seed=seed, name=frame.name, camera=frame.camera)

    @cached_property
    def instances(self) -> np.ndarray:
        """Return the (H, W) uint16 instance ids."""
        return _frozen(self.scene.instances())

    @property
    def labels(self) -> np.ndarray:
        """Return the (H, W) uint8 label ids."""
        return _frozen(self.scene.labels.view())

    @property
    def objects(self) -> list[StreetObject]:
        """List the objects that can be edited, the nearest first. Crowds have no id to name."""
        things = sorted(self.scene.things.values(), key=lambda thing: -thing.foot)
        return [StreetObject.of(self.scene, thing) for thing in things if not thing.crowd]

    @property
    def record(self) -> EditRecord | None:
        """Return the record of the edit that made this street."""
        return self.records[-1] if self.records else None

    def remove(self, instance: int) -> "Street":
        """Remove an object and its shadow. A rider goes together with their mount."""
        thing = self._find("remove", instance)
        gone = self._removal(thing)
        return self._next(gone.scene, gone.pixels, EditRecord("remove", thing.ids, thing.box))

    def pull(self, instance: int, ratio: float = PULL_RATIO) -> "Street":
        """Divide an object's distance by `ratio`. It steps aside if its lane is taken."""
        return self._along_road("pull", instance, ratio)

    def push(self, instance: int, ratio: float = PULL_RATIO) -> "Street":
        """Multiply an object's distance by `ratio`. It steps aside if its lane is taken."""
        return self._along_road("push", instance, ratio)

    def move(self, instance: int, x: float, y: float) -> "Street":
        """Stand an object with the middle of its box's lower edge at the point (x, y)."""
        thing = self._find("move", instance)
        point, gone = self._point("move", x, y), self._removal(thing)
        ground = positions.ground_under(self.scene.ground, thing.kind, gone.whole.box)
        return self._moved(
            "move", thing, gone, [positions.moved_to(ground, gone.whole.box, *point)]
        )

    def add(self, kind: str, x: float | None = None, y: float | None = None) -> "Street":
        """Stand a library object of a class at the point (x, y), or else where it belongs."""
        wanted, allowed = self._on_offer("add", kind)
        random, scene = self._random(), self.scene
        with _refusing("add", f"a new {kind}", wanted):
            if x is None and y is None:
                fits = self._free_fits(wanted, allowed, random)
                if not (
                    best := min(islice(fits, PLACES_COMPARED), key=lambda f: f[0], default=None)
                ):
                    raise Unfit("no place")
                placing = best[1]
            else:
                choices = self._suited(allowed, wanted, self._point("add", x, y), random)
                tries = ((cutout, box) for _, cutout, box in islice(choices, CUTOUTS_TRIED))
                placing = _first_fit(scene, tries, positions.with_surfaces(wanted, scene))
        return self._pasted(EditRecord("add", ()), self, placing, self._fresh_ids(placing.cutout))

    def replace(self, instance: int, kind: str) -> "Street":
        """Remove an object, and stand a library object of a class in its place, with a new id."""
        thing = self._find("replace", instance)
        wanted, allowed = self._on_offer("replace", kind)
        gone = self._removal(thing)
        scene, (x0, top, x1, foot) = gone.scene, gone.whole.box
        foot = min(foot, scene.ground.height - 1)
        with _refusing("replace", f"a {kind} in place of {_called(thing)}", wanted):
            choices = self._suited(allowed, wanted, ((x0 + x1) / 2, foot), self._random())
            tries = ((cutout, box) for _, cutout, box in islice(choices, CUTOUTS_TRIED))
            if wanted is thing.kind:  # its own height tells more than the ground plane does
                tries = ((cutout, positions.as_tall(box, foot - top)) for cutout, box in tries)

            placing = _first_fit(scene, tries, positions.with_surfaces(wanted, self.scene, thing))
        record = EditRecord("replace", thing.ids, thing.box)
        return self._pasted(record, self._cleared(gone), placing, self._fresh_ids(placing.cutout))

    def _along_road(self, op: str, instance: int, ratio: float) -> "Street":
        if not 1 < ratio <= 10:
            raise Refusal(op, f"The ratio of a {op} must be above 1 and at most 10, not {ratio}.")
        thing = self._find(op, instance)
        gone, growth = self._removal(thing), ratio if op == "pull" else 1 / ratio
        ground = positions.ground_under(self.scene.ground, thing.kind, gone.whole.box)
        boxes = positions.along_road(ground, thing.kind, gone.whole.box, growth)
        return self._moved(op, thing, gone, boxes)

    def _moved(
        self, op: str, thing: Thing, gone: "Removal | _Paste", boxes: Iterable[Box]
    ) -> "Street":
        whole, kind = gone.whole, positions.with_surfaces(thing.kind, self.scene, thing)

        def check_looks(placing: _Placing) -> None:
            shown = placing.scene.mask(placing.thing, placing.box)
            invented = resize(whole.invented, size_of(shown))
            if (shown[invented].mean() if invented.any() else 1) > whole.max_shown:
                raise Unfit("too little seen")
            if self.photo is not None and not whole.cutout.pixels:
                raise Unfit("too thin to draw")
            if self.photo is not None and len(shown) > MAX_ENLARGEMENT * len(whole.cutout.labels):
                raise Unfit("too blurred")

        with _refusing(op, _called(thing), kind):
            tries = ((whole.cutout, box) for box in boxes)
            placing = _first_fit(gone.scene, tries, kind, check_looks)
        return self._pasted(
            EditRecord(op, (), thing.box), self._cleared(gone), placing, thing.ids, whole
        )

    def _pasted(
        self,
        record: EditRecord,
        under: "Street",
        placing: "_Placing",
        ids: tuple[int, ...],
        whole: WholeObject | None = None,
    ) -> "Street":
        """Give the placed object its ids, and paste it into the photo of `under`."""
        cutout, box, pixels = placing.cutout, placing.box, under.photo
        thing = replace(placing.thing, instance=ids[0], mount=sum(ids[1:]))
        scene = replace(placing.scene, things=placing.scene.things | {thing.number: thing})
        if (photo := under._labelled) and cutout.pixels:
            pixels = paste(photo, cutout.pixels, photo.box_of(box, scene))
        record = replace(
            record, objects=record.objects + ids, target_box=thing.box, donor=cutout.donor
        )
        street = self._next(scene, pixels, record)
        whole = whole or WholeObject(cutout, box, np.zeros((1, 1), bool))
        street._last_paste = _Paste(thing.number, under.scene, under.photo, replace(whole, box=box))
        return street

    def _next(self, scene: Scene, pixels: np.ndarray | None, *records: EditRecord) -> "Street":
        street = copy.copy(self)
        for cached in ("instances", "_labelled"):
            vars(street).pop(cached, None)
        street.scene, street.records, street._last_paste = scene, self.records + records, None
        street.photo = None if pixels is None else _frozen(pixels)
        street._used_ids |= {instance for record in records for instance in record.objects}
        return street

    def _cleared(self, gone: "Removal | _Paste") -> "Street":
        return self._next(gone.scene, gone.pixels)

    @cached_property
    def _labelled(self) -> LabelledPhoto | None:
        return None if self.photo is None else LabelledPhoto.of(self.photo, self.scene)

    def _random(self) -> np.random.Generator:
        """Return the next edit's randomness, which depends on the seed and the frame alone."""
        return np.random.default_rng([self.seed % 2**64, self._digest, len(self.records)])

    def _removal(self, thing: Thing) -> "Removal | _Paste":
        if self._last_paste and self._last_paste.number == thing.number:
            return self._last_paste
        return Removal(self.scene, self._labelled, thing, self.library, self._random())

    def _find(self, op: str, instance: int) -> Thing:
        for thing in self.scene.things.values():
            if instance in thing.ids:
                return thing
        ids = sorted(i for thing in self.scene.things.values() for i in thing.ids)
        alike = [
            i for i in ids if i // IDS_PER_CLASS in (instance, instance // IDS_PER_CLASS)
        ] or ids
        listed = ", ".join(map(str, alike[:12])) + (" and more" if len(alike) > 12 else "")
        cure = f"Choose one of {listed}." if ids else "It has no object with an instance id."
        raise Refusal(op, f"The frame has no object {instance}. {cure}")

    def _point(self, op: str, x: float | None, y: float | None) -> tuple[float, int]:
        ground = self.scene.ground
        if x is None or y is None:
            raise Refusal(op, "A point needs both x and y.")
        if not (0 <= x < ground.width and ground.horizon + 1 < y < ground.height):
            raise Refusal(
                op,
                f"The point ({x:g}, {y:g}) is not on the ground. Choose x from 0 to "
                f"{ground.width - 1}, and y from {int(ground.horizon) + 2}, below the horizon, to "
                f"{ground.height - 1}.",
            )
        return x, int(y)

    def _on_offer(self, op: str, name: str) -> tuple[ObjectKind, np.ndarray]:
        """Return the kind of that name, and which of the library's objects may be pasted for it."""
        if not (kind := KINDS.get("cyclist" if name == "rider" else name)):
            raise Refusal(op, f"{name!r} is no class of object. Choose from {', '.join(KINDS)}.")
        if not self.library:
            raise Refusal(op, "There is nothing to cut an object from. Give a library of frames.")
        rows = self.library.objects
        allowed = (rows["kind"] == kind.name) & (self.photo is None or rows["sharpness"] > 0)
        if not allowed.any():
            needed = "" if self.photo is None else " with a photo"
            raise Refusal(
                op,
                f"The library has no whole {name}{needed}. Take objects from more frames, or "
                "choose another class.",
            )
        foreign = allowed & ~self.library.from_frame(self.name)
        return kind, foreign if foreign.any() else allowed

    def _suited(
        self,
        allowed: np.ndarray,
        kind: ObjectKind,
        point: tuple[float, int],
        random: np.random.Generator,
    ) -> Iterator[tuple[float, Cutout, Box]]:
        assert self.library
        return positions.suited_cutouts(
            self.library, allowed, kind, point, self.scene, self._labelled, random
        )

    def _free_fits(
        self, kind: ObjectKind, allowed: np.ndarray, random: np.random.Generator
    ) -> Iterator[tuple[float, "_Placing"]]:
        for point in islice(positions.free_points(self.scene, kind, random), 60):
            cost, cutout, box = next(self._suited(allowed, kind, point, random))
            with suppress(Unfit):
                yield (
                    cost,
                    _Placing(
                        cutout,
                        box,
                        *positions.stand(self.scene, cutout, box, kind, positions.FOUND),
                    ),
                )

    def _fresh_ids(self, cutout: Cutout) -> tuple[int, ...]:
        """Return an id that the frame never had, for each of the cut-out's labels."""
        ids = []
        for label in cutout.kind.labels:
            every = range(label * IDS_PER_CLASS, (label + 1) * IDS_PER_CLASS)
            last = max(self._used_ids.intersection(every), default=0)
            if not (free := [i for i in every if i not in self._used_ids]):
                raise Refusal("add", f"The frame has used every id of class {label}.")
            ids.append(next((i for i in free if i > last), free[0]))
        return tuple(ids)


@dataclass(frozen=True, slots=True)
class _Placing:
    """A cut-out has been drawn into the maps, as `thing` of `scene`."""

    cutout: Cutout
    box: Box
    scene: Scene
    thing: Thing


@dataclass(frozen=True, slots=True)
class _Paste:
    """What lies under the object that was pasted last is known, so its removal needs no fill."""

    number: int
    scene: Scene
    pixels: np.ndarray | None
    whole: WholeObject


def _first_fit(
    scene: Scene,
    tries: Iterable[tuple[Cutout, Box]],
    kind: ObjectKind,
    check: Callable[[_Placing], None] | None = None,
) -> _Placing:
    """Return the first try that fits in plain view, or else the first that fits at all.

    If none does, raise the reason why the very first did not.
    """
    failures, hidden = [], []
    for cutout, box in tries:
        try:
            placing = _Placing(
                cutout, box, *positions.stand(scene, cutout, box, kind, positions.ASKED)
            )
            if check:
                check(placing)
        except Unfit as failure:
            failures.append(failure.args)
            continue
        whole = np.mean(cutout.labels > 0) * (box[2] - box[0]) * (box[3] - box[1])
        if placing.thing.area >= PLAIN_VIEW * whole:
            return placing
        hidden.append(placing)
    if hidden:
        return hidden[0]
    raise Unfit(*failures[0])


@contextmanager
def _refusing(op: str, subject: str, kind: ObjectKind) -> Iterator[None]:
    try:
        yield
    except Unfit as failure:
        raise Refusal(op, reason_for(failure, subject, kind)) from None


def _called(thing: Thing) -> str:
    return f"{thing.kind_name} {thing.instance}"


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
