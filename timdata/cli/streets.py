"""The command that generates sample streets, `timdata sample-data`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import timdata
from timdata.cli.build import Workers

app = typer.Typer()


@app.command("sample-data")
def sample_data(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    frames: Annotated[int, typer.Option(help="A sixth of them go to val.")] = 480,
    size: Annotated[str, typer.Option(metavar="WxH", help="Image size.")] = "512x256",
    seed: Annotated[int, typer.Option(help="Random seed.")] = 0,
    workers: Workers = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace other sample data in DIR.")
    ] = False,
) -> None:
    """Generate street scenes in Cityscapes' layout: label maps, pictures and cameras."""
    timdata.sample_data(
        folder, frames=frames, size=size, seed=seed, workers=workers, overwrite=overwrite
    )
    print(f"{frames:,} generated frames in {folder}")
    print(f"Next: timdata build cityscapes {shlex.quote(str(folder))}")
