import io
import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import timdata
from builders.css import Css, Recipe
from builders.npy import load_npy

INDEX = "css_toy_dataset_novel2_small.dup.npy"


class Python2Pickler(pickle._Pickler):
    """Writes text and bytes alike as Python 2's `str`, and numpy under its old name."""

    def save_string(self, value):
        data = value if isinstance(value, bytes) else value.encode("latin-1")
        self.write(pickle.BINSTRING + struct.pack("<i", len(data)) + data)

    dispatch = pickle._Pickler.dispatch | {str: save_string, bytes: save_string}


def pickled_npy(payload):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
    return file.getvalue() + payload


def python2_npy(value):
    file = io.BytesIO()
    Python2Pickler(file, 2).dump(np.array(value, object))
    return pickled_npy(file.getvalue().replace(b"numpy._core", b"numpy.core"))


def write_css(root, labels=False):
    """Twenty scenes a split. In each, a red square turns blue while a green one drifts."""
    (root / "images").mkdir(parents=True)
    data = {}
    for split in ("train", "test"):
        objects = []
        for number in range(40):
            after, scene = divmod(number, 20)
            pixels = np.full((120, 180, 4), (120, 120, 120, 255), np.uint8)
            pixels[20:40, 20:40, :3] = (40, 40, 200) if after else (200, 40, 40)
            pixels[70:90, 100 + 3 * after : 120 + 3 * after, :3] = 40, 160, 40
            pixels[-1, -1, :2] = 120 + scene % 5, 120 + scene // 5  # no two pictures are equal
            Image.fromarray(pixels).save(root / f"images/css_{split}_{number:06}.png")
            pos = np.array([0.5, 0.5]) if after else (np.float64(scene / 20), 0.5)
            objects.append([{"shape": "rectangle", "color": "red", "size": "large", "pos": pos}])
        record = {
            "from": list(np.arange(20)),
            "to": list(range(20, 40)),
            "to_str": "make red rectangle blue",
            "str": ["make"],
            "type": "make",
            "target_shape": "rectangle",
        }
        data[split] = {"mods": [record], "objects_img": objects}
        if labels:
            data[split]["labels"] = np.arange(40) // 2
    (root / INDEX).write_bytes(python2_npy(data))
    return root


def test_folder_and_zip_give_the_same_build(tmp_path, command):
    write_css(tmp_path / "in" / "CSSDataset")
    archive = shutil.make_archive(tmp_path / "css", "zip", tmp_path / "in")
    command("timdata", "build", "css", archive, "--out", tmp_path / "a")
    built = timdata.open_shards(tmp_path / "a")
    assert built.manifest == timdata.build_css(tmp_path / "in", tmp_path / "b", workers=1)
    assert {name: len(s) for name, s in built.splits.items()} == {"train": 19, "val": 1, "test": 20}
    assert built.manifest.recipe["aligned"] is False
    sample = built.split("test")[0]
    assert (sample.instruction, sample.meta.op) == ("make red rectangle blue", "make")
    assert sample.meta.target_box == (20, 20, 40, 40)
    assert sample.meta.extra["idempotent"]
    assert len({sample.meta.extra["target_scene"] for sample in built.split("test")}) == 1


def test_labels_name_equal_scenes_and_the_plain_mask_is_an_option(tmp_path):
    root = write_css(tmp_path / "in", labels=True)
    timdata.build_css(root, tmp_path / "out", mask="plain", workers=1)
    test = timdata.open_shards(tmp_path / "out").split("test")
    assert [test[i].meta.extra["target_scene"] for i in range(3)] == ["test_10"] * 2 + ["test_11"]
    assert test[0].mask[80, 101] == 255


def test_a_partial_download_is_refused(tmp_path):
    (write_css(tmp_path / "in") / "images/css_test_000007.png").unlink()
    with pytest.raises(timdata.InputError, match=r"lacks 1 of 80 images, such as css_test_000007"):
        timdata.build_css(tmp_path / "in", tmp_path / "out")
    for root, message in ("nowhere.zip", "does not exist"), ("in/images", "no css_toy_dataset"):
        with pytest.raises(timdata.InputError, match=message):
            timdata.build_css(tmp_path / root, tmp_path / "out")


def test_a_mended_image_does_not_pass_for_the_earlier_build(tmp_path):
    whole = (image := write_css(tmp_path / "in") / "images/css_test_000007.png").read_bytes()
    image.write_bytes(whole[:60])
    assert timdata.build_css(tmp_path / "in", tmp_path / "out", workers=1).rejections
    image.write_bytes(whole)
    with pytest.raises(timdata.InputError, match="--overwrite"):
        timdata.build_css(tmp_path / "in", tmp_path / "out", workers=1)


def test_the_index_itself_or_the_folder_that_holds_the_zip_will_do(tmp_path):
    root = write_css(tmp_path / "in")
    shutil.make_archive(tmp_path / "downloads/CSSDataset", "zip", root)
    first, second = (Css(place, Recipe()) for place in (root / INDEX, tmp_path / "downloads"))
    assert first.plan(None).units == second.plan(None).units


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_pickles_saved_again_by_python_3_load(protocol):
    value = np.array({"a": np.float32(0.5), "b": np.arange(3)}, object)
    loaded = load_npy(pickled_npy(pickle.dumps(value, protocol)), "file")
    assert (loaded["a"], loaded["b"].tolist()) == (0.5, [0, 1, 2])


def test_other_pickles_are_refused_unrun(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(timdata.InputError, match="was not run"):
        load_npy(pickled_npy(pickle.dumps(Touches())), "file")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(timdata.InputError, match="damaged"):
        load_npy(python2_npy({"a": 1})[:-9], "file")


def test_a_box_bounds_the_edit_and_not_a_stray_patch(tmp_path):
    path = write_css(tmp_path / "in") / "images/css_test_000020.png"
    (image := Image.open(path).copy()).paste((150, 150, 100), (150, 100, 160, 110))
    image.save(path)
    timdata.build_css(tmp_path / "in", tmp_path / "out", workers=1)
    sample = timdata.open_shards(tmp_path / "out").split("test")[0]
    assert sample.mask[105, 155]
    assert sample.meta.source_box == (20, 20, 40, 40)
