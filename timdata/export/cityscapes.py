"""Export edits of streets as frames in Cityscapes' layout, for its own tools and for segmenters."""

from pathlib import Path
from typing import Any

import numpy as np

from shards.labels import cityscapes, class_ids
from shards.reader import ShardSet
from shards.sample import Record
from shards.support.console import log
from shards.support.errors import InputError
from shards.support.files import naming
from timdata.frame_files import encoded_frame, frame_paths, name_part

TABLE = "edits.jsonl"


def check_streets(data: ShardSet) -> None:
    if "source_instances.png" in next(iter(data.splits.values())).record(0).members:
        return
    if data.label_space != cityscapes():
        raise InputError(
            f"{data.name} has no Cityscapes maps to export. Build with `timdata build cityscapes`, "
            "and add --photos for photos and instance ids."
        )
    log(f"Note: {data.name} has no instance maps, so each class's objects are written as a crowd.")


def write_frames(out: Path, split: str, number: int, record: Record) -> dict[str, Any]:
    """Write a sample's source as frame 0 of a sequence, and its target as frame 1."""
    sample = record.decode()
    city = name_part(sample.meta.scene.partition("_")[0]) or "street"
    views = {
        "source": (sample.source, sample.source_instances),
        "target": (sample.target, sample.target_instances),
    }
    entry: dict[str, Any] = {"key": sample.key}
    for place, (role, (image, instances)) in enumerate(views.items()):
        photo = None if record.space else image
        if instances is None:
            if photo is not None:
                raise InputError(
                    f"{record} has no {role}_instances.png. Export one build at a time."
                )
            instances = image.astype(np.uint16)
        files = encoded_frame(instances, class_ids(instances).astype(np.uint8), photo)
        entry[role] = frame_paths(split, f"{city}_{number:06}_{place:06}", photo is not None)
        for kind, path in entry[role].items():
            (file := out / path).parent.mkdir(parents=True, exist_ok=True)
            with naming(file):
                file.write_bytes(files[kind])
    return entry
