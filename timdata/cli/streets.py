"""The commands `sample-data` and `edit` write street frames."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import timdata
from timdata.cli.build import Workers

app = typer.Typer()
REFUSALS_SHOWN = 20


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


@app.command()
def edit(
    root: Annotated[Path, typer.Argument(help="Frames in Cityscapes' layout, with photos or not.")],
    table: Annotated[
        Path, typer.Argument(help="Columns: frame, op, object, class, x, y and name.")
    ],
    out: Annotated[Path, typer.Option(help="For the edited frames, their records and a sheet.")],
    objects: Annotated[
        Path | None, typer.Option(help="Frames to cut added objects from.", show_default="ROOT")
    ] = None,
    seed: Annotated[int, typer.Option(help="Varies the objects, places and fills.")] = 0,
    encoding: Annotated[str, typer.Option(help="Of the table.")] = "utf-8",
    workers: Workers = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace other edits in OUT.")
    ] = False,
) -> None:
    """Remove, move, add and replace objects in street photos and their maps. Repeat to resume."""
    from shards.support.tables import printable

    records = timdata.edit(
        root,
        table,
        out,
        objects=objects,
        seed=seed,
        encoding=encoding,
        workers=workers,
        overwrite=overwrite,
    )
    refused = [record for record in records if record["status"] == "refused"]
    frames = len({record["instances"] for record in records if record["status"] == "done"})
    done = len(records) - len(refused)
    print(f"Edits: {done:,} done and {len(refused):,} refused. Frames: {frames:,}, in {out}")
    if bare := sum(record["status"] == "done" and "photo" not in record for record in records):
        print(
            f"Note: {bare:,} edits changed maps alone, as their frames have no leftImg8bit photo."
        )
    for record in refused[:REFUSALS_SHOWN]:
        print(printable(f"  {record['place']}: {record['reason']}"))
    if refused[REFUSALS_SHOWN:]:
        print("  (more in edits.jsonl)")
