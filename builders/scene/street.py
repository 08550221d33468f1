"""`Street` is the scene engine's public face: one frame, and a method for each edit."""

import copy
import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from builders.files import File
from builders.scene import positions
from builders.scene.analysis import analyse, checked_ids
from builders.scene.arguments import find_thing, fresh_ids, ground_point, kind_named, on_offer
from builders.scene.donors import Donors
from builders.scene.frames import FrameFiles, checked_photo
from builders.scene.library import Library
from builders.scene.photo.compositing import paste
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.positions import Placing
from builders.scene.records import EditRecord, Refusal, StreetObject, refusing
from builders.scene.removal import Removal, Undo, WholeObject
from builders.scene.rules import CameraPrior
from builders.scene.scene import Scene, Thing, window
from shards.labels import IDS_PER_CLASS
from shards.masks import Box
from shards.support.errors import InputError

PULL_RATIO = 1.5
MAX_RATIO = 10
"""A pull or a push changes the distance by the first ratio by default, and by this at most."""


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
        self._used_ids = _ids(self.scene)
        self._undo: Undo | None = None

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
        thing = find_thing("remove", self.scene, instance)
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
        thing = find_thing("move", self.scene, instance)
        point, gone = ground_point("move", self.scene.ground, x, y), self._removal(thing)
        box = positions.moved_to(self.scene.ground, thing.kind, gone.whole.box, *point)
        return self._moved("move", thing, gone, [box])

    def add(self, kind: str, x: float | None = None, y: float | None = None) -> "Street":
        """Stand a library object of a class at the point (x, y), or else where it belongs."""
        donors = self._donors("add", kind)
        with refusing("add", f"a new {kind}", donors.kind):
            if x is None and y is None:
                placing = donors.anywhere()
            else:
                placing = donors.at(ground_point("add", self.scene.ground, x, y))
        return self._with(placing, fresh_ids("add", donors.kind, self._used_ids), EditRecord("add"))

    def replace(self, instance: int, kind: str) -> "Street":
        """Remove an object, and stand a library object of a class in its place, with a new id."""
        thing, donors = find_thing("replace", self.scene, instance), self._donors("replace", kind)
        gone = self._removal(thing)
        with refusing("replace", f"a {kind} in place of {thing.kind_name} {instance}", donors.kind):
            placing = donors.instead_of(thing, gone.whole.box, gone.scene)
        ids = fresh_ids("replace", donors.kind, self._used_ids)
        cleared = self._next(gone.scene, gone.pixels)
        return cleared._with(placing, ids, EditRecord("replace", thing.ids, thing.box))

    def _along_road(self, op: str, instance: int, ratio: float) -> "Street":
        if not 1 < ratio <= MAX_RATIO:
            raise Refusal(op, f"The ratio must be above 1 and at most {MAX_RATIO}, not {ratio}.")
        thing = find_thing(op, self.scene, instance)
        gone, growth = self._removal(thing), ratio if op == "pull" else 1 / ratio
        boxes = positions.along_road(self.scene.ground, thing.kind, gone.whole.box, growth)
        return self._moved(op, thing, gone, boxes)

    def _moved(self, op: str, thing: Thing, gone: Removal | Undo, boxes: Iterable[Box]) -> "Street":
        """Return the street with the thing in the first of the boxes that it fits."""
        whole, kind = gone.whole, positions.with_surfaces(thing.kind, self.scene, thing)
        tries = ((whole.cutout, box) for box in boxes)
        check = partial(whole.check_looks, with_photo=self.photo is not None)
        with refusing(op, f"{thing.kind_name} {thing.instance}", kind):
            placing = positions.first_fit(gone.scene, tries, kind, check)
        cleared = self._next(gone.scene, gone.pixels)
        return cleared._with(placing, thing.ids, EditRecord(op, (), thing.box), whole)

    def _with(
        self,
        placing: Placing,
        ids: tuple[int, ...],
        record: EditRecord,
        whole: WholeObject | None = None,
    ) -> "Street":
        """Return the street with a placed object, under its ids and pasted into the photo."""
        cutout, box, pixels = placing.cutout, placing.box, self.photo
        thing = replace(placing.thing, instance=ids[0], mount=ids[1] if ids[1:] else 0)
        scene = replace(placing.scene, things=placing.scene.things | {thing.number: thing})
        if (photo := self._labelled) and cutout.pixels:
            pixels = paste(photo, cutout.pixels, photo.box_of(box, scene))
        objects = record.objects + ids
        covered = tuple(sorted(_ids(self.scene) - _ids(scene)))
        record = replace(
            record, objects=objects, target_box=thing.box, covered=covered, donor=cutout.donor
        )
        street = self._next(scene, pixels, record)
        whole = (
            replace(whole, box=box) if whole else WholeObject(cutout, box, np.zeros((1, 1), bool))
        )
        street._undo = Undo(thing.number, self.scene, self.photo, whole)
        return street

    def _next(self, scene: Scene, pixels: np.ndarray | None, *records: EditRecord) -> "Street":
        street = copy.copy(self)
        for cached in ("instances", "_labelled"):
            vars(street).pop(cached, None)
        street.scene, street.records, street._undo = scene, self.records + records, None
        street.photo = None if pixels is None else _frozen(pixels)
        street._used_ids |= {instance for record in records for instance in record.objects}
        return street

    @cached_property
    def _labelled(self) -> LabelledPhoto | None:
        return None if self.photo is None else LabelledPhoto.of(self.photo, self.scene)

    def _random(self) -> np.random.Generator:
        """Return the next edit's randomness, which depends on the seed and the frame alone."""
        return np.random.default_rng([int(self.seed) % 2**64, self._digest, len(self.records)])

    def _removal(self, thing: Thing) -> Removal | Undo:
        if self._undo and self._undo.number == thing.number:
            return self._undo
        return Removal(self.scene, self._labelled, thing, self.library, self._random())

    def _donors(self, op: str, class_name: str) -> Donors:
        kind = kind_named(op, class_name)
        if not self.library:
            raise Refusal(op, "There is nothing to cut an object from. Give a library of frames.")
        indices = on_offer(op, class_name, self.library, self.name, self.photo is not None)
        return Donors(self.library, indices, kind, self.scene, self._labelled, self._random())


def _ids(scene: Scene) -> frozenset[int]:
    """Return the ids that show. A rider may show without their mount, and the reverse."""
    ids: set[int] = set()
    for thing in scene.things.values():
        labels = (
            scene.labels[window(thing.box)][scene.mask(thing, thing.box)] if thing.mount else None
        )
        ids.update(i for i in thing.ids if labels is None or i // IDS_PER_CLASS in labels)
    return frozenset(ids)


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
