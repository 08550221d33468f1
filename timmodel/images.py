"""Read a user's image in whichever form it was saved, and write an edit back in that form."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import cv2
import numpy as np
from PIL import Image

from shards.coco import coco_stuff, from_official
from shards.errors import InputError
from shards.files import atomic
from shards.images import as_rgb, encode_png, open_image
from shards.labels import IDS_PER_CLASS, LabelSpace, class_ids
from shards.outputs import check_writable
from timmodel.colour_maps import ids_from_colours

LOSSLESS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}
FORMATS = LOSSLESS | {".bmp": "BMP", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 3},
    "JPEG": {"quality": 95},
    "WEBP": {"quality": 95},
}


@dataclass(frozen=True, eq=False)
class UserImage:
    pixels: np.ndarray
    """Label ids, or RGB."""
    form: Literal["rgb", "ids", "instances", "colours"]
    original: Image.Image
    space: LabelSpace | None

    @classmethod
    def of(cls, pixels: np.ndarray, space: LabelSpace | None) -> Self:
        """As if read from a shard's PNG."""
        original = open_image(encode_png(pixels, space), "the image")
        return cls(pixels, "ids" if space else "rgb", original, space)

    def save(self, pixels: np.ndarray, path: Path) -> None:
        """Write `pixels` in the original's form. Those that were not edited go out as they came."""
        _write(self.restored(pixels), path, self.form in ("ids", "instances"))

    def restored(self, pixels: np.ndarray) -> Image.Image:
        edited = pixels != self.pixels
        if self.form == "instances":
            return Image.fromarray(
                _with_instances(np.array(self.original, np.uint16), pixels, edited)
            )
        if self.form == "ids" and self.space:
            stored = _stored_ids(self.original, self.space)
            assert stored is not None
            image = Image.fromarray(np.where(edited, pixels, stored))
            if self.original.mode != "P":
                return image.convert(self.original.mode)
            if not _is_grey(as_rgb(self.original)):
                image.putpalette(self.space.palette.tobytes())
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


def save_picture(pixels: np.ndarray, path: Path) -> None:
    _write(Image.fromarray(pixels), path, holds_ids=False)


def check_output(out: Path, *others: Path | str | None) -> None:
    """Before any work is done: `out` can take a picture, and is none of the `others`."""
    _format(out, holds_ids=False)
    check_writable(out)
    for other in map(Path, filter(None, others)):
        if out.samefile(other) if out.exists() and other.exists() else out == other:
            raise InputError(f"writing {out} would replace {other}. Choose another file.")


def _format(path: Path, holds_ids: bool) -> str:
    formats = LOSSLESS if holds_ids else FORMATS
    if not (format := formats.get(path.suffix.lower())):
        raise InputError(f"cannot save this image as {path.name}; use {', '.join(formats)}")
    return format


def _write(image: Image.Image, path: Path, holds_ids: bool) -> None:
    format = _format(path, holds_ids)
    with atomic(path) as partial:
        image = image.convert("RGB") if format == "JPEG" else image
        image.save(partial, format, **SAVE_OPTIONS.get(format, {}))


def picture_files(folder: Path) -> dict[str, Path]:
    """By key, which is the path within `folder` less its suffix. Of two formats, the PNG."""
    pictures = [path for path in folder.rglob("*") if path.suffix.lower() in FORMATS]
    pictures.sort(key=lambda path: path.suffix.lower() == ".png")
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in pictures}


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
        classes = class_ids(np.asarray(image))
        space.check(classes.astype(np.uint32), path)
        return UserImage(classes.astype(np.uint8), "instances", image, space)
    if (ids := _stored_ids(image, space)) is None:
        lossy = image.format in ("JPEG", "WEBP")
        return UserImage(
            ids_from_colours(as_rgb(image), space, lossy, path), "colours", image, space
        )
    if image.format == "JPEG":
        raise InputError(f"{path} is a grey JPEG, which blurs label ids. Save the map as PNG.")
    ids = from_official(ids) if space == coco_stuff() else ids
    space.check(ids, path)
    return UserImage(ids, "ids", image, space)


def _stored_ids(image: Image.Image, space: LabelSpace) -> np.ndarray | None:
    """The ids, unless the classes are told by colour. A PNG optimiser may give greys a palette."""
    if image.mode == "L":
        return np.asarray(image)
    colours = as_rgb(image)
    if image.mode == "P":
        ids = np.asarray(image)
        if ids.max() < len(space) and np.array_equal(space.paint(ids), colours):
            return ids
    if not _is_grey(colours):
        return None
    greys, palette = colours[..., 0], space.palette
    are_colours = np.isin(greys, palette[(palette == palette[:, :1]).all(1), 0]).all()
    return None if are_colours else greys


def _is_grey(colours: np.ndarray) -> bool:
    red, green, blue = cv2.split(colours)
    return np.array_equal(red, green) and np.array_equal(red, blue)


def _with_instances(instances: np.ndarray, labels: np.ndarray, edited: np.ndarray) -> np.ndarray:
    """New pixels of an object join the instance that they border most, or else start a new one."""
    from cityscapesscripts.helpers.labels import id2label

    used = np.unique(instances)
    instances[edited] = labels[edited]
    for label in np.unique(labels[edited]).tolist():
        if not id2label[label].hasInstances:
            continue
        first = label * IDS_PER_CLASS
        fresh = int(used[used < first + IDS_PER_CLASS].max(initial=first - 1)) + 1
        count, regions = cv2.connectedComponents((edited & (labels == label)).view(np.uint8))
        for region in (regions == number for number in range(1, count)):
            around = instances[cv2.dilate(region.view(np.uint8), np.ones((3, 3), np.uint8)) > 0]
            around = around[around // IDS_PER_CLASS == label]
            instances[region] = np.bincount(around).argmax() if len(around) else fresh
    return instances
