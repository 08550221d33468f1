"""Rows of the released TIM-GAN layout: `train_A/`, `train_B/` and `train_text.npy`."""

import json
from collections.abc import Iterator
from pathlib import Path

from builders.base import Rejection
from builders.folder.rows import PictureFile, Row
from builders.npy import load_npy
from shards.images.files import FORMATS
from shards.support.errors import InputError

TEXTS = "_text.npy"
FOLDERS = {"source": "_A", "target": "_B", "mask": "_mask"}
META = "_meta.json"
"""Our export adds this file and the masks to the layout. The released code passes over both."""


def tim_gan_rows(file: Path) -> Iterator[Row | Rejection]:
    """Read one split, whose texts are in `file`. An image's name gives the number of its text."""
    split, texts = file.name.removesuffix(TEXTS), load_npy(file.read_bytes(), file)
    if not isinstance(texts, list):
        raise InputError(f"{file} should hold a list of instructions")
    metas = _metas(file.with_name(split + META))
    rows: list[dict[str, object]] = [{} for _ in texts]
    for role, suffix in FOLDERS.items():
        folder = file.with_name(split + suffix)
        if role != "mask" and not folder.is_dir():
            raise InputError(f"{folder} is missing. It should hold the {role}s for {file.name}.")
        for image in sorted(folder.glob("[!.]*")):
            if image.suffix.lower() not in FORMATS:
                continue
            if (number := _text_number(image)) not in range(len(texts)):
                yield Rejection("no text for image", f"{image} has no number below {len(texts)}")
            elif role in rows[number]:
                yield Rejection("second image for one text", str(image))
            else:
                rows[number][role] = PictureFile(image, f"{folder.name}/{image.name}")
    for number, (pictures, text) in enumerate(zip(rows, texts, strict=True)):
        instruction = text.decode(errors="replace") if isinstance(text, bytes) else text
        cells = metas.get(number, {}) | pictures | {"instruction": instruction}
        yield Row(f"{file.name}, text {number}", cells)


def _text_number(image: Path) -> int:
    """Read the whole name as a number, or in the authors' CSS files six digits counted from 1."""
    if image.stem.isdecimal():
        return int(image.stem)
    return int(digits) - 1 if (digits := image.name[-15:-9]).isdecimal() else -1


def _metas(file: Path) -> dict[int, dict[str, object]]:
    try:
        return dict(enumerate(map(dict, json.loads(file.read_bytes())))) if file.exists() else {}
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{file} is damaged. Export it again, or delete it.") from None
