"""The `timdata` command. Its modules import nothing heavy until a command runs."""

from shards.console import new_app, run
from timdata.cli import export, inspect, sample_data, sources

app = new_app("Build and inspect triples of source image, instruction and target image.")
app.add_typer(sources.app, name="build")
app.add_typer(sample_data.app)
app.add_typer(inspect.app)
app.add_typer(export.app)


def main() -> None:
    run(app)
