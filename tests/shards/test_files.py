import errno

import pytest

from shards.support.errors import InputError
from shards.support.files import atomic
from shards.support.folders import LocalFolder


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match=f"No space.*{path}"), atomic(path) as partial:
        partial.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_missing_input_is_not_blamed_on_the_output(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"frame\.png"), atomic(tmp_path / "a.tar"):
        (tmp_path / "frame.png").read_bytes()


def test_a_second_writer_is_refused(tmp_path):
    with (
        LocalFolder(tmp_path).locked(),
        pytest.raises(InputError, match="another"),
        LocalFolder(tmp_path).locked(),
    ):
        pass


def test_a_file_is_no_output_folder(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match="is a file"), LocalFolder(tmp_path / "a").locked():
        pass
