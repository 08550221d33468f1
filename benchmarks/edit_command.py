"""Time `timdata edit` beside its floor, through the command and through Python, in one run.

    python -m benchmarks.edit_command ROOT [--rows 6 120]

Each row edits another frame of `val`, and the operations take turns. A photo that is smaller than
its map is first enlarged to it. Objects come from `train`, which is indexed before the clock
starts. The floor reads each edited frame and writes its four files unchanged, with our encoders.
"""

import argparse
import csv
import tempfile
from itertools import cycle
from pathlib import Path

import timdata
from benchmarks.timing import run_python, stopwatch
from builders.scene.frames import FrameFiles
from shards.images.pixels import encode_png, resize, size_of
from shards.labels import class_ids
from timdata.edit.requests import COLUMNS, NEEDS
from timdata.frame_files import encoded_frame

MIN_HEIGHT = 0.08
"""Only objects of at least this share of the picture's height are edited."""


def prepare(frames: list[FrameFiles], rows: int, root: Path) -> Path:
    """Copy evenly spread frames into `root`, and write a table that edits their nearest objects."""
    table, ops = [COLUMNS], cycle(NEEDS)
    for frame in frames[:: max(1, len(frames) // (2 * rows))]:
        street = timdata.Street.read(frame)
        least = MIN_HEIGHT * len(street.instances)
        whole = (x for x in street.objects if x.box[3] - x.box[1] > least and not x.truncated)
        if len(table) > rows or not (chosen := next(whole, None)):
            continue
        photo = encode_png(resize(street.photo, size_of(street.instances)))
        (root / f"{frame.name}_leftImg8bit.png").write_bytes(photo)
        (root / f"{frame.name}_gtFine_instanceIds.png").write_bytes(frame.instances.read())
        op, (x0, _, x1, foot) = next(ops), chosen.box
        point = ((x0 + x1 + street.instances.shape[1]) // 4, foot) if op == "move" else ()
        table.append((frame.name, op, chosen.id, "car", *point))
    with (path := root / "edits.csv").open("w", newline="") as file:
        csv.writer(file).writerows(table)
    return path


def copy_unchanged(frame: FrameFiles, out: Path) -> None:
    instances, photo = frame.read()
    for kind, file in encoded_frame(instances, class_ids(instances).astype("uint8"), photo).items():
        (out / f"{frame.name}_{kind}.png").write_bytes(file)


def measure(frames: list[FrameFiles], objects: Path, rows: int, scratch: Path) -> None:
    (root := scratch / "frames").mkdir()
    table = prepare(frames, rows, root)
    options = {"objects": objects, "workers": 1}
    timdata.edit(root, table, scratch / "warm", **options)
    with stopwatch() as python:
        records = timdata.edit(root, table, scratch / "python", **options)
    words = "edit", root, table, "--out", scratch / "command", "--objects", objects
    command = run_python("-m", "timdata", *words, "--workers", 1)
    done = [record["frame"] for record in records if record["status"] == "done"]
    with stopwatch() as floor:
        for frame in map(timdata.find_frames(root).get, done):
            copy_unchanged(frame, scratch)
    print(f"{len(done)} of {len(records)} rows done; peak {command.peak_mib:.0f} MiB")
    for title, used in ("command", command), ("Python", python), ("floor", floor):
        each, ratio = used.cpu_seconds / len(done), used.cpu_seconds / floor.cpu_seconds
        print(f"  {title:<8}{each:.2f} CPU s an edit, {ratio:.1f}x the floor")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[6, 120])
    options = parser.parse_args()
    frames = list(timdata.find_frames(options.root / "gtFine/val").values())
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            measure(frames, options.root / "gtFine/train", rows, Path(scratch))


if __name__ == "__main__":
    main()
