"""Images as uint8 arrays: (H, W) for label maps and masks, (H, W, 3) for RGB."""

import hashlib
import io
import struct
import warnings
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image, ImageOps

from shards.labels import LabelSpace
from shards.support.errors import InputError

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform


MAX_PIXELS = 2**27
ASPECT_TOLERANCE = 0.02
LOSSY = ("JPEG", "MPO", "WEBP")


def open_image(file: bytes | Path, origin: object) -> Image.Image:
    """Decode a whole picture in its own mode, upright. An error names `origin`."""
    data = file if isinstance(file, bytes) else file.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP", "BMP", "TIFF"))
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        deep = image.mode in ("RGB", "RGBA") and any(";16" in str(tile[3]) for tile in image.tile)
        image.load()
        if deep and not image.convert("RGB").getbbox():
            # Pillow keeps the high bytes alone, and here the whole picture is in the low ones.
            low = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))
            image.paste(Image.fromarray(np.atleast_3d(low)[..., 2::-1].astype(np.uint8)))
        if image.format != "PNG" or "exif" in image.info:
            ImageOps.exif_transpose(image, in_place=True)
    except Image.UnidentifiedImageError:
        raise InputError(f"{origin} is not a PNG, JPEG, WebP, BMP or TIFF picture") from None
    except Image.DecompressionBombError:
        raise InputError(
            f"{origin} is too large: the limit is {MAX_PIXELS:,} pixels. Scale it down."
        ) from None
    except (OSError, SyntaxError, ValueError, TypeError, struct.error) as error:
        raise InputError(f"{origin} is cut short or damaged ({error}). Copy it again.") from None
    return image


def as_rgb(image: Image.Image, origin: object = "the image") -> np.ndarray:
    """Return what a viewer shows, in sRGB. Transparency lies over white."""
    if image.mode == "F":
        raise InputError(f"{origin} holds floats, whose range is unknown. Save it as 8-bit.")
    if image.mode.startswith("I"):
        values = np.asarray(image)
        if values.min() < 0 or int(values.max()) >= 2**16:
            raise InputError(f"{origin} holds values outside 0 to 65,535. Save it as 8-bit.")
    if not (transform := _transform(image, to_srgb=True)):
        return stored_rgb(image)
    plain = image if image.mode == "CMYK" else Image.fromarray(stored_rgb(image))
    return np.asarray(transform.apply(plain.convert(transform.input_mode)))


def stored_rgb(image: Image.Image) -> np.ndarray:
    """Return the file's own values, whatever its profile. Only true 16-bit grey is scaled down."""
    if image.mode.startswith("I"):
        values = np.asarray(image)
        image = Image.fromarray((values >> 8 if values.max() > 255 else values).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def from_srgb(pixels: np.ndarray, like: Image.Image) -> tuple[np.ndarray, bytes | None]:
    """Convert `pixels` to the RGB profile of `like`, if it has one, and return that profile too."""
    if like.mode not in ("RGB", "RGBA", "P") or not (profile := like.info.get("icc_profile")):
        return pixels, None
    transform = _transform(like, to_srgb=False)
    return np.asarray(transform.apply(Image.fromarray(pixels))) if transform else pixels, profile


def _transform(image: Image.Image, to_srgb: bool) -> "ImageCmsTransform | None":
    if not (profile := image.info.get("icc_profile")):
        return None
    mode = {"CMYK": "CMYK", "L": "L", "LA": "L", "I;16": "L"}.get(image.mode, "RGB")
    return _profile_transform(profile, mode, to_srgb)


@lru_cache(8)
def _profile_transform(profile: bytes, mode: str, to_srgb: bool) -> "ImageCmsTransform | None":
    """Return None for sRGB under any name, and, as viewers do, for a profile that does not fit."""
    from PIL import ImageCms

    try:
        own, srgb = ImageCms.getOpenProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        given, wanted = (own, srgb) if to_srgb else (srgb, own)
        transform = ImageCms.buildTransform(given, wanted, mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    colours = Image.fromarray(np.uint8(np.mgrid[:256:51, :256:51, :256:51].T.reshape(6, -1, 3)))
    probe = colours.convert(mode)
    moved = cv2.absdiff(np.asarray(transform.apply(probe)), np.asarray(probe.convert("RGB")))
    return transform if moved.max() > 2 else None


def is_grey(colours: np.ndarray) -> bool:
    if np.ptp(colours[len(colours) // 2, ::16], axis=1).any():  # which settles most pictures
        return False
    red, green, blue = cv2.split(colours)
    return np.array_equal(red, green) and np.array_equal(red, blue)


def pixel_digest(pixels: np.ndarray) -> bytes:
    """Name a picture by its content, which no file format affects."""
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()[:12]


def encode_png(pixels: np.ndarray, space: LabelSpace | None = None) -> bytes:
    """Encode a PNG. With a label space, it has a palette whose index is the label id."""
    image = Image.fromarray(pixels)
    if space:
        image.putpalette(space.palette.tobytes())
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=2, bits=8)
    return file.getvalue()


def quick_png(pixels: np.ndarray) -> bytes:
    """Encode ids of any depth, or RGB. For large images OpenCV is quicker than Pillow."""
    blue_first = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(".png", blue_first)[1].tobytes()


def size_of(pixels: np.ndarray) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def alike_in_shape(*images: np.ndarray) -> bool:
    """Tell whether the images could show one scene at different sizes."""
    aspects = [width / height for width, height in map(size_of, images)]
    return max(aspects) <= min(aspects) * (1 + ASPECT_TOLERANCE)


def at_one_size(images: list[np.ndarray], size: tuple[int, int] | None) -> list[np.ndarray]:
    """Scale images of one scene to `size`, or else to the first one's."""
    sizes = [size_of(image) for image in images]
    if not alike_in_shape(*images):
        found = " and ".join(f"{width}x{height}" for width, height in sizes)
        raise InputError(f"its images differ in shape ({found}). Crop them alike.")
    return [resize(image, size or sizes[0]) for image in images]


def resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scale to (width, height): RGB smoothly, ids by the nearest pixel centre."""
    (width, height), (old_width, old_height) = size, size_of(pixels)
    if (width, height) == (old_width, old_height):
        return pixels
    if pixels.ndim == 3:
        method = cv2.INTER_AREA if width < old_width else cv2.INTER_LINEAR
        return cv2.resize(pixels, size, interpolation=method)
    rows = (2 * np.arange(height) + 1) * old_height // (2 * height)
    columns = (2 * np.arange(width) + 1) * old_width // (2 * width)
    return pixels.take(rows, axis=0).take(columns, axis=1)


def picture(pixels: np.ndarray, space: LabelSpace | None) -> np.ndarray:
    """Return an RGB picture of `pixels`, which are label ids if there is a label space."""
    return space.paint(pixels) if space else pixels
