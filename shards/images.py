"""Images as uint8 arrays: (H, W) for label maps and masks, (H, W, 3) for RGB."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from shards.errors import InputError
from shards.labels import LabelSpace

MAX_PIXELS = 2**27
ASPECT_TOLERANCE = 0.02


def open_image(file: bytes | Path, origin: object) -> Image.Image:
    """Decode a whole picture in its own mode, upright. An error names `origin`."""
    data = file if isinstance(file, bytes) else file.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP", "BMP", "TIFF"))
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.load()
        if image.format != "PNG" or "exif" in image.info:
            ImageOps.exif_transpose(image, in_place=True)
    except Image.UnidentifiedImageError:
        raise InputError(f"{origin} is not a PNG, JPEG, WebP, BMP or TIFF picture") from None
    except Image.DecompressionBombError:
        raise InputError(
            f"{origin} is too large: the limit is {MAX_PIXELS:,} pixels. Scale it down."
        ) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{origin} is cut short or damaged ({error}). Copy it again.") from None
    return image


def as_rgb(image: Image.Image) -> np.ndarray:
    """What a viewer shows: 16-bit grey is scaled down, and transparency lies over white."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def encode_png(pixels: np.ndarray, space: LabelSpace | None = None) -> bytes:
    """With a label space, a palette PNG whose index is the label id."""
    image = Image.fromarray(pixels)
    if space:
        image.putpalette(space.palette.tobytes())
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=2, bits=8)
    return file.getvalue()


def size_of(pixels: np.ndarray) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def alike_in_shape(*images: np.ndarray) -> bool:
    """Whether they could show one scene at different sizes."""
    aspects = [width / height for width, height in map(size_of, images)]
    return max(aspects) <= min(aspects) * (1 + ASPECT_TOLERANCE)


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
    """RGB to look at, whichever kind `pixels` is."""
    return space.paint(pixels) if space else pixels
