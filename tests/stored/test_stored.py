"""Shards and runs of every released format still open, whole, and give what they gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import timdata
import timmodel
from shards.sample import content_fingerprint
from tests.bert import save_small_bert
from tests.stored.make import (
    BUILDS,
    EDITORS,
    NARROW,
    STEPS,
    STEPS_LEFT,
    computing_in,
    differing,
    edited,
    narrated,
    rendered,
)

ARCHIVES = ["format-1.zip", "format-2.zip"]


@pytest.fixture(params=ARCHIVES, autouse=True)
def unpacked(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(request.param), tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("build", "task"), BUILDS.items())
def test_a_build_decodes_to_its_recorded_content(build, task):
    recorded = json.loads(Path(build, "manifest.json").read_text())["splits"]
    shards = timdata.open_shards(build, task)
    assert list(shards.splits) == list(recorded)
    for name, split in shards.splits.items():
        split.check()
        digests = [sample.digest() for sample in split]
        assert len(digests) == recorded[name]["samples"]
        assert name == "train" or content_fingerprint(digests) == recorded[name]["fingerprint"]


@pytest.mark.parametrize("unpacked", ARCHIVES[1:], indirect=True)
def test_photo_triples_keep_their_instance_maps(unpacked):
    timdata.verify("photo-triples", workers=1)
    for sample in timdata.open_shards("photo-triples").split("train"):
        changed = sample.source_instances != sample.target_instances
        assert changed.any()
        assert sample.mask[changed].all()


@pytest.fixture(params=["float32", "bfloat16"])
def expected(request, unpacked):
    """What was recorded in float32. A test runs in both types, since machines differ."""
    with computing_in(request.param), np.load("expected.npz") as recorded:
        yield recorded


def distance(first, second):
    return np.abs(first.astype(float) - second).sum()


@pytest.mark.parametrize("run", EDITORS)
def test_an_editor_makes_its_recorded_edits(run, expected):
    """An error is measured against the size of the edit, which is a small part of its image."""
    edits = edited(run, expected[f"{run} positions"])
    assert {sample.meta.op for sample, _ in edits} > {"add", "remove"}
    recorded = zip(edits, expected[f"{run} images"], expected[f"{run} masks"], strict=True)
    for (sample, edit), image, mask in recorded:
        changed = differing(sample.source, image).sum()
        assert changed >= 40
        assert differing(edit.image, image).sum() <= 0.15 * changed, sample.instruction
        if image.ndim == 3:
            assert distance(edit.image, image) <= 0.1 * distance(sample.source, image)
        assert np.ptp(mask) > 0.5
        np.testing.assert_allclose(edit.mask, mask, atol=0.1)


def test_the_renderer_draws_its_recorded_photo(expected):
    photo = expected["photo"]
    assert photo.std((0, 1)).min() > 20
    assert not differing(rendered(), photo).any()
    assert distance(rendered(), photo) <= photo.size


def test_the_narrator_tags_and_draws_as_recorded(expected):
    chances, drawing = narrated()
    assert len(set(expected["chances"].argmax(1))) == len(np.unique(expected["drawing"])) == 3
    np.testing.assert_allclose(chances, expected["chances"], atol=0.03)
    assert np.array_equal(drawing, expected["drawing"])


def test_an_interrupted_run_resumes_to_its_end(capsys):
    trained = timmodel.train("streets", "labels", preset="tiny", steps=STEPS, settings=NARROW)
    assert f"Resuming labels at step {STEPS - STEPS_LEFT + 1}" in capsys.readouterr().err
    assert trained.steps == STEPS


def test_a_later_format_gets_a_clear_message():
    config = Path("labels/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))
    with pytest.raises(timmodel.InputError, match=r"format version 99.*Upgrade"):
        timmodel.Editor("labels")


@pytest.mark.parametrize("unpacked", ARCHIVES[:1], indirect=True)
def test_a_folder_with_no_record_of_its_files_gives_up_ours_and_no_other(unpacked):
    theirs = [
        *("shapes/train/train-000099.tar", "shapes/notes.txt", "frames/gtFine/notes.txt"),
        *("rgb/scores/ratings.json", "rgb/samples/step-best.png", "rgb/tensorboard/a/notes.txt"),
        *("export-folders/train/source/0009000.png", "export-folders/train/target/0000001.txt"),
        *("export-parquet/data/train-0000009.parquet", "export-tim-gan/train_A/0009000.png"),
    ]
    for name in theirs:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("{}")
    for name in (
        "rgb/config.json",
        "rgb/text/tokenizer.json",
        "shapes/manifest.json",
        "study/key.json",
    ):
        with pytest.raises(timmodel.InputError, match="is part of a"):
            timmodel.evaluate("rgb", "shapes", out=name)
    Path("rgb/config.json").write_text("damaged")
    small = {"size": "32x32", "train_samples": 2, "test_samples": 2, "workers": 1}
    for fresh in "", "fresh-":
        timdata.build_shapes(f"{fresh}shapes", overwrite=True, **small)
        timdata.sample_data(f"{fresh}frames", frames=1, size="32x32", workers=1, overwrite=True)
        for format in "parquet", "folders", "tim-gan":
            timdata.export("shapes", f"{fresh}export-{format}", workers=1, overwrite=True)
        settings = NARROW | {"model.text_encoder": str(save_small_bert("bert"))}
        timmodel.train("shapes", f"{fresh}rgb", steps=1, settings=settings, overwrite=True)

    def visible(folder):
        files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
        return {str(path).removeprefix("fresh-") for path in files if "tfevents" not in path.name}

    for folder in {name.partition("/")[0] for name in theirs}:
        own = {name for name in theirs if name.startswith(f"{folder}/")}
        assert visible(folder) == visible(f"fresh-{folder}") | own
