import shutil

import pytest

from builders.cityscapes.frames import find_frames
from builders.scene.library import Library
from builders.scene.records import Refusal
from builders.scene.street import Street


@pytest.fixture
def root(frames, tmp_path, monkeypatch):
    """This flat folder holds three frames that a test may change, and the cache is empty."""
    monkeypatch.setenv("TIMDATA_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "frames").mkdir()
    for frame in frames[:3]:
        for file in (frame.instances, frame.photo):
            shutil.copy(file.path, folder)
    return folder


def opened(root, workers=1):
    return Library(list(find_frames(root).values()), workers)


def test_the_index_is_made_once_and_follows_the_content(root, tmp_path):
    folder = opened(root).folder
    made = (folder / "objects").stat().st_mtime_ns
    assert opened(shutil.copytree(root, tmp_path / "copy")).folder == folder
    assert (folder / "objects").stat().st_mtime_ns == made
    first, second, _ = sorted(root.glob("*leftImg8bit.png"))
    shutil.copy(first, second)
    assert opened(root).folder != folder


def test_the_index_is_the_same_on_any_number_of_workers(frames, library, root):
    again = Library(frames[::-1], workers=2)
    for path in library.folder.iterdir():
        assert path.read_bytes() == (again.folder / path.name).read_bytes()


def test_a_damaged_frame_is_named_and_the_rest_are_indexed(root, capsys):
    damaged = min(root.glob("*leftImg8bit.png"))
    damaged.write_bytes(damaged.read_bytes()[:500])
    assert set(opened(root).objects["frame"]) == {1, 2}
    assert damaged.name in capsys.readouterr().err


def test_frames_without_photos_lend_objects_to_maps_alone(frames, root):
    for photo in root.glob("*leftImg8bit.png"):
        photo.unlink()
    ids, photo = frames[4].read()
    assert Street(ids, library=opened(root)).add("car").record.donor
    assert [opened(root).lacks(name, True) for name in ("car", "giraffe")] == [True, False]
    with pytest.raises(Refusal, match="no whole car with a photo"):
        Street(ids, photo, library=opened(root)).add("car")


def test_a_frame_does_not_borrow_its_own_objects(frames, library):
    for seed in range(4):
        added = Street.read(frames[2], library=library, seed=seed).add("person")
        assert not added.record.donor.startswith(frames[2].name)
