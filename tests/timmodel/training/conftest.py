import pytest

from tests.processes import Process


@pytest.fixture(scope="session")
def training(street_edits, quick):
    """Return the arguments of a short `timmodel train`. Give settings as `section_key=value`."""

    def words(out, *more, shards=street_edits, preset="tiny", steps=12, **settings):
        narrow = quick | {"model.context_layers": 1, "runtime.precision": "float32"}
        changes = narrow | {key.replace("_", ".", 1): value for key, value in settings.items()}
        options = "--shards", shards, "--out", out, "--preset", preset, "--steps", steps
        sets = [f"--set={key}={value}" for key, value in changes.items()]
        return "timmodel", "train", *options, *sets, *more

    return words


@pytest.fixture(scope="session")
def unbroken(training, tmp_path_factory):
    """Return the folder of a run that nothing disturbed."""
    out = tmp_path_factory.mktemp("unbroken")
    Process(*training(out)).ends()
    return out
