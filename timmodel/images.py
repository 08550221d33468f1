"""Read a user's image in whichever form it was saved, and write an edit back in that form."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from shards.errors import InputError
from shards.files import atomic
from shards.images import as_rgb, open_image
from shards.labels import LabelSpace
from timmodel.colour_maps import ids_from_colours

INSTANCES_PER_CLASS = 1000
LOSSLESS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}
FORMATS = LOSSLESS | {".bmp": "BMP", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


@dataclass(frozen=True, eq=False)
class UserImage:
    pixels: np.ndarray
    """Label ids, or RGB."""
    form: Literal["rgb", "ids", "instances", "colours"]
    original: Image.Image
    space: LabelSpace | None

    def save(self, pixels: np.ndarray, path: Path) -> None:
        """Write `pixels` in the original's form. Those that were not edited go out as they came."""
        formats = LOSSLESS if self.form in ("ids", "instances") else FORMATS
        if not (format := formats.get(path.suffix.lower())):
            raise InputError(f"cannot save this image as {path.name}; use {', '.join(formats)}")
        image = self._restored(pixels)
        with atomic(path) as partial:
            image = image.convert("RGB") if format == "JPEG" else image
            image.save(
                partial,
                format,
                **{"PNG": {"compress_level": 3}, "TIFF": {}}.get(format, {"quality": 95}),
            )

    def _restored(self, pixels: np.ndarray) -> Image.Image:
        edited = pixels != self.pixels
        if self.form == "instances":
            return Image.fromarray(
                _with_instances(np.array(self.original, np.uint16), pixels, edited)
            )
        if self.form == "ids":
            image = Image.fromarray(pixels)
            if self.original.mode != "P":
                return image.convert(self.original.mode)
            image.putpalette(self.original.getpalette() or [])
            return image
        colours, edited = (
            (self.space.paint(pixels), edited) if self.space else (pixels, edited.any(2))
        )
        image = self.original
        image = (
            image.convert("RGBA") if image.has_transparency_data else Image.fromarray(as_rgb(image))
        )
        image.paste(Image.fromarray(colours), mask=Image.fromarray(edited))
        return image


def read_image(path: Path | str, space: LabelSpace | None) -> UserImage:
    """With a label space: label ids, instance ids, or a palette or colour map, even as JPEG."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no image at {path}")
    image = open_image(path, path)
    if not space:
        return UserImage(as_rgb(image), "rgb", image, None)
    if "trainids" in path.name.lower():
        raise InputError(f"{path} holds train ids. Use the labelIds file beside it.")
    if image.mode.startswith("I"):
        values = np.asarray(image)
        ids = np.where(values >= INSTANCES_PER_CLASS, values // INSTANCES_PER_CLASS, values)
        space.check(ids.astype(np.uint32), path)
        return UserImage(ids.astype(np.uint8), "instances", image, space)
    if (ids := _stored_ids(image, space)) is None:
        lossy = image.format in ("JPEG", "WEBP")
        return UserImage(
            ids_from_colours(as_rgb(image), space, lossy, path), "colours", image, space
        )
    if image.format == "JPEG":
        raise InputError(f"{path} is a grey JPEG, which blurs label ids. Save the map as PNG.")
    space.check(ids, path)
    return UserImage(ids, "ids", image, space)


def _stored_ids(image: Image.Image, space: LabelSpace) -> np.ndarray | None:
    """The ids, unless the classes are told by colour."""
    if image.mode == "L":
        return np.asarray(image)
    colours = as_rgb(image)
    if image.mode == "P":
        ids = np.asarray(image)
        if ids.max() < len(space) and np.array_equal(space.paint(ids), colours):
            return ids
    is_grey_ids = colours.max() < len(space) and (colours == colours[..., :1]).all()
    return colours[..., 0] if is_grey_ids and image.mode != "P" else None


def _with_instances(instances: np.ndarray, labels: np.ndarray, edited: np.ndarray) -> np.ndarray:
    """New pixels of an object join the instance that they border most, or else start a new one."""
    from cityscapesscripts.helpers.labels import id2label

    used = np.unique(instances)
    instances[edited] = labels[edited]
    for label in np.unique(labels[edited]).tolist():
        if not id2label[label].hasInstances:
            continue
        first = label * INSTANCES_PER_CLASS
        fresh = int(used[used < first + INSTANCES_PER_CLASS].max(initial=first - 1)) + 1
        count, regions = cv2.connectedComponents((edited & (labels == label)).view(np.uint8))
        for region in (regions == number for number in range(1, count)):
            around = instances[cv2.dilate(region.view(np.uint8), np.ones((3, 3), np.uint8)) > 0]
            around = around[around // INSTANCES_PER_CLASS == label]
            instances[region] = np.bincount(around).argmax() if len(around) else fresh
    return instances
