"""`timmodel edit`."""

from pathlib import Path
from typing import Annotated

import typer

import timmodel
from timmodel.cli.options import Device, RunFolder
from timmodel.cli.rendering import Photo, Render

app = typer.Typer()


@app.command()
def edit(
    run: RunFolder,
    image: Annotated[
        Path, typer.Argument(help="A label map or picture, as the run was trained on.")
    ],
    instructions: Annotated[list[str], typer.Argument(help="Each in quotes; applied in order.")],
    out: Annotated[Path, typer.Option(help="The edited image, or with --render its photo.")],
    render: Render = None,
    photo: Photo = None,
    map_out: Annotated[Path | None, typer.Option(help="With --render: the edited map.")] = None,
    seed: Annotated[
        int | None, typer.Option(help="Vary the look and place of what is drawn.")
    ] = None,
    device: Device = None,
) -> None:
    """Edit an image. The result has the input's size and form."""
    if len(instructions) > 1 and not any(" " in text.strip() for text in instructions):
        instructions = [" ".join(instructions)]  # one instruction, typed without quotes
    edits = timmodel.edit(
        run,
        image,
        instructions,
        out,
        render=render,
        photo=photo,
        map_out=map_out,
        seed=seed,
        device=device,
    )
    for text, done in zip(instructions, edits, strict=True):
        if not done.changed:
            print(f'"{text}" changed nothing: the model found nothing in the image that it names.')
    for path in filter(None, (map_out, out)):
        print(f"Wrote {path}")
