"""The HTML that the tabs show. Pictures are embedded, and all text is escaped."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from shards.images.pixels import resize, size_of
from shards.images.sheets import data_uri, fitted
from shards.labels import LabelSpace
from shards.support.pages import filled

AT_ONCE: dict[str, Any] = {"queue": False, "show_progress": "hidden", "api_visibility": "private"}
"""Events bypass Gradio's queue, whose polling would take longer than an edit does."""
PREVIEW = (768, 768)
"""A preview has at most this many pixels across and down."""


def html(template: str, **values: Any) -> str:
    return filled("timmodel.app", f"{template}.html", **values)


def shrunk(pixels: np.ndarray) -> np.ndarray:
    return resize(pixels, min(size_of(pixels), fitted(pixels, PREVIEW)))


def preview(pixels: np.ndarray, space: LabelSpace | None = None) -> str:
    """Return a data URI: a palette PNG of a map, or a JPEG, which is quicker, of anything else."""
    if space:
        return data_uri(shrunk(pixels), space)
    return file_uri(Image.fromarray(shrunk(pixels)), "jpeg", quality=92, subsampling=0)


def file_uri(image: Image.Image, format: str = "png", **options: Any) -> str:
    image.save(file := io.BytesIO(), format, compress_level=1, **options)
    return f"data:image/{format};base64,{base64.b64encode(file.getvalue()).decode()}"
