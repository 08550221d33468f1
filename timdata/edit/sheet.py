"""The contact sheet shows some evenly spaced outputs, before and after their edits."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from builders.scene.frames import FrameFiles
from shards.images.files import read_image
from shards.images.pixels import open_image, picture, quick_png, resize, size_of
from shards.images.sheets import HIGHLIGHT, CaptionedRow, captioned_grid, fitted
from shards.labels import cityscapes
from shards.masks import scaled_box
from shards.support.folders import LocalFolder
from shards.support.ownership import OwnedFolder
from timdata.edit.requests import Record

OUTPUTS_SHOWN = 12
THUMBNAIL = (768, 768)


def contact_sheet(
    out: OwnedFolder[LocalFolder], frames: Mapping[str, FrameFiles], records: Sequence[Record]
) -> bytes | None:
    """Return the sheet as a PNG, unless there is no output that is still as we wrote it."""
    by_output: dict[str, list[Record]] = {}
    for record in records:
        if record["status"] == "done":
            by_output.setdefault(record["instances"], []).append(record)
    shown = list(by_output.values())[:: max(1, len(by_output) // OUTPUTS_SHOWN)][:OUTPUTS_SHOWN]
    intact = (own for own in shown if out.owns(_shown_file(own[0])))
    rows = [_row(out.folder, frames[own[0]["frame"]], own) for own in intact]
    return quick_png(captioned_grid(rows, ["before", "after"], across=2)) if rows else None


def _shown_file(record: Record) -> str:
    return record["photo" if "photo" in record else "labels"]


def _row(folder: LocalFolder, frame: FrameFiles, records: Sequence[Record]) -> CaptionedRow:
    """Show the photos, or else the maps. Boxes go on the first alone, so that they hide no seam."""
    first, space = records[0], None if frame.photo else cityscapes()
    images = (
        (frame.photo or frame.instances).pixels(space),
        read_image(folder.path / _shown_file(first), space).pixels,
    )
    small = (resize(image, min(size_of(image), fitted(image, THUMBNAIL))) for image in images)
    before, after = (np.array(picture(image, space)) for image in small)
    map_size = open_image(frame.instances.read(), frame.instances).size
    for box in (r[key] for r in records for key in ("source_box", "target_box") if key in r):
        x0, y0, x1, y1 = scaled_box(box, map_size, size_of(before))
        cv2.rectangle(before, (x0 - 2, y0 - 2), (x1 + 1, y1 + 1), HIGHLIGHT)
    edits = ", ".join(f"{r['op']} {' '.join(map(str, r['objects']))}" for r in records)
    return f"row {first['row']}, {frame.name}: {edits}", [before, after]
