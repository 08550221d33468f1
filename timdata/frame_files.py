"""Name and encode the files of one frame, under Cityscapes' own folders and names."""

import re

import numpy as np

from shards.images.pixels import quick_png
from shards.labels import cityscapes

ENDINGS = {
    "instances": "gtFine_instanceIds.png",
    "labels": "gtFine_labelIds.png",
    "colours": "gtFine_color.png",
    "photo": "leftImg8bit.png",
    "camera": "camera.json",
}


def name_part(text: str) -> str:
    """Make text fit into a frame's name, whose parts the underscore divides."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")


def frame_path(split: str, frame: str, kind: str) -> str:
    package = ENDINGS[kind].partition(".")[0].partition("_")[0]
    return f"{package}/{split}/{frame.partition('_')[0]}/{frame}_{ENDINGS[kind]}"


def frame_paths(split: str, frame: str, with_photo: bool) -> dict[str, str]:
    kinds = ["instances", "labels", "colours", *["photo"] * with_photo]
    return {kind: frame_path(split, frame, kind) for kind in kinds}


def encoded_frame(
    instances: np.ndarray, labels: np.ndarray, photo: np.ndarray | None
) -> dict[str, bytes]:
    """Encode the files that `frame_paths` names."""
    images = {"instances": instances, "labels": labels, "colours": cityscapes().paint(labels)}
    return {kind: quick_png(x) for kind, x in (images | {"photo": photo}).items() if x is not None}
