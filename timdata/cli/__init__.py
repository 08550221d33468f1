"""The `timdata` command. Its modules import nothing heavy until a command runs."""

from shards.support.console import new_app, run
from timdata.cli import build, shards, streets

app = new_app("Build and inspect triples of source image, instruction and target image.")
app.add_typer(build.app, name="build")
app.add_typer(streets.app)
app.add_typer(shards.app)


def main() -> None:
    run(app)
