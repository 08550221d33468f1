"""The one reader of users' images and label maps, and the writer that keeps their form."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from shards.images.colour_maps import has_class_colours, ids_from_colours, with_void_placed
from shards.images.id_schemes import (
    IGNORED,
    LABEL_IDS,
    TRAIN_CLASSES,
    TRAIN_IDS,
    IdScheme,
    label_ids,
    likeliest_scheme,
    scheme_of,
    train_ids,
)
from shards.images.pixels import (
    LOSSY,
    as_rgb,
    encode_png,
    from_srgb,
    is_grey,
    open_image,
    stored_rgb,
)
from shards.labels import IDS_PER_CLASS, LabelSpace, cityscapes, class_ids
from shards.support.errors import InputError
from shards.support.files import PathLike, atomic, local_path

LOSSLESS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}
FORMATS = LOSSLESS | {".bmp": "BMP", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 3},
    "JPEG": {"quality": 95},
    "WEBP": {"quality": 95},
}


@dataclass(frozen=True, eq=False)
class ImageFile:
    """This holds an image file both as its user saved it and as decoded pixels."""

    pixels: np.ndarray
    """These are label ids, or sRGB colours."""
    original: Image.Image
    space: LabelSpace | None
    values: np.ndarray | None = None
    """These are the ids as they are stored, or None where the file holds colours."""
    scheme: IdScheme | None = None
    has_instances: bool = False

    @classmethod
    def of(cls, pixels: np.ndarray, space: LabelSpace | None) -> "ImageFile":
        """Treat an array as if it had been read from a shard's PNG."""
        return read_image(encode_png(pixels, space), space)

    def stored_as(self, labels: np.ndarray) -> np.ndarray:
        """Return a map as this file would store it, (H, W, C). Classes may share a value."""
        assert self.space
        if self.scheme:
            return self.scheme.values.take(labels)[..., None]
        return self.space.paint(labels)

    def save(self, pixels: np.ndarray, path: Path) -> None:
        _write(self.restored(pixels), path, LOSSLESS if self.scheme else FORMATS)

    def restored(self, pixels: np.ndarray) -> Image.Image:
        """Put `pixels` into the original's form. Those that were not edited are as they came."""
        edited, original = pixels != self.pixels, self.original
        if self.scheme:
            return self._with_ids(pixels, edited)
        if self.space:
            colours, profile = self.space.paint(pixels), None
        else:
            colours, profile = from_srgb(pixels, original)
            edited = edited.any(2)
        if original.has_transparency_data:
            image = original.convert("RGBA")
        else:
            image = Image.fromarray(stored_rgb(original) if profile or self.space else self.pixels)
        image.paste(Image.fromarray(colours), mask=Image.fromarray(edited))
        image.info = {"icc_profile": profile} if profile else {}
        return image

    def _with_ids(self, labels: np.ndarray, edited: np.ndarray) -> Image.Image:
        assert self.scheme and self.space and self.values is not None
        values, original = self.values.copy(), self.original
        values[edited] = self.scheme.values.take(labels[edited])
        if self.scheme.name == TRAIN_IDS and (self.values == TRAIN_CLASSES).any():
            values[edited & (values == IGNORED)] = TRAIN_CLASSES
        if self.has_instances:
            _number_instances(values, self.values, labels, edited)
        image = Image.fromarray(values)
        if original.mode != "P":
            return image.convert(original.mode) if values.dtype == np.uint8 else image
        if not is_grey(stored_rgb(original)):
            image.putpalette(_palette(self.scheme, self.space).tobytes())
        return image


def read_image(file: bytes | PathLike, space: LabelSpace | None, origin: object = "") -> ImageFile:
    """Read a picture as sRGB or, given a label space, a map in any form as its label ids.

    An error names `origin`, which is also taken for the name of a file that is given as bytes.
    """
    if not isinstance(file, bytes):
        if not (file := local_path(file)).is_file():
            raise InputError(f"there is no image at {file}")
        origin = origin or file
    origin = origin or "the image"
    image = open_image(file, origin)
    if not space:
        return ImageFile(as_rgb(image, origin), image, None)
    if image.mode == "P" and (scheme := _palette_scheme(image, space)):
        values = classes = np.asarray(image)
    elif (stored := _stored_ids(image, space, origin)) is not None:
        values, classes = stored, _classes(stored, space, origin)
        scheme = scheme_of(classes, space, origin, Path(str(origin).partition(" in /")[0]).name)
    else:
        labels = ids_from_colours(stored_rgb(image), space, image.format in LOSSY, origin)
        return ImageFile(labels, image, space)
    labels = cv2.LUT(classes, scheme.labels)
    if scheme.name == TRAIN_IDS:
        labels = with_void_placed(labels)
    named_instances = "instance" in Path(str(origin)).name.lower()
    numbered = values.dtype != np.uint8 and (named_instances or values.max() >= IDS_PER_CLASS)
    return ImageFile(labels, image, space, values, scheme, bool(numbered))


