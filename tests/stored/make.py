"""Freeze tiny builds and runs of a new format: `python -m tests.stored.make format-2.zip`.

All are made from generated scenes. An archive that has been released is never made again.
"""

import shutil
import signal
import sys
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import timdata
import timmodel
from tests.bert import save_small_bert
from tests.narrated import recording, write_coco, write_lines
from timmodel.training.validation import Validation

BUILDS = {"streets": "edits", "shapes": "edits", "photos": "photos", "narratives": "narratives"}
EDITORS = {"labels": ("streets", "tiny"), "rgb": ("shapes", "tiny"), "paper": ("shapes", "paper")}
TEXT = {"model.text_encoder": "../bert", "train.batch": 4}
NARROW = TEXT | {
    "model.channels": 16,
    "model.text_width": 16,
    "model.looks": 4,
    "train.size": "64x32",
}
STEPS = 40


def outputs():
    """What the runs in the current folder give."""
    found = {}
    for run, (build, _) in EDITORS.items():
        sample = timdata.open_shards(build).split("test")[0]
        (edit,) = timmodel.Editor(run).apply([sample.source], [sample.instruction])
        found |= {f"{run} image": edit.image, f"{run} mask": edit.mask}
    labels = timdata.open_shards("streets").split("test")[0].source
    found["renderer image"] = timmodel.Renderer("renderer").render(labels)
    found["narrator chances"] = next(timmodel.Narrator("narrator").read([["a", "dog"]])).chances
    return found


def build():
    frames = timdata.sample_data("../frames", frames=6)
    timdata.build_cityscapes(frames, "streets", size="64x32", edits_per_frame=2)
    timdata.build_photos(frames, "photos", size="64x32")
    timdata.build_shapes("shapes", size="48x32", train_samples=20, test_samples=4)
    lines = write_lines(Path("../told.jsonl"), map(recording, range(20)))
    coco = write_coco(Path("../coco"), range(20))
    timdata.build_narratives(lines, "narratives", coco=coco, size="32x32")


def train():
    """The editor of labels is interrupted halfway, so that it can be resumed."""
    save_small_bert("../bert")

    def interrupt(*_):
        signal.raise_signal(signal.SIGINT)
        return {}

    for run, (shards, preset) in EDITORS.items():
        validate = interrupt if run == "labels" else Validation.__call__
        with patch.object(Validation, "__call__", validate), suppress(KeyboardInterrupt):
            settings = NARROW | {"runtime.validations": 2 if run == "labels" else 0}
            timmodel.train(shards, run, preset=preset, steps=STEPS, settings=settings)
    small = {"loss.perceptual": 0, "model.channels": 8, "model.hidden": 8, "critic.channels": 8}
    timmodel.train_renderer("photos", "renderer", preset="tiny", steps=10, settings=small)
    small = TEXT | {"model.width": 16, "retrieval.batch": 4}
    timmodel.train_narrator("narratives", "narrator", preset="tiny", steps=STEPS, settings=small)


if __name__ == "__main__":
    archive = Path(__file__).with_name(sys.argv[1]).with_suffix("")
    with TemporaryDirectory() as scratch:
        Path(scratch, "kept").mkdir()
        with chdir(Path(scratch, "kept")):
            build()
            train()
            np.savez_compressed("expected.npz", **outputs())
            for events in Path().glob("*/tensorboard"):
                shutil.rmtree(events)  # their names hold the machine's
            shutil.make_archive(str(archive), "zip")
