import shutil

import numpy as np
import pytest
from PIL import Image

import timdata
from shards.images.pixels import resize
from shards.labels import UNLABELLED, coco_stuff
from tests.narrated import write_coco
from timdata import InputError, open_shards


def scenes(build, task):
    splits = open_shards(build, task).splits.items()
    return {record.meta().scene: name for name, split in splits for record in split.records()}


def test_a_pair_is_its_frame_scaled(streets, street_photos):
    pair = open_shards(street_photos, "photos").split("test")[0]
    labels, photo = (
        np.asarray(Image.open(next(streets.rglob(f"{pair.meta.scene}_{ending}.png"))))
        for ending in ("gtFine_labelIds", "leftImg8bit")
    )
    assert np.array_equal(pair.labels, resize(labels, (128, 64)))
    assert np.array_equal(pair.photo, resize(photo, (128, 64)))


def test_scenes_fall_in_the_splits_of_their_edits(streets, street_photos, tmp_path):
    timdata.build_cityscapes(streets, tmp_path, size="128x64", edits_per_frame=1, workers=1)
    assert scenes(tmp_path, "edits").items() <= scenes(street_photos, "photos").items()


def test_instance_ids_alone_give_the_same_build(streets, street_photos, tmp_path):
    root = shutil.copytree(streets, tmp_path / "in", ignore=shutil.ignore_patterns("*labelIds*"))
    manifest = timdata.build_photos(root / "gtFine", tmp_path / "out", size="128x64", workers=1)
    assert manifest.splits == open_shards(street_photos, "photos").manifest.splits


def test_a_photo_may_be_smaller_but_not_missing_cut_or_of_another_shape(streets, tmp_path):
    root = shutil.copytree(streets, tmp_path / "in")
    smaller, missing, cut, square = sorted(root.rglob("*_leftImg8bit.png"))[:4]
    Image.open(smaller).reduce(2).save(smaller)
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:900])
    Image.open(square).resize((64, 64)).save(square)
    manifest = timdata.build_photos(root, tmp_path / "out", size="64x32", workers=1)
    assert manifest.rejections == {"no photo": 1, "unusable files": 2}
    assert sum(split.samples for split in manifest.splits.values()) == 21


def test_maps_without_photos_are_told_where_to_get_them(streets, tmp_path):
    shutil.copytree(streets / "gtFine", tmp_path / "gtFine")
    with pytest.raises(InputError, match="leftImg8bit_trainvaltest"):
        timdata.build_photos(tmp_path, tmp_path / "out")


@pytest.mark.parametrize("zipped", [False, True])
def test_coco_stuff(tmp_path, zipped):
    root = tmp_path / "coco"
    for number, split in enumerate(["train2017", "train2017", "val2017"]):
        values = np.full((30, 40), 156, np.uint8)
        values[:, 20:] = 255
        for folder, suffix in ("annotations", "png"), ("images", "jpg"):
            (root / folder / split).mkdir(parents=True, exist_ok=True)
            Image.fromarray(values).save(root / folder / split / f"{number:012}.{suffix}")
    (other := root / "annotations" / "panoptic_train2017").mkdir()
    Image.new("RGB", (40, 30)).save(other / f"{0:012}.png")
    for folder in list(root.iterdir()) if zipped else ():
        shutil.make_archive(folder, "zip", folder)
        shutil.rmtree(folder)
    timdata.build_photos(root, tmp_path / "out", workers=1)
    data = open_shards(tmp_path / "out", "photos")
    assert {name: len(split) for name, split in data.splits.items()} == {"train": 2, "test": 1}
    pair = data.split("test")[0]
    assert pair.photo.shape == (256, 256, 3)
    assert [data.label_space.classes[n] for n in np.unique(pair.labels)] == [
        "sky-other",
        "unlabeled",
    ]


def test_coco_may_be_half_unpacked(tmp_path):
    (root := tmp_path / "coco").mkdir()
    write_coco(root / "val2017", [1])
    shutil.make_archive(root / "train2017", "zip", write_coco(tmp_path / "train2017", [2, 3]))
    splits = timdata.build_photos(root, tmp_path / "out", workers=1).splits
    assert {name: split.samples for name, split in splits.items()} == {"train": 2, "test": 1}


def test_coco_classes_are_the_official_ones(shared):
    lines = (shared / "narratives" / "labels.txt").read_text().splitlines()
    assert coco_stuff().classes[:UNLABELLED] == tuple(line.split(": ")[1] for line in lines[1:])
    assert len(set(coco_stuff().colours)) == len(coco_stuff())


def test_verify_inspect_and_stock_readers_take_photos(street_photos, tmp_path):
    import webdataset

    assert timdata.verify(street_photos, workers=1).samples == 24
    outputs = {"html": tmp_path / "a.html", "sheet": tmp_path / "a.png"}
    train = timdata.inspect(street_photos, workers=1, **outputs).splits["train"]
    assert train.classes_shown["road"] == train.samples
    assert train.wording is None
    assert outputs["html"].read_text().count('alt="photo"') == 24
    tars = [str(path) for path in street_photos.glob("test/*.tar")]
    assert {"labels.png", "photo.png"} < next(
        iter(webdataset.WebDataset(tars, shardshuffle=False))
    ).keys()
    assert "Pairs of label map and photo" in (street_photos / "README.md").read_text()


def test_the_task_is_known_without_a_manifest(street_photos, tmp_path):
    tar = shutil.copy(next(street_photos.glob("train/*.tar")), tmp_path)
    data = open_shards(tar, task=None)
    assert (data.task, data.label_space.name) == ("photos", "cityscapes")


def test_shards_of_another_task_are_refused(street_photos, toy_build):
    with pytest.raises(InputError, match="for `timmodel train-renderer`"):
        open_shards(street_photos)
    with pytest.raises(InputError, match="for `timmodel train`"):
        open_shards(toy_build, "photos")
    with pytest.raises(InputError, match="mixes edits and photos"):
        open_shards([toy_build, street_photos], task=None)
