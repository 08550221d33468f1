"""The commands that read shards: `inspect`, `verify` and `export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import timdata
from shards.support.console import log
from timdata.cli.build import Workers

app = typer.Typer()
ShardsArgument = Annotated[
    list[str],
    typer.Argument(help="A build folder, a manifest, tars, a glob, a brace range or a URL."),
]


@app.command()
def inspect(
    shards: ShardsArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write a page of plots and samples.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="Write a contact sheet PNG.")] = None,
    key: Annotated[str | None, typer.Option(help="Describe this one sample.")] = None,
    split: Annotated[str | None, typer.Option(help="Only train, val or test.")] = None,
    show: Annotated[
        int | None, typer.Option(help="Samples to picture.", show_default="240, or 12 on a sheet")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Read all of a large split, not a sample.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Picks the samples.")] = 0,
    workers: Workers = None,
) -> None:
    """Count operations, classes, mask areas, wording, rejections and leakage between splits."""
    report = timdata.inspect(
        shards,
        key=key,
        split=split,
        html=html,
        sheet=sheet,
        show=show,
        everything=everything,
        seed=seed,
        workers=workers,
    )
    if as_json:
        print(report.model_dump_json(indent=1))
    else:
        from timdata.inspect import views

        views.show(report)
    for written in filter(None, (html, sheet)):
        log(f"Wrote {written}")


@app.command()
def verify(
    shards: ShardsArgument,
    quick: Annotated[bool, typer.Option("--quick", help="Checksums alone.")] = False,
    workers: Workers = None,
) -> None:
    """Check every shard against its manifest, and decode every sample."""
    checked = timdata.verify(shards, quick=quick, workers=workers)
    decoded = "none decoded" if quick else "all decoded"
    print(f"OK: {checked.shards:,} shards, {checked.samples:,} samples, {decoded}")
    if unlisted := checked.shards - checked.checksums:
        print(f"{unlisted:,} of the shards have no manifest, so no checksum to compare")


@app.command()
def export(
    shards: ShardsArgument,
    out: Annotated[Path, typer.Option(help="Output folder.")],
    format: Annotated[
        Literal["parquet", "folders", "tim-gan", "cityscapes"], typer.Option(help="What to write.")
    ] = "parquet",
    workers: Workers = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another export in OUT.")
    ] = False,
) -> None:
    """Write triples as Parquet for diffusers, as folders, for TIM-GAN, or as Cityscapes."""
    samples = timdata.export(shards, out, format, workers=workers, overwrite=overwrite)
    splits = ", ".join(f"{name} {count:,}" for name, count in samples.items())
    print(f"{sum(samples.values()):,} samples in {out}, as {format}: {splits}")
