import json
import shutil

import numpy as np
import pytest
from PIL import Image

import timdata
from builders.cityscapes import Cityscapes, Recipe
from builders.cityscapes.splits import assign_splits
from builders.files import File
from shards.support.errors import InputError


def first_map(root):
    return min((root / "gtFine" / "train").rglob("*.png"))


def zipped(root, tmp_path):
    (tmp_path / "download").mkdir()
    shutil.make_archive(tmp_path / "download" / "gtFine_trainvaltest", "zip", root)
    return tmp_path / "download" / "gtFine_trainvaltest.zip"


def test_every_way_of_pointing_finds_the_same_frames(few, tmp_path, monkeypatch):
    archive = zipped(few, tmp_path)
    shutil.copytree(few, tmp_path / "wrapper" / "gtFine_trainvaltest")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "gtFine").symlink_to(few / "gtFine")
    first_map(few).with_name(f"._{first_map(few).name}").write_bytes(b"from macOS")
    monkeypatch.setenv("CITYSCAPES_DATASET", str(few))
    roots = None, few / "gtFine", archive, archive.parent, tmp_path / "wrapper", tmp_path / "linked"
    assert len({Cityscapes(root, Recipe()).about.inputs for root in roots}) == 1


def test_the_zip_on_two_workers_gives_the_folders_bytes(few, tmp_path, build):
    assert build(zipped(few, tmp_path), workers=2)[0] == build(few)[0]


def test_a_flat_folder_of_a_dozen_frames_gives_every_operation(frames, tmp_path, build):
    (tmp_path / "flat").mkdir()
    for number, path in enumerate(sorted(frames.rglob("*.png"))[:12]):
        shutil.copy(path, tmp_path / "flat" / f"frankfurt_{number}_0_gtFine_instanceIds.png")
    manifest, _ = build(tmp_path / "flat")
    assert set(manifest.splits["train"].ops) == {"add", "remove", "pull", "push"}


def test_a_small_folder_says_that_it_took_the_best_it_has(few, build):
    manifest, _ = build(few, **{"bank.min_cutouts": 50})
    assert any("few whole objects" in note for note in manifest.notes)


@pytest.mark.parametrize("mode", ["I;16", "I"])
def test_small_maps_without_a_border_work(few, build, mode):
    for path in few.rglob("*.png"):
        small = Image.open(path).resize((256, 128), Image.Resampling.NEAREST, (4, 4, 508, 252))
        small.convert(mode).save(path, "PNG" if mode == "I;16" else "TIFF")
    manifest, samples = build(few, size="256x128")
    assert manifest.splits["train"].samples == 14
    assert samples["train"][0].source.shape == (128, 256)


def test_val_is_whole_cities_where_there_are_enough(tmp_path):
    files = {
        f"city{city}_{frame}_0": File(tmp_path / "train" / "x" / "map.png", "", 0)
        for city in range(18)
        for frame in range(20 + 10 * city)
    }
    splits = assign_splits(files)
    val, train = ({f.split("_")[0] for f in files if splits[f] == s} for s in ("val", "train"))
    assert val and not val & train
    assert 0.03 < list(splits.values()).count("val") / len(files) < 0.08


def test_the_official_test_split_is_left_out_with_the_reason(few, build):
    for city in ("berlin", "elsewhere"):
        (folder := few / "gtFine" / "test" / city).mkdir(parents=True)
        dummy = Image.fromarray(np.tile(np.uint16([0, 1, 2, 3]), (32, 16)))
        dummy.save(folder / f"{city}_000000_000019_gtFine_instanceIds.png")
    manifest, _ = build(few)
    assert manifest.splits["test"].samples == 12
    assert any("left out 2 frames" in note and "dummy" in note for note in manifest.notes)
    with pytest.raises(InputError, match="dummy labels"):
        build(few / "gtFine" / "test")


def test_camera_files_set_the_horizon_but_leave_the_benchmark_alone(few, build):
    plain, _ = build(few)
    camera = {"intrinsic": {"fy": 2265.3, "v0": 440}, "extrinsic": {"pitch": 0, "z": 1.22}}
    (few / "camera").mkdir()
    for path in few.rglob("*.png"):
        file = few / "camera" / path.name.replace("gtFine_instanceIds.png", "camera.json")
        file.write_text(json.dumps(camera))
    manifest, samples = build(few / "gtFine")
    assert {s.meta.extra["horizon"] for s in samples["train"]} == {round(440 / 1024, 4)}
    assert manifest.splits["test"] == plain.splits["test"]
    for file in (few / "camera").iterdir():
        file.write_text("{}")
    with pytest.raises(InputError, match=r"camera\.json is not a Cityscapes camera file"):
        build(few)


def eight_bit(path):
    Image.open(path).convert("L").save(path)


def truncated(path):
    path.write_bytes(path.read_bytes()[:1000])


def blurred(path):
    Image.open(path).resize((256, 128), Image.Resampling.BILINEAR).save(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(eight_bit, "8-bit"), (truncated, "cut short"), (blurred, "nearest neighbour")],
)
def test_a_bad_map_is_named_and_the_earlier_build_survives(few, tmp_path, spoil, message):
    out = tmp_path / "out"
    timdata.build_cityscapes(few, out, workers=1)
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    spoil(first_map(few))
    with pytest.raises(InputError, match=f"{first_map(few).name}.*{message}"):
        timdata.build_cityscapes(few, out, workers=1, overwrite=True)
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def test_a_cut_zip_is_named(few, tmp_path, build):
    truncated(archive := zipped(few, tmp_path))
    with pytest.raises(InputError, match=r"trainvaltest\.zip .*download it again"):
        build(archive)


def test_missing_data_says_where_to_get_some(tmp_path, command, monkeypatch):
    monkeypatch.delenv("CITYSCAPES_DATASET", raising=False)
    for root, cause in ([], "no Cityscapes data"), (["gone"], "not exist"), (["."], "holds no"):
        done = command("timdata", "build", "cityscapes", *root, fails=True, cwd=tmp_path)
        message = " ".join(done.stderr.split())
        assert cause in message and "timdata sample-data" in message
    assert not list(tmp_path.iterdir())


def test_a_recipe_file_changes_the_default_and_is_checked(few, tmp_path, build):
    (file := tmp_path / "mine.toml").write_text("pull_ratio = 2\n[kind_weights]\ncar = 0\n")
    manifest, _ = build(few, recipe=file)
    assert (manifest.recipe["pull_ratio"], manifest.benchmark) == (2, None)
    assert manifest.recipe["kind_weights"] == Recipe().kind_weights | {"car": 0}
    file.write_text("[kind_weights]\ntank = 1\n")
    with pytest.raises(InputError, match=r"mine\.toml.*tank"):
        build(few, recipe=file)
    with pytest.raises(InputError, match="default, paper"):
        build(few, recipe="papr")


def test_a_renamed_zip_is_found_among_other_downloads(few, tmp_path):
    archive = zipped(few, tmp_path)
    archive.rename(archive.with_name("cityscapes labels (1).zip"))
    archive.with_name("a cut download.zip").write_bytes(b"PK")
    assert Cityscapes(archive.parent, Recipe()).about == Cityscapes(few, Recipe()).about


def test_one_map_is_enough_and_a_dead_link_is_named(few, build):
    assert build(first_map(few))[0].splits["train"].samples == 7
    (few / "a_0_0_gtFine_instanceIds.png").symlink_to("gone")
    with pytest.raises(InputError, match=r"a_0_0_gtFine_instanceIds\.png links to a file"):
        build(few)
