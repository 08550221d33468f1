"""Inputs as users have them are read rightly or refused by name, and are never stale."""

import io
import json
import shutil
import struct
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

import timdata
from shards.labels import cityscapes
from tests.narrated import recording, write_coco, write_lines
from tests.toy import write_tar
from tests.triples import SQUARE, built, pair, png, save, texture, write_table
from timdata import InputError

ROW = "a.png", "add a red square", "b.png"


def street(road, car, building, sky):
    values = np.full((64, 128), building, np.uint8)
    values[:12], values[32:], values[30:48, 75:100] = sky, road, car
    return values


@pytest.fixture
def root(tmp_path):
    source, target = pair()
    save(tmp_path, a_png=source, b_png=target)
    return tmp_path


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return timdata.sample_data(
        tmp_path_factory.mktemp("frames"), frames=6, size="128x64", workers=1
    )


@pytest.fixture
def own_frames(frames, tmp_path):
    return shutil.copytree(frames, tmp_path / "frames")


def flip_last_byte(file, offset=-1):
    content = bytearray(file.read_bytes())
    content[offset] ^= 1
    file.write_bytes(content)


def test_a_change_anywhere_in_a_picture_is_another_input(tmp_path):
    save(tmp_path, a_tiff=texture(0, 200), b_tiff=texture(1, 200))
    table = write_table(tmp_path / "t.csv", [("a.tiff", "x", "b.tiff")])
    built(table, tmp_path / "out")
    flip_last_byte(tmp_path / "b.tiff")
    with pytest.raises(InputError, match="fingerprint"):
        built(table, tmp_path / "out")


@pytest.mark.parametrize(
    ("build", "pattern"),
    [
        ("cityscapes", "camera/train/*/*"),
        ("cityscapes", "*/train/*/*instanceIds.png"),
        ("photos", "left*/*/*/*"),
    ],
)
def test_a_change_that_keeps_a_file_s_size_is_another_input(own_frames, tmp_path, build, pattern):
    build = getattr(timdata, f"build_{build}")
    build(own_frames, tmp_path / "out", size="64x32", workers=1)
    flip_last_byte(min(own_frames.glob(pattern)), -20)
    with pytest.raises(InputError, match="fingerprint"):
        build(own_frames, tmp_path / "out", size="64x32", workers=1)


def test_a_changed_coco_photo_is_another_input(tmp_path):
    lines = write_lines(tmp_path / "told.jsonl", map(recording, range(4)))
    options = {"coco": write_coco(tmp_path / "coco", range(4)), "size": "32x32", "workers": 1}
    timdata.build_narratives(lines, tmp_path / "out", **options)
    flip_last_byte(min(options["coco"].glob("*.jpg")), -9)
    with pytest.raises(InputError, match="fingerprint"):
        timdata.build_narratives(lines, tmp_path / "out", **options)


def marked(mode, inside, outside=0):
    image = Image.new(mode, (64, 64), outside)
    image.paste(inside, (16, 16, 32, 32))
    return image


def holed(mode):
    image = Image.fromarray(pair()[0]).convert(mode)
    image.paste(0, (16, 16, 32, 32))
    return image


