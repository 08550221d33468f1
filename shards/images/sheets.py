"""Pictures for people to look at. All are (H, W, 3) uint8 RGB."""

import base64
import textwrap
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shards.images.pixels import encode_png, size_of
from shards.labels import LabelSpace

CaptionedRow = tuple[str, Sequence[np.ndarray]]
"""A row is a caption and the pictures under it."""

HIGHLIGHT = (255, 214, 0)
GAP, FONT_SIZE, LINE_HEIGHT = 6, 14, 18
"""These are in pixels."""
MAX_CAPTION_LINES = 3


def mask_overlay(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Dim `image` to grey, and light it under `mask`, which is bool, 0 to 1, or uint8 to 255."""
    weight = mask.astype(np.float32) / (255 if mask.dtype == np.uint8 else 1)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) * (0.6 - 0.45 * weight)
    return cv2.merge([cv2.convertScaleAbs(grey + 0.8 * level * weight) for level in HIGHLIGHT])


def fitted(pixels: np.ndarray, size: tuple[int, int]) -> tuple[int, int]:
    """Return the largest size within `size` that has the shape of `pixels`."""
    width, height = size_of(pixels)
    scale = min(size[0] / width, size[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def captioned_grid(
    rows: Sequence[CaptionedRow], headings: Sequence[str] = (), across: int = 1
) -> np.ndarray:
    """Lay out rows of pictures under their captions, `across` rows side by side. Sizes may differ.

    `headings` name the pictures of a row, once, at the top.
    """
    font = ImageFont.load_default(FONT_SIZE)
    cell = GAP + max(image.shape[1] for _, images in rows for image in images)
    width = cell * max(len(images) for _, images in rows) + GAP
    letters = max(8, round(width / (0.56 * FONT_SIZE)))
    texts = [
        (GAP + column * width + place * cell, GAP, heading)
        for column in range(min(across, len(rows)))
        for place, heading in enumerate(headings)
    ]
    placed, top = [], GAP + (LINE_HEIGHT + GAP) * bool(headings)
    for first in range(0, len(rows), across):
        band = rows[first : first + across]
        captions = [textwrap.wrap(text, letters, max_lines=MAX_CAPTION_LINES) for text, _ in band]
        below = top + LINE_HEIGHT * max(map(len, captions))
        for column, (lines, (_, images)) in enumerate(zip(captions, band, strict=True)):
            left = GAP + column * width
            texts += [(left, top + n * LINE_HEIGHT, line) for n, line in enumerate(lines)]
            placed += [(left + n * cell, below, image) for n, image in enumerate(images)]
        top = GAP + max(y + len(image) for _, y, image in placed)
    sheet = Image.new("RGB", (width * min(across, len(rows)), top), "white")
    for x, y, image in placed:
        sheet.paste(Image.fromarray(image), (x, y))
    draw = ImageDraw.Draw(sheet)
    for x, y, text in texts:
        draw.text((x, y), text, fill=(30, 30, 30), font=font)
    return np.asarray(sheet)


def data_uri(pixels: np.ndarray, space: LabelSpace | None = None) -> str:
    """Encode a PNG to embed in a page. With a label space, `pixels` are ids, and stay small."""
    return "data:image/png;base64," + base64.b64encode(encode_png(pixels, space)).decode()
