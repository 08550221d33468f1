import os
import shutil

import pytest

from tests.toy import Toy, toy_files, write_tar
from timdata import InputError, run_build, verify


def test_a_good_build_passes(toy_build, command):
    assert command("timdata", "verify", toy_build).stdout.startswith("OK: 5 shards, 280 samples")
    assert verify(toy_build / "train" / "train-000001.tar").samples == 100


def test_rgb_of_mixed_sizes_passes(tmp_path):
    run_build(Toy({"test": 6}, rgb=True, size=None), tmp_path)
    assert verify(tmp_path).samples == 6


@pytest.mark.parametrize("options", [[], ["--quick"]])
def test_every_bad_shard_is_listed(toy_copy, command, options):
    os.truncate(toy_copy / "train" / "train-000001.tar", 5120)
    (toy_copy / "val" / "val-000000.tar").unlink()
    with (toy_copy / "test" / "test-000000.tar").open("r+b") as file:
        file.write(b"x")
    errors = command("timdata", "verify", toy_copy, *options, fails=True).stderr
    for fault in ("3 faults", "01.tar is cut short", "00.tar is missing", "00.tar is damaged"):
        assert fault in errors


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"add": 125', '"add": 124', "operations of train"),
        ('"samples": 250', '"samples": 251', "count of train"),
        ('"fingerprint": "', '"fingerprint": "0', "fingerprint of test"),
        ('"size": [\n  32', '"size": [\n  64', "32x16, not the manifest's size"),
    ],
)
def test_an_untrue_manifest_fails(toy_copy, old, new, message):
    manifest = toy_copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        verify(toy_copy, workers=1)


def test_a_tar_that_the_card_would_take_for_data_fails(toy_copy):
    shutil.copy(toy_copy / "test" / "test-000000.tar", toy_copy / "train" / "old.tar")
    with pytest.raises(InputError, match=r"old\.tar is not in the manifest"):
        verify(toy_copy, quick=True, workers=1)


def test_foreign_shards_are_decoded(tmp_path):
    assert verify(write_tar(tmp_path / "a.tar", toy_files())).checksums == 0
    write_tar(tmp_path / "a.tar", toy_files() | {"s1.mask.png": b"", "s2.instruction.txt": b""})
    with pytest.raises(InputError, match=r"mask of sample s1 .*1 more in that shard"):
        verify(tmp_path)
