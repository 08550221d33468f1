import pytest

import timdata
from builders.cityscapes.frames import find_frames
from builders.scene.library import Library


@pytest.fixture(scope="session")
def frames(tmp_path_factory):
    """These generated frames have photos and cameras."""
    root = timdata.sample_data(tmp_path_factory.mktemp("streets"), frames=16, workers=1)
    return list(find_frames(root).values())


@pytest.fixture(scope="session")
def library(frames, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIMDATA_CACHE", str(tmp_path_factory.mktemp("cache")))
        return Library(frames, workers=1)
