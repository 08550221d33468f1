import io
import tarfile

import numpy as np
import pytest
from PIL import Image

import timdata
from shards.images.pixels import encode_png

FORMATS = ["parquet", "folders", "tim-gan"]


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    out = tmp_path_factory.mktemp("shapes")
    timdata.build_shapes(
        out, train_samples=110, test_samples=3, size="24x16", jitter=True, workers=1
    )
    return out


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    root = tmp_path_factory.mktemp("labels")
    for label in (7, 26):
        Image.new("L", (4, 4), label).save(root / f"{label}.png")
    (root / "t.csv").write_text('source,instruction,target\n7.png,"=add\n""é"" 車",26.png', "utf-8")
    timdata.build_folder(root / "t.csv", root / "out", labels="cityscapes")
    return root / "out"


@pytest.mark.parametrize("source", ["shapes", "labels"])
@pytest.mark.parametrize("format", FORMATS)
def test_export_then_import_gives_the_same_shards(request, source, format, tmp_path):
    original = timdata.open_shards(request.getfixturevalue(source))
    timdata.export(original, tmp_path / "export", format, workers=1)
    again = timdata.build_folder(tmp_path / "export", tmp_path / "again", workers=1)
    for name in ("splits", "label_space", "size", "licence"):
        assert getattr(again, name) == getattr(original.manifest, name)
    assert again.recipe["aligned"] == original.manifest.recipe["aligned"]


@pytest.mark.parametrize("root", ["", "export/data", "export/data/train-0000000.parquet"])
def test_labels_stay_labels_wherever_in_an_export_one_points(labels, root, tmp_path):
    timdata.export(labels, tmp_path / "in/export", workers=1)
    again = timdata.build_folder(tmp_path / "in" / root, tmp_path / "again", workers=1)
    assert again.splits == timdata.open_shards(labels).manifest.splits


def test_a_tilde_is_the_home_folder(labels, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    timdata.export(labels, "~/export", "folders", workers=1)
    timdata.build_folder("~/export", "~/again", workers=1)
    timdata.inspect("~/again", sheet="~/sheet.png", html="~/page.html", workers=1)
    timdata.sample_data("~/streets", frames=1, size="64x32", workers=1)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_an_out_that_cannot_be_made_is_named(labels, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(timdata.InputError, match=r"cannot write to .*file/out .*Choose another"):
        timdata.export(labels, tmp_path / "file/out")


def test_stock_datasets_reads_the_parquet(shapes, tmp_path, command, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    command("timdata", "export", shapes, "--out", tmp_path / "out", "--workers", 2)
    loaded = datasets.load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "cache")
    assert loaded.num_rows == {"train": 104, "val": 6, "test": 3}
    row, sample = loaded["train"][-1], timdata.open_shards(shapes).split("train")[-1]
    assert row["edit_prompt"] == sample.instruction
    assert np.array_equal(row["input_image"], sample.source)
    assert np.array_equal(row["edited_image"], sample.target)


def test_tim_gan_names_index_a_plain_array_of_texts(shapes, tmp_path):
    timdata.export(shapes, tmp_path, "tim-gan", workers=1)
    texts, train = np.load(tmp_path / "train_text.npy"), timdata.open_shards(shapes).split("train")
    for file, sample in zip(sorted((tmp_path / "train_B").iterdir()), train, strict=True):
        assert texts[int(file.stem)] == sample.instruction
        assert np.array_equal(Image.open(file), sample.target)


def test_only_our_own_files_are_replaced(shapes, labels, tmp_path):
    timdata.export(shapes, tmp_path, "folders", workers=1)
    timdata.export(shapes, tmp_path, "folders", workers=1)
    (tmp_path / "val/notes.txt").write_text("mine")
    with pytest.raises(timdata.InputError, match=r"other shards.*--overwrite"):
        timdata.export(labels, tmp_path, "folders")
    timdata.export(labels, tmp_path, "parquet", overwrite=True)
    left = {path.name for path in tmp_path.rglob("[!.]*") if path.is_file()}
    assert left == {"notes.txt", "timdata.json", "README.md", "train-0000000.parquet"}
    with pytest.raises(timdata.InputError, match="not an export"):
        timdata.export(labels, tmp_path / "val", overwrite=True)


def foreign_tar(path, members):
    with tarfile.open(path, "w") as tar:
        for name, data in members.items():
            header = tarfile.TarInfo(f"some/key.{name}")
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
    return path


def test_shards_from_elsewhere_gain_a_mask_and_a_failed_export_is_not_imported(tmp_path):
    black, white = (encode_png(np.full((4, 4, 3), level, np.uint8)) for level in (0, 255))
    members = {"source.png": black, "instruction.txt": b"whiten"}
    with pytest.raises(timdata.InputError, match=r"no target\.png"):
        timdata.export(foreign_tar(tmp_path / "a.tar", members), tmp_path / "out", "folders")
    with pytest.raises(timdata.InputError, match="holds no CSV"):
        timdata.build_folder(tmp_path / "out", tmp_path / "again")
    tar = foreign_tar(tmp_path / "a.tar", members | {"target.png": white})
    timdata.export(tar, tmp_path / "out", "folders")
    assert np.asarray(Image.open(tmp_path / "out/train/mask/0000000.png")).all()
