import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.servers import bucket, object_store, web  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """No test writes to the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIMDATA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def command():
    """Run `timdata` or `timmodel` as a user does. Checks the exit status, and for no traceback."""

    def run(*words, fails=False, **options):
        done = subprocess.run(
            [sys.executable, "-m", *map(str, words)], capture_output=True, text=True, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode != 0) == fails, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def program():
    """The path of a system program. Without it a test skips, or fails where `.ci/run` runs."""

    def find(*names):
        if path := next(filter(None, map(shutil.which, names)), None):
            return path
        missing = pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip
        return missing(f"{names[0]} is not installed")

    return find


@pytest.fixture(scope="session")
def shared():
    """Real files that may not be part of the project, in a folder beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}")
    return folder


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    """24 generated frames at 512x256 in Cityscapes' layout. Copy the folder before changing it."""
    import timdata

    folder = tmp_path_factory.mktemp("streets")
    return timdata.sample_data(folder, frames=24, size=(512, 256), workers=1)


@pytest.fixture(scope="session")
def toy_build(tmp_path_factory):
    """A build of 250, 10 and 20 tiny label maps. To change it, use `toy_copy`."""
    import timdata
    from tests.toy import Toy

    folder = tmp_path_factory.mktemp("toy")
    timdata.run_build(Toy(), folder, workers=1)
    return folder


@pytest.fixture
def toy_copy(toy_build, tmp_path):
    return shutil.copytree(toy_build, tmp_path / "build")


@pytest.fixture
def die_after(monkeypatch):
    """`die_after(n)` lets n renames and removals pass, and raises SystemExit at the next alone."""
    left = -1

    def arm(changes):
        nonlocal left
        left = changes

    def mortal(change):
        def changed(*arguments, **options):
            nonlocal left
            if (left := left - 1) == -1:
                raise SystemExit
            return change(*arguments, **options)

        return changed

    for name in "replace", "unlink", "rmdir":
        monkeypatch.setattr(Path, name, mortal(getattr(Path, name)))
    return arm