def holds_street_ids(image: Image.Image) -> bool:
    """Tell whether an image holds bare Cityscapes ids, which as a picture look all but black."""
    if image.format in LOSSY or image.mode == "F":
        return False
    try:
        values = _stored_ids(image, cityscapes(), "")
        classes = None if values is None else _classes(values, cityscapes(), "")
    except InputError:
        return False
    if classes is None or classes.max(where=classes != IGNORED, initial=0) >= len(cityscapes()):
        return False
    return likeliest_scheme(classes) in (LABEL_IDS, TRAIN_IDS)


def save_picture(pixels: np.ndarray, path: Path) -> None:
    _write(Image.fromarray(pixels), path, FORMATS)


def picture_files(folder: Path) -> dict[str, Path]:
    """List pictures by key, which is the path in `folder` less its suffix. A PNG is preferred."""
    pictures = [path for path in folder.rglob("*") if path.suffix.lower() in FORMATS]
    pictures.sort(key=lambda path: path.suffix.lower() == ".png")
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in pictures}


def _write(image: Image.Image, path: Path, formats: dict[str, str]) -> None:
    if not (format := formats.get(path.suffix.lower())):
        raise InputError(f"cannot save this image as {path.name}; use {', '.join(formats)}")
    profile = image.info.get("icc_profile")
    if profile and format == "BMP":  # which cannot hold one
        image = Image.fromarray(as_rgb(image))
    with atomic(path) as partial:
        image = image.convert("RGB") if format == "JPEG" else image
        image.save(partial, format, icc_profile=profile, **SAVE_OPTIONS.get(format, {}))


def _palette(scheme: IdScheme, space: LabelSpace) -> np.ndarray:
    return space.palette.take(scheme.labels, axis=0, mode="clip")


def _palette_scheme(image: Image.Image, space: LabelSpace) -> IdScheme | None:
    """Return the scheme in which the palette gives each index in use the colour of that id."""
    palette = bytes(image.getpalette() or [])
    if palette.startswith(space.palette.tobytes()) and image.getextrema()[1] < len(space):  # type: ignore[operator]
        return label_ids(space)
    used = np.flatnonzero(image.histogram())
    colours = np.frombuffer(palette.ljust(768, b"\0"), np.uint8).reshape(-1, 3)[used]
    for scheme in [label_ids(space), train_ids()] if space == cityscapes() else [label_ids(space)]:
        known = np.isin(used, [*scheme.values, IGNORED]).all()
        if known and np.array_equal(colours, _palette(scheme, space)[used]):
            return scheme
    return None


def _stored_ids(image: Image.Image, space: LabelSpace, origin: object) -> np.ndarray | None:
    """Return a map's numbers, or None if it tells classes by colour. Greys may have a palette."""
    if image.mode in ("L", "F") or image.mode.startswith("I"):
        values = np.asarray(image)
    elif is_grey(colours := stored_rgb(image)):
        values, palette = colours[..., 0], space.palette
        class_greys = palette[(palette == palette[:, :1]).all(1), 0]
        if values.any() and np.isin(values, class_greys).all():
            return None
    elif image.mode == "P" and not has_class_colours(colours, space):
        values = np.asarray(image)
    else:
        return None
    if image.format in LOSSY and image.format != "WEBP":
        raise InputError(f"{origin} is a grey JPEG, which blurs label ids. Save the map as PNG.")
    return values


def _classes(values: np.ndarray, space: LabelSpace, origin: object) -> np.ndarray:
    """Return uint8 from ids of any width, less their instance numbers. An id of -1 is ignored."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind == "f" and (values % 1 != 0).any():
        raise InputError(
            f"{origin} holds fractions, not ids. Scale maps by nearest neighbour only."
        )
    classes = class_ids(values)
    if values.dtype.kind != "u":
        classes = np.where(values == -1, IGNORED, classes)
    if not 0 <= classes.min() <= classes.max() <= IGNORED:
        wrong = values[(classes < 0) | (classes > IGNORED)][0]
        raise InputError(
            f"{origin} holds {wrong}, which is no {space.name} label id or instance id"
        )
    return classes.astype(np.uint8)


def _number_instances(
    values: np.ndarray, before: np.ndarray, labels: np.ndarray, edited: np.ndarray
) -> None:
    """Give an object's new pixels the instance that they border most, or else a new one."""
    from cityscapesscripts.helpers.labels import id2label

    used = np.unique(before)
    for label in np.unique(labels[edited]).tolist():
        new = edited & (labels == label)
        if label not in id2label or not id2label[label].hasInstances:
            continue
        if (own := int(values[new][0])) == IGNORED:
            continue
        first = own * IDS_PER_CLASS
        fresh = int(used[used < first + IDS_PER_CLASS].max(initial=first - 1)) + 1
        count, regions = cv2.connectedComponents(new.view(np.uint8))
        for region in (regions == number for number in range(1, count)):
            around = values[cv2.dilate(region.view(np.uint8), np.ones((3, 3), np.uint8)) > 0]
            around = around[around // IDS_PER_CLASS == own].astype(int)
            values[region] = np.bincount(around).argmax() if len(around) else fresh
