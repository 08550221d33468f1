"""Read what a visitor uploads."""

from contextlib import suppress
from pathlib import Path

from PIL import Image

from shards.errors import InputError
from shards.image_files import FORMATS, ImageFile, read_image
from shards.labels import LabelSpace

MAX_PIXELS = 4096 * 3072
"""A small file can unpack to a huge picture, so the limit on bytes is not enough."""


def read_upload(file: str, space: LabelSpace | None) -> ImageFile:
    """Read and delete it. An error names it as the visitor knows it, not by its place here."""
    path = Path(file)
    try:
        with (
            suppress(OSError, Image.DecompressionBombError),  # `read_image` words these
            Image.open(path, formats=list(FORMATS.values())) as header,
        ):
            if header.width * header.height > MAX_PIXELS:
                raise InputError(f"{path} has over {MAX_PIXELS:,} pixels. Scale it down.")
        return read_image(path, space)
    except InputError as error:
        raise InputError(str(error).replace(str(path), path.name)) from None
    finally:
        path.unlink(missing_ok=True)
