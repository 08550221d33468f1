"""Turn the builder's edits into triples of photos, with their instance maps."""

import io
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from builders.cityscapes.edits import SceneEdit
from builders.cityscapes.recipe import PhotoRecipe
from builders.cityscapes.replay import replay
from builders.scene.frames import FrameFiles
from builders.scene.library import Library
from builders.scene.placement import Unfit
from builders.scene.street import Street
from shards.images.files import read_image
from shards.images.pixels import resize, size_of
from shards.masks import NO_BOX, Box
from shards.sample import Sample

BLOCK = 8
"""With no subsampling of colour, JPEG encodes each square of this many pixels by itself."""


class PhotoTriples:
    """This carries out one frame's edits on its photo, at the recipe's size."""

    def __init__(self, frame: FrameFiles, library: Library, recipe: PhotoRecipe, seed: int) -> None:
        instances, photo = frame.read()
        assert photo is not None
        scaled = resize(instances, recipe.size), resize(photo, recipe.size)
        self._street = Street(
            *scaled, library=library, seed=seed, name=frame.name, camera=frame.camera
        )
        self._recipe, self._untouched = recipe, _as_jpeg(self._street, recipe.jpeg_quality)

    def __call__(self, edit: SceneEdit, planned: Sample) -> Sample:
        """Return `planned`, which is the sample of the edit's label maps, as one of photos."""
        source, target, instance = replay(edit, self._street, self._recipe.pull_ratio)
        self._street.seed += 1  # so that the frame's next edit pastes other objects
        (before, source_file), (after, target_file) = (
            self._untouched
            if street is self._street
            else _as_jpeg(street, self._recipe.jpeg_quality)
            for street in (source, target)
        )
        if not (mask := _changed_blocks(before, after, source, target)).any():
            raise Unfit("barely visible")
        donors = {
            record.objects[0]: record.donor for record in target.records if record.op == "add"
        }
        extra = {k: v for k, v in planned.meta.extra.items() if k not in ("donor", "bystanders")}
        extra["instance"] = instance
        if instance in donors:
            extra["donor"] = donors.pop(instance)
        if bystanders := [
            {"object": thing.kind.class_name, "box": thing.box, "donor": donors[thing.instance]}
            for thing in source.scene.things.values()
            if thing.instance in donors
        ]:
            extra["bystanders"] = bystanders
        elif edit.before and edit.before.donor:
            raise Unfit("no bystander")
        boxes = {"source_box": _box(source, instance), "target_box": _box(target, instance)}
        return replace(
            planned,
            source=before,
            target=after,
            mask=mask,
            meta=planned.meta.model_copy(update=boxes | {"extra": extra}),
            source_instances=source.instances,
            target_instances=target.instances,
            jpegs=(source_file, target_file),
        )


def _as_jpeg(street: Street, quality: int) -> tuple[np.ndarray, bytes]:
    """Return the photo as a reader of the shard will see it, and its file."""
    assert street.photo is not None
    Image.fromarray(street.photo).save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=0)
    return read_image(file.getvalue(), None).pixels, file.getvalue()


def _changed_blocks(
    before: np.ndarray, after: np.ndarray, source: Street, target: Street
) -> np.ndarray:
    """Mark each JPEG block in which a pixel or an id differs. All other blocks are equal."""
    differs = cv2.inRange(cv2.absdiff(before, after), (0, 0, 0), (0, 0, 0)) == 0
    differs |= source.instances != target.instances
    width, height = size_of(differs)
    rows = np.logical_or.reduceat(differs, range(0, height, BLOCK), axis=0)
    changed = np.logical_or.reduceat(rows, range(0, width, BLOCK), axis=1)
    blocks = changed * np.uint8(255)
    return np.ascontiguousarray(blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)[:height, :width])


def _box(street: Street, instance: int) -> Box:
    boxes = (thing.box for thing in street.scene.things.values() if instance in thing.ids)
    return next(boxes, NO_BOX)
