"""Freeze tiny builds and runs of a new format: `python -m tests.stored.make format-2.zip`.

All are made from generated scenes. An archive that has been released is never made again.
"""

import shutil
import signal
import sys
from contextlib import chdir, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

import timdata
import timmodel
from tests.bert import save_small_bert
from tests.narrated import recording, write_coco, write_lines
from timmodel.editing.training import Validation

BUILDS = {"streets": "edits", "shapes": "edits", "photos": "photos", "narratives": "narratives"}
EDITORS = {"labels": ("streets", "tiny"), "rgb": ("shapes", "tiny"), "paper": ("shapes", "paper")}
TEXT = {"model.text_encoder": "../bert", "train.batch": 4}
NARROW = TEXT | {
    "model.channels": 16,
    "model.text_width": 16,
    "model.prototypes": 4,
    "train.size": "64x32",
}
STEPS, STEPS_LEFT = 800, 20
NARRATIVE = "A dog on grass, under sky."
PLAIN = 24
"""A colour that moves by more than this has plainly changed."""


@contextmanager
def computing_in(precision):
    """Load and apply runs as on a machine that prefers this type."""
    with patch("timmodel.inference.pick_precision", return_value=getattr(torch, precision)):
        yield


def differing(first, second):
    """(H, W) bool: where two label maps differ at all, or two RGB images plainly."""
    if first.ndim == 2:
        return first != second
    return np.abs(first.astype(int) - second).max(2) > PLAIN


def edited(run, positions):
    """Training samples of an editor, each with what it makes of them."""
    split, editor = timdata.open_shards(EDITORS[run][0]).split("train"), timmodel.Editor(run)
    samples = [split[int(position)] for position in positions]
    return [(s, *editor.apply([s.source], [s.instruction])) for s in samples]


def rendered():
    labels = timdata.open_shards("photos", "photos").split("test")[0].labels
    return timmodel.Renderer("renderer").render(labels)


def narrated():
    """Each word's chances of each class, and the map that is drawn."""
    narrator = timmodel.Narrator("narrator")
    (reading,) = narrator.read([narrator.words_of(NARRATIVE)])
    return reading.chances, narrator.draw(NARRATIVE).labels


def build():
    frames = timdata.sample_data("../frames", frames=6, workers=1)
    timdata.build_cityscapes(frames, "streets", size="128x64", edits_per_frame=4, workers=1)
    small = {"size": "128x64", "edits_per_frame": 1, "workers": 1}
    timdata.build_cityscapes(frames, "photo-triples", photos=True, **small)
    timdata.build_photos(frames, "photos", size="64x32", workers=1)
    timdata.build_shapes("shapes", size="72x48", train_samples=20, test_samples=4, workers=1)
    lines = write_lines(Path("../told.jsonl"), map(recording, range(20)))
    coco = write_coco(Path("../coco"), range(20))
    timdata.build_narratives(lines, "narratives", coco=coco, size="32x32", workers=1)
    timdata.sample_data("frames", frames=2, size="64x32", workers=1)
    for format in "parquet", "folders", "tim-gan":
        timdata.export("streets", f"export-{format}", format, workers=1)


def train():
    """The editor of labels is interrupted just before its end, so that it can be resumed."""
    save_small_bert("../bert")
    validations, calls = STEPS // STEPS_LEFT, count(1)

    def interrupt(*_):
        if next(calls) == validations - 1:
            signal.raise_signal(signal.SIGINT)
        return {}, None

    with patch.object(Validation, "__call__", interrupt), suppress(KeyboardInterrupt):
        settings = NARROW | {"runtime.validations": validations}
        timmodel.train("streets", "labels", preset="tiny", steps=STEPS, settings=settings)
    settings = NARROW | {"runtime.validations": 0}
    timmodel.train("shapes", "rgb", preset="tiny", steps=STEPS, settings=settings)
    settings |= {"train.rate": 3e-3, "loss.adversarial": 0.1}
    timmodel.train("shapes", "paper", preset="paper", steps=STEPS, settings=settings)
    small = {"loss.perceptual": 0, "model.channels": 8, "model.hidden": 8, "critic.channels": 8}
    small |= {"runtime.validations": 1}
    timmodel.train_renderer("photos", "renderer", preset="tiny", steps=80, settings=small)
    small = TEXT | {"model.width": 16, "retrieval.batch": 4}
    timmodel.train_narrator("narratives", "narrator", preset="tiny", steps=300, settings=small)


def score():
    """A whole split's scores stay in the run `rgb`. A study sets its pictures against `paper`'s."""
    timmodel.evaluate("rgb", "shapes", save="../saved/rgb")
    timmodel.evaluate("paper", "shapes", save="../saved/paper", limit=2)
    timmodel.make_study(["../saved/rgb", "../saved/paper"], "shapes", "study", samples=2)


def outputs():
    """What the runs give. Of each editor, its largest edit of each kind is kept."""
    found = {"photo": rendered()}
    found["chances"], found["drawing"] = narrated()
    for run, (build, _) in EDITORS.items():
        edits = edited(run, range(len(timdata.open_shards(build).split("train"))))
        sizes = [differing(sample.source, edit.image).sum() for sample, edit in edits]
        largest = {edits[position][0].meta.op: position for position in np.argsort(sizes)}
        found[f"{run} positions"] = positions = sorted(largest.values())
        found[f"{run} images"] = [edits[position][1].image for position in positions]
        found[f"{run} masks"] = [edits[position][1].mask for position in positions]
    return found


if __name__ == "__main__":
    archive = Path(__file__).with_name(sys.argv[1]).with_suffix("")
    with TemporaryDirectory() as scratch:
        Path(scratch, "kept").mkdir()
        with chdir(Path(scratch, "kept")):
            build()
            train()
            score()
            with computing_in("float32"):
                np.savez_compressed("expected.npz", **outputs())
            for events in Path().glob("*/tensorboard"):
                shutil.rmtree(events)  # their names hold the machine's
            shutil.make_archive(str(archive), "zip")
