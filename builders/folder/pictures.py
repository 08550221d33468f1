"""Turn a row's pictures, as users have them, into arrays of one size."""

import hashlib
import io
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from builders.folder.rows import Picture
from shards.errors import InputError
from shards.images import alike_in_shape, as_rgb, open_image, resize, size_of
from shards.labels import LabelSpace

GLANCE_BYTES = 2**16
SIDEWAYS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""


class Glance(NamedTuple):
    """What the start of a file tells, without decoding it."""

    digest: str
    size: tuple[int, int] | None


def glance(picture: Picture) -> Glance:
    with picture.open() as file:
        digest = hashlib.sha256(file.read(GLANCE_BYTES) + b"%d" % file.seek(0, io.SEEK_END))
        try:
            image = Image.open(file, formats=("PNG", "JPEG", "WEBP", "BMP"))
            sideways = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation)
            size = (image.height, image.width) if sideways in SIDEWAYS else image.size
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            size = None  # decoding will say what is wrong
    return Glance(digest.hexdigest()[:16], size)


def read_pixels(picture: Picture, space: LabelSpace | None) -> np.ndarray:
    image = _decoded(picture)
    if not space:
        return as_rgb(image)
    if image.mode not in ("P", "L"):
        raise InputError(f"{picture} is {image.mode}, not a map of label ids")
    space.check(labels := np.asarray(image), picture)
    return labels


def read_mask(picture: Picture) -> np.ndarray:
    """255 where the edit is, which a file may mark with 1, a colour, or paint on a clear layer."""
    image = _decoded(picture)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    grey = cv2.cvtColor(as_rgb(image), cv2.COLOR_RGB2GRAY)
    if image.format == "JPEG":  # which rings round every edge
        return np.where(grey > 127, 255, 0).astype(np.uint8)
    soft = ((grey > 0) & (grey < grey.max())).any()
    return grey if soft else np.where(grey, 255, 0).astype(np.uint8)


def _decoded(picture: Picture) -> Image.Image:
    with picture.open() as file:
        image = open_image(file.read(), picture)
    if image.mode == "F":
        raise InputError(f"{picture} holds floats, whose range is unknown. Save it as 8-bit.")
    return image


def fitted(images: list[np.ndarray], size: tuple[int, int] | None) -> list[np.ndarray]:
    """At `size`, or else at the first one's. Images of different shapes cannot show one scene."""
    sizes = [size_of(image) for image in images]
    if not alike_in_shape(*images):
        found = " and ".join(f"{width}x{height}" for width, height in sizes)
        raise InputError(f"its images differ in shape ({found}). Crop them alike.")
    return [resize(image, size or sizes[0]) for image in images]
