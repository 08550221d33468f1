"""`timdata export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import timdata
from timdata.cli.build import Workers

app = typer.Typer()


@app.command()
def export(
    shards: Annotated[list[str], typer.Argument(help="A build, tar files, a pattern or a URL.")],
    out: Annotated[Path, typer.Option(help="Output folder.")],
    format: Annotated[
        Literal["parquet", "folders", "tim-gan"], typer.Option(help="What to write.")
    ] = "parquet",
    workers: Workers = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another export in OUT.")
    ] = False,
) -> None:
    """Write triples as Parquet for diffusers, as plain folders, or for the released TIM-GAN."""
    samples = timdata.export(shards, out, format, workers=workers, overwrite=overwrite)
    splits = ", ".join(f"{name} {count:,}" for name, count in samples.items())
    print(f"{sum(samples.values()):,} samples in {out}, as {format}: {splits}")
