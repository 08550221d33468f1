import pytest
from typer.main import get_command

from timdata.cli.build import app

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("source", COMMANDS)
def test_every_source_has_the_shared_options_and_explains_its_own(source):
    options = {option.name: option for option in COMMANDS[source].params}
    assert options.keys() >= {"out", "size", "workers", "engine", "address", "overwrite"}
    assert all(option.help for option in options.values())


def test_the_shared_options_reach_the_build(tmp_path, command):
    words = "timdata", "build", "shapes", "--samples", 2, "--out", tmp_path, "--workers", 1
    assert "4 samples" in command(*words, "--size", "12x8").stdout
    assert "size was [12, 8]" in command(*words, "--size", "6x4", fails=True).stderr
    command(*words, "--size", "6x4", "--overwrite")
