"""`timdata build cityscapes --photos`, and its exports."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest
from PIL import Image

import timdata
from shards.labels import class_ids
from timdata import InputError

SMALL = {"photos": True, "size": "512x256", "edits_per_frame": 4}


@pytest.fixture(scope="module")
def build(streets, tmp_path_factory):
    timdata.build_cityscapes(streets, out := tmp_path_factory.mktemp("photos"), workers=1, **SMALL)
    return out


@pytest.fixture(scope="module")
def samples(build):
    splits = timdata.open_shards(build).splits.values()
    return [split[index] for split in splits for index in range(len(split))]


def test_nothing_outside_the_mask_differs(samples):
    assert {sample.meta.op for sample in samples} == {"add", "remove", "pull", "push"}
    for sample in samples:
        same = sample.mask == 0
        assert np.array_equal(sample.source[same], sample.target[same])
        assert np.array_equal(sample.source_instances[same], sample.target_instances[same])
        assert 0 < (~same).mean() < 0.6


def test_the_instance_maps_show_the_edit(samples):
    for sample in samples:
        instance, op = sample.meta.extra["instance"], sample.meta.op
        before, after = sample.source_instances == instance, sample.target_instances == instance
        assert (before.any(), after.any()) == (op != "add", op != "remove")
        if op in ("pull", "push"):
            assert (after.sum() > before.sum()) == (op == "pull")
        for shown, (x0, y0, x1, y1) in (
            (before, sample.meta.source_box),
            (after, sample.meta.target_box),
        ):
            assert shown[y0:y1, x0:x1].sum() == shown.sum()


def test_a_pasted_subject_has_company_and_most_sources_are_untouched(streets, samples):
    frames, untouched = timdata.find_frames(streets), 0
    for sample in samples:
        if sample.meta.origin == "pasted" and sample.meta.op != "add":
            assert sample.meta.extra["bystanders"]
        untouched += np.array_equal(frames[sample.meta.scene].read()[0], sample.source_instances)
    assert untouched > len(samples) / 2


def test_no_pasted_object_crosses_splits(samples):
    split_of = {sample.meta.scene: sample.key.partition("_")[0] for sample in samples}
    for sample in samples:
        pasted = [sample.meta.extra, *sample.meta.extra.get("bystanders", [])]
        donors = {thing["donor"].partition("#")[0] for thing in pasted if "donor" in thing}
        assert {split_of[name] for name in donors & split_of.keys()} <= {
            split_of[sample.meta.scene]
        }


def test_workers_do_not_matter_and_the_build_verifies(streets, build, tmp_path):
    manifest = timdata.build_cityscapes(streets, tmp_path, workers=2, **SMALL)
    assert (tmp_path / "manifest.json").read_bytes() == (build / "manifest.json").read_bytes()
    assert (manifest.format_version, manifest.benchmark) == (2, None)
    assert manifest.members["target_instances.png"] == "instances"
    assert timdata.verify(build, workers=1).samples == sum(
        s.samples for s in manifest.splits.values()
    )


def test_the_pipeline_gives_the_instance_maps(build, samples):
    item = next(iter(timdata.webdataset_pipeline(build, "train")))
    assert np.array_equal(item["target_instances"], samples[0].target_instances)


def test_a_build_of_photos_needs_photos(streets, tmp_path):
    maps = shutil.copytree(streets / "gtFine", tmp_path / "maps/gtFine")
    with pytest.raises(InputError, match="leftImg8bit"):
        timdata.build_cityscapes(maps, tmp_path / "out", **SMALL)


def test_parquet_is_ready_for_diffusers(build, samples, tmp_path):
    timdata.export(build, tmp_path / "out", "parquet", workers=1)
    row = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path))["train"][0]
    assert np.array_equal(row["input_image"], samples[0].source)
    assert np.array_equal(row["edited_image"], samples[0].target)
    assert row["edit_prompt"] == samples[0].instruction


def panoptic_segments(out, split):
    """Run Cityscapes' own converter, and return the segments that it finds in each frame."""
    script = Path(sys.executable).with_name("csCreatePanopticImgs")
    words = "--dataset-folder", out / "gtFine", "--set-names", split
    subprocess.run([script, *words], check=True, capture_output=True)
    found = json.loads((out / f"gtFine/cityscapes_panoptic_{split}.json").read_text())
    return {frame["image_id"]: frame["segments_info"] for frame in found["annotations"]}


def test_cityscapes_tools_accept_the_export(build, samples, tmp_path):
    sizes = timdata.export(build, tmp_path, "cityscapes", workers=1)
    rows = [json.loads(line) for line in (tmp_path / "edits.jsonl").open()]
    assert len(timdata.find_frames(tmp_path / "gtFine/train")) == 2 * sizes["train"]
    segments = panoptic_segments(tmp_path, "test")
    assert len(segments) == 2 * sizes["test"]
    for row, sample in zip(rows, samples, strict=True):
        files = {kind: Image.open(tmp_path / path) for kind, path in row["target"].items()}
        assert np.array_equal(files["photo"], sample.target)
        assert np.array_equal(files["instances"], sample.target_instances)
        assert np.array_equal(files["labels"], class_ids(sample.target_instances))
        if row["split"] == "test" and row["object"] == "car":
            frame = Path(row["target"]["photo"]).name.removesuffix("_leftImg8bit.png")
            ids = {segment["id"] for segment in segments[frame]}
            assert (sample.meta.extra["instance"] in ids) == (row["op"] != "remove")


def test_label_maps_export_without_photos_and_other_shards_are_refused(streets, tmp_path):
    timdata.build_cityscapes(streets, tmp_path / "maps", size="128x64", edits_per_frame=1)
    sizes = timdata.export(tmp_path / "maps", tmp_path / "out", "cityscapes", workers=1)
    assert len(panoptic_segments(tmp_path / "out", "train")) == 2 * sizes["train"]
    assert not (tmp_path / "out/leftImg8bit").exists()
    timdata.build_shapes(tmp_path / "shapes", size="32x32", train_samples=2, test_samples=2)
    with pytest.raises(InputError, match="no Cityscapes maps"):
        timdata.export(tmp_path / "shapes", tmp_path / "none", "cityscapes")