MASKS = {
    "a clear hole in the source.png": holed("RGBA"),
    "a black hole in the source.png": holed("RGB"),
    "a clear hole in black.png": marked("RGBA", 0, "black"),
    "a clear hole in white.png": marked("RGBA", 0, "white"),
    "black on a clear layer.png": marked("RGBA", "black"),
    "faint black paint.png": marked("RGBA", (0, 0, 0, 100)),
    "red on white.png": marked("RGB", "red", "white"),
    "chances.tiff": marked("F", 0.999, 0.001),
    "red.jpg": marked("RGB", "red"),
    "blue.jpg": marked("RGB", "navy"),
    "int32.tiff": marked("I", 255),
    "ones in 16 bits.png": Image.fromarray(np.asarray(marked("L", 1)).astype(np.uint16)),
    "full 16 bits.png": Image.fromarray(np.asarray(marked("L", 1)) * np.uint16(65535)),
    "floats.tiff": marked("F", 1.0),
    "one bit.png": marked("1", 1),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_is_right_in_every_mode_and_depth(root, name):
    MASKS[name].save(root / name)
    data = built(write_table(root / "t.csv", [(*ROW, name)], "mask"), root / "out")
    assert np.array_equal(data.split("train")[0].mask, marked("L", 255))
    assert not data.manifest.notes


def test_a_mask_in_someone_else_s_tar_is_read_alike(root):
    members = {
        "0.source.png": png(pair()[0]),
        "0.target.png": png(pair()[1]),
        "0.instruction.txt": b"x",
    }
    tar = write_tar(root / "a.tar", members | {"0.mask.png": png(np.asarray(holed("RGBA")))})
    assert np.array_equal(timdata.open_shards(tar).split("train")[0].mask, marked("L", 255))


def test_a_mask_that_misses_the_change_is_reported_and_a_photo_is_no_mask(root):
    save(root, inverted_png=marked("L", 0, 255), photo_png=texture(5))
    rows = [(*ROW, "inverted.png"), (*ROW, "photo.png")]
    manifest = built(write_table(root / "t.csv", rows, "mask"), root / "out").manifest
    assert "1 of the masks miss" in manifest.notes[0]
    assert "photo.png is no mask" in manifest.rejected[0]


def test_a_picture_of_wide_integers_is_not_black(root):
    grey = texture(0)[..., 0]
    save(root, a_tiff=grey.astype(np.int32), b_tiff=grey.astype(np.uint16) * 257)
    (sample,) = built(write_table(root / "t.csv", [("a.tiff", "x", "b.tiff")]), root / "out").split(
        "train"
    )
    assert np.array_equal(sample.source[..., 0], grey)
    assert not sample.mask.any()


def test_three_channels_of_16_bits_that_hold_8_are_not_black(root):
    for name in "a.png", "b.tiff":
        cv2.imwrite(root / name, texture(0)[..., ::-1].astype(np.uint16))
        assert np.array_equal(timdata.read_image(root / name, None).pixels, texture(0))


def old_mac_profile():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    struct.pack_into(">i", profile, profile.index(b"para") + 12, round(1.8 * 65536))
    return bytes(profile)


def test_a_colour_profile_is_converted_to_srgb(root):
    source, profile = Image.fromarray(texture(0)), old_mac_profile()
    source.save(root / "a.png", icc_profile=profile)
    target = np.array(
        ImageCms.profileToProfile(source, io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    )
    target[SQUARE] = 255, 0, 0
    save(root, b_png=target)
    (sample,) = built(write_table(root / "t.csv", [ROW]), root / "out").split("train")
    assert np.array_equal(sample.mask, marked("L", 255))


def test_maps_in_any_form_build_the_same_label_ids(tmp_path):
    labels, train = street(7, 26, 11, 23), street(0, 13, 2, 10)
    palette = Image.fromarray(train)
    palette.putpalette(
        cityscapes().palette[[7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26]].tobytes()
    )
    forms = {"train_png": train, "palette_png": palette, "colours_png": cityscapes().paint(labels)}
    save(tmp_path, **forms, wide_png=labels.astype(np.uint16), camvid_png=street(3, 8, 1, 0))
    rows = [
        (f"{name}.png", "x", f"{name}.png")
        for name in ("train", "palette", "colours", "wide", "camvid")
    ]
    data = built(write_table(tmp_path / "t.csv", rows), tmp_path / "out", labels="cityscapes")
    assert [np.array_equal(sample.source, labels) for sample in data.split("train")] == [True] * 4
    assert "CamVid" in data.manifest.rejected[0]


def test_maps_of_ids_are_never_taken_for_dark_pictures(tmp_path):
    save(tmp_path, a_png=(labels := street(7, 26, 11, 23)), b_png=street(7, 7, 11, 23))
    with pytest.raises(InputError, match="--labels cityscapes"):
        built(write_table(tmp_path / "t.csv", [ROW]), tmp_path / "out")
    members = {"0.source.png": png(labels), "0.target.png": png(labels), "0.instruction.txt": b"x"}
    assert timdata.open_shards(write_tar(tmp_path / "a.tar", members)).label_space == cityscapes()


def test_spade_s_coco_folders_give_labels_and_a_test_split(tmp_path):
    labels = np.full((8, 8), 156, np.uint8)
    for number, split in enumerate(["train", "val"]):
        save(tmp_path / f"in/{split}_label", **{f"{number:012}_png": labels})
        save(tmp_path / f"in/{split}_inst", **{f"{number:012}_png": 0 * labels})
        save(tmp_path / f"in/{split}_img", **{f"{number:012}_jpg": texture(number, 8)})
    timdata.build_photos(tmp_path / "in", tmp_path / "out", size="8x8", workers=1)
    splits = timdata.open_shards(tmp_path / "out", "photos").splits
    assert {name: split[0].labels.max() for name, split in splits.items()} == {
        "train": 156,
        "test": 156,
    }
    (tmp_path / "in/train_inst").rename(tmp_path / "in/train_other")
    with pytest.raises(InputError, match="different maps of one image"):
        timdata.build_photos(tmp_path / "in", tmp_path / "again")


def test_a_build_whose_rows_are_mostly_rejected_is_an_error(root):
    table = write_table(root / "t.csv", [ROW] * 10 + [("a.png", "x", "absent.png")] * 11)
    with pytest.raises(InputError, match=r"rejected 11 inputs and kept only 10.*absent\.png"):
        built(table, root / "out")
    assert not (root / "out").exists()


def test_an_invisible_instruction_is_rejected(root):
    table = write_table(root / "t.csv", [ROW, ("a.png", "\u200b\u2060", "b.png")])
    assert "line 3: the instruction is empty" in built(table, root / "out").manifest.rejected[0]


def test_boxes_and_extra_are_kept(root):
    rows = [(*ROW, "[16, 16, 32, 32]", "16 16 32 32", '{"rater": 3}'), (*ROW, "1 2", "", "")]
    table = write_table(root / "t.csv", rows, "source_box", "target_box", "extra")
    data = built(table, root / "out", size="32x32")
    meta = data.split("train")[0].meta
    assert (meta.source_box, meta.target_box, meta.extra) == (
        (8, 8, 16, 16),
        (8, 8, 16, 16),
        {"rater": 3},
    )
    assert "line 3: its source_box is '1 2'" in data.manifest.rejected[0]


def test_a_photo_wider_than_any_size_builds_and_one_too_large_for_a_shard_is_named(tmp_path):
    save(tmp_path, a_png=Image.new("L", (8256, 8)), b_png=Image.new("1", (9600, 9600)))
    rows = [("a.png", "x", "a.png"), ("b.png", "x", "b.png")]
    manifest = built(write_table(tmp_path / "t.csv", rows), tmp_path / "out").manifest
    assert manifest.size == (8256, 8)
    assert "Pass --size" in manifest.rejected[0]


def test_a_lone_surrogate_in_a_path_is_a_rejected_row(root):
    rows = [
        {"source": name, "instruction": "x", "target": "b.png"}
        for name in ("a.png", "\ud800.png", "\udce9.png")
    ]
    (root / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert built(root / "t.jsonl", root / "out").manifest.rejections == {"missing image": 2}


def test_every_sibling_of_the_gtfine_zip_is_read(frames, tmp_path):
    for package in "gtFine", "camera", "leftImg8bit":
        shutil.make_archive(tmp_path / f"{package}_trainvaltest", "zip", frames, package)
        with zipfile.ZipFile(tmp_path / f"{package}_trainextra.zip", "w") as extra:
            for name in "camera.json", "leftImg8bit.png":
                extra.writestr(f"{package}/train_extra/town/town_000000_000019_{name}", "")
    root = tmp_path / "gtFine_trainvaltest.zip"
    edits = timdata.build_cityscapes(root, tmp_path / "edits", size="64x32", workers=1)
    assert "5 frames take their horizon from camera files." in edits.notes
    assert not timdata.build_photos(root, tmp_path / "photos", size="64x32", workers=1).rejections


def test_crops_are_refused_and_stretched_frames_are_not_the_benchmark(own_frames, tmp_path):
    maps = {path: Image.open(path).copy() for path in own_frames.rglob("*instanceIds.png")}
    for path, image in maps.items():
        image.crop((32, 0, 96, 64)).save(path)
    with pytest.raises(InputError, match=r"64x64.*crop"):
        timdata.build_cityscapes(own_frames, tmp_path / "out", workers=1)
    for path, image in maps.items():
        image.resize((128, 128), Image.Resampling.NEAREST).save(path)
    assert timdata.build_cityscapes(own_frames, tmp_path / "out", workers=1).benchmark is None


def test_a_quota_that_has_no_effect_is_named(frames, tmp_path):
    options = {"size": "64x32", "edits_per_frame": 2, "workers": 1}
    manifest = timdata.build_cityscapes(frames / "gtFine/val", tmp_path, **options)
    assert any("held_out_edits_per_frame" in note for note in manifest.notes)
