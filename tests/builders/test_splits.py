"""A name means one split in every source, and no picture is in two automatic splits."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import timdata
from tests.toy import toy_files, write_tar
from tests.triples import built, pair, png, save, texture, write_table


def as_table(file, seed):
    save(file.parent, **{f"{seed}-{n}_png": picture for n, picture in enumerate(pair(seed))})
    write_table(file.with_name(f"{file.name}.csv"), [(f"{seed}-0.png", "x", f"{seed}-1.png")])


def as_parquet(file, seed):
    source, target = map(png, pair(seed))
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = [{"source": source, "instruction": "x", "target": target}]
    pq.write_table(pa.Table.from_pylist(rows), file.with_name(f"{file.name}.parquet"))


def as_tar(file, seed):
    write_tar(file.with_name(f"{file.name}.tar"), toy_files(1))


def counts(write, names, tmp_path):
    for seed, name in enumerate(names):
        write(tmp_path / "in" / name, seed)
    root = tmp_path / "in"
    data = timdata.open_shards(root) if write is as_tar else built(root, tmp_path / "out")
    return {name: len(split) for name, split in data.splits.items()}


SOURCES = pytest.mark.parametrize("write", [as_table, as_parquet, as_tar])


@SOURCES
@pytest.mark.parametrize(
    ("name", "split"),
    [
        *((name, "test") for name in ("edits_test", "train_station_test", "eval-00000", "eval/0")),
        *((name, "test") for name in ("test/metadata", "EditsTest", "held-out", "test_seen/a")),
        *(
            (name, "val")
            for name in ("dev/0", "val2017", "Validation/data", "edits.valid.0", "valset")
        ),
    ],
)
def test_a_name_means_one_split_in_every_source(write, name, split, tmp_path):
    assert counts(write, ["train", name], tmp_path) == {"train": 1, split: 1}


@SOURCES
@pytest.mark.parametrize("names", [["train", "challenge"], ["test/train-0", "val/train-0"]])
def test_a_name_that_might_be_held_out_is_never_train(write, names, tmp_path):
    with pytest.raises(timdata.InputError, match=r"challenge|says both test and train"):
        counts(write, names, tmp_path)


@SOURCES
def test_a_name_with_no_split_is_train(write, tmp_path):
    assert counts(write, ["latest-contest", "my_test"], tmp_path) == {"train": 1, "test": 1}


def test_two_formats_of_two_splits_are_both_read(tmp_path):
    as_parquet(tmp_path / "in/train", 0)
    assert counts(as_table, ["train", "test"], tmp_path) == {"train": 1, "test": 1}


@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(0, 119), st.integers(0, 119)), max_size=40), st.booleans())
def test_no_picture_is_in_two_automatic_splits(tmp_path_factory, links, with_scenes):
    """Sixty unrelated rows are joined by random ones, whose files are copies in another format."""
    root = tmp_path_factory.getbasetemp() / "pictures"
    if not root.exists():
        save(root, **{f"{n}_{form}": texture(n, 4) for n in range(120) for form in ("png", "bmp")})
    rows = [(f"{n}.png", "x", f"{n + 1}.png") for n in range(0, 120, 2)]
    rows += [(f"{source}.bmp", "x", f"{target}.bmp") for source, target in links]
    rows = [(*row, number) for number, row in enumerate(rows)] if with_scenes else rows
    table = write_table(root / "t.csv", rows, *["scene"] * with_scenes)
    data = built(table, tmp_path_factory.mktemp("out"))
    train, val = (
        {
            picture.tobytes()
            for sample in data.split(name)
            for picture in (sample.source, sample.target)
        }
        for name in ("train", "val")
    )
    assert not train & val
    assert len(data.split("val")) <= len(rows) / 4


def test_the_build_and_inspect_count_the_pictures_that_given_splits_share(tmp_path, command):
    save(tmp_path, **{f"{n}_{form}": texture(n, 4) for n in range(6) for form in ("png", "bmp")})
    rows = [(f"{n}.png", "add", f"{n + 1}.png", "train") for n in (0, 2, 4)]
    rows += [(f"{n + 1}.bmp", "remove", f"{n}.bmp", "test") for n in (0, 2)]
    data = built(write_table(tmp_path / "t.csv", rows, "split"), tmp_path / "out")
    assert "train and test share 4 pictures" in data.manifest.notes[0]
    assert (
        "train and test share 4 pictures" in command("timdata", "inspect", tmp_path / "out").stdout
    )
    (tmp_path / "out/manifest.json").unlink()
    assert timdata.inspect(tmp_path / "out", workers=1).leakage[0].pictures == 4


def test_tars_named_by_a_glob_get_the_splits_of_their_folder(tmp_path):
    for name in "train/shards/0", "edits_test_hard/shards/0":
        as_tar(tmp_path / name, 0)
    for named in f"{tmp_path}/*/*/*.tar", sorted(tmp_path.rglob("*.tar")), tmp_path:
        assert sorted(timdata.open_shards(named).splits) == ["test", "train"]
    as_tar(tmp_path / "challenge/shards/0", 0)
    with pytest.raises(timdata.InputError, match="challenge"):
        timdata.open_shards(f"{tmp_path}/*/*/*.tar")


def test_other_tables_neither_stop_a_build_nor_go_unmentioned(tmp_path, capsys):
    as_table(tmp_path / "in/unseen/metadata", 5)
    as_parquet(tmp_path / "in/old/copy/train", 6)
    (tmp_path / "in/eval_results.csv").write_text("model,score\nours,1\n")
    assert counts(as_table, ["train"], tmp_path) == {"train": 1}
    assert "2 more files list triples but are not read" in capsys.readouterr().err


def test_a_picture_links_rows_at_whatever_size_each_has_it(tmp_path):
    sides = {"a": 4, "b": 8, "c": 8}
    save(
        tmp_path,
        **{
            f"{x}{n}_png": texture([n, ord(x)], side)
            for n in range(20)
            for x, side in sides.items()
        },
    )
    rows = [(f"{x}{n}.png", str(n), f"{y}{n}.png") for n in range(20) for x, y in ("ab", "bc")]
    first, second = built(write_table(tmp_path / "t.csv", rows), tmp_path / "out").split("val")
    assert first.instruction == second.instruction
