import shutil
from pathlib import Path

import pytest

import timdata

FRAMES = Path(__file__).with_name("frames")
"""Generated instance maps, kept as files so that no change to the generator moves the tests."""


@pytest.fixture(scope="session")
def frames():
    return FRAMES


@pytest.fixture
def few(tmp_path):
    """A small dataset that a test may change: the parent of gtFine."""
    for split in ("train", "val"):
        for path in sorted((FRAMES / split).glob("*.png"))[:2]:
            folder = tmp_path / "few" / "gtFine" / split / path.name.split("_")[0]
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    return tmp_path / "few"


@pytest.fixture
def build(tmp_path):
    """Build into a new folder, and return the manifest and the samples by split."""
    folders = (tmp_path / f"out{number}" for number in range(100))

    def run(root, **options):
        out = next(folders)
        manifest = timdata.build_cityscapes(root, out, **{"workers": 1} | options)
        return manifest, {k: list(v) for k, v in timdata.open_shards(out).splits.items()}

    return run
