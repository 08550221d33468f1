import io
import os
import subprocess
import tarfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shards.index import index_tar
from shards.locate import open_shards
from shards.support.errors import InputError
from tests.toy import toy_files, toy_sample, write_tar


def read(path):
    return {
        f"{record.key}.{member}": data
        for record in open_shards(path).split("train").records()
        for member, data in record.members.items()
    }


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("folder", ["", "v1.0/", "straße " * 15 + "/"])
def test_every_tar_dialect_is_read(tmp_path, format, folder):
    files = toy_files(folder=folder)
    assert read(write_tar(tmp_path / "a.tar", files, format)) == files


@pytest.mark.parametrize("folder", ["", "long" * 30 + "/"])
@pytest.mark.parametrize("format", ["gnutar", "pax"])
def test_plain_tar_cf_with_members_apart_and_hard_links(tmp_path, program, folder, format):
    files = toy_files(folder=folder)
    (tmp_path / folder).mkdir(exist_ok=True)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    shared, first = f"{folder}s2.source.png", f"{folder}s0.source.png"
    (tmp_path / shared).unlink()
    os.link(tmp_path / first, tmp_path / shared)
    apart = [f"./{name}" for name in sorted(files, key=lambda name: name.partition(".")[2])]
    dialect = ["--format=pax"] if format == "pax" else []
    subprocess.run([program("tar"), *dialect, "-cf", "a.tar", *apart], cwd=tmp_path, check=True)
    assert read(tmp_path / "a.tar") == files | {shared: files[first]}


def test_side_files_and_pickles_are_passed_over(tmp_path):
    others = {"README.txt": b"hi", "._s0.source.png": b"", "s0.pkl": b"cos\nabort\n(tR."}
    assert read(write_tar(tmp_path / "a.tar", others | toy_files())) == toy_files()


def test_tars_joined_by_cat_lose_nothing(tmp_path):
    halves = [toy_files(folder=folder) for folder in ("a/", "b/")]
    joined = b"".join(write_tar(tmp_path / "a.tar", half).read_bytes() for half in halves)
    (tmp_path / "a.tar").write_bytes(joined)
    assert read(tmp_path / "a.tar") == halves[0] | halves[1]


def test_a_repeated_key_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.tar holds s0\.source\.png twice"):
        open_shards(write_tar(tmp_path / "a.tar", [*toy_files().items()] * 2))


def test_a_missing_mask_is_derived_and_the_json_is_optional(tmp_path):
    files = {n: data for n, data in toy_files().items() if "mask" not in n and "json" not in n}
    sample = open_shards(write_tar(tmp_path / "a.tar", files)).split("train")[1]
    assert np.array_equal(sample.mask, toy_sample(unit=1).mask)
    assert sample.meta.op == ""


def test_a_tar_cut_anywhere_is_refused_by_name(tmp_path):
    path = write_tar(tmp_path / "cut.tar", toy_files())
    whole = path.read_bytes()
    for length in range(0, len(whole.rstrip(b"\0")) + 512, 256):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.tar is cut short"):
            open_shards(path)


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    path = write_tar(tmp_path_factory.mktemp("fuzz") / "a.tar", toy_files(2, folder="é/"))
    return path, path.read_bytes()


places = st.tuples(st.integers(0, 45), st.integers(0, 511) | st.sampled_from([124, 130, 156, 257]))


@settings(max_examples=300)
@given(st.lists(st.tuples(places, st.sampled_from(b"\0 017LKx-\xff")), min_size=1, max_size=6))
def test_a_damaged_tar_gives_samples_or_a_message(victim, damage):
    path, data = victim[0], bytearray(victim[1])
    for (block, offset), value in damage:
        data[(block * 512 + offset) % len(data)] = value
    path.write_bytes(data)
    try:
        index = index_tar(io.BytesIO(path.read_bytes()), path)
        spans = [span for n in range(len(index)) for span in index.members(n)]
        assert all(offset + size <= len(data) for _, offset, size in spans)
        assert all(sample.source.size for sample in open_shards(path).split("train"))
    except InputError as error:
        assert "a.tar" in str(error)
