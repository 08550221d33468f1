"""The commands that apply a run: `edit`, `render` and `serve`."""

import threading
from pathlib import Path
from typing import Annotated

import typer

import timmodel
from timmodel.cli.options import RENDERER, Device, Photo, Render, RunFolder

app = typer.Typer()


@app.command()
def render(
    renderer: Annotated[Path, typer.Argument(metavar="RENDERER_RUN", help=RENDERER)],
    label_map: Annotated[Path, typer.Argument(help="Label ids, instance ids or colours.")],
    out: Annotated[Path, typer.Option(help="The photo.")],
    photo: Photo = None,
    before: Annotated[Path | None, typer.Option(help="The map that --photo shows.")] = None,
    seed: Annotated[int, typer.Option(help="Vary the texture.")] = 0,
    device: Device = None,
) -> None:
    """Render a label map as a photo of the same size."""
    timmodel.render(renderer, label_map, out, photo=photo, before=before, seed=seed, device=device)
    print(f"Wrote {out}")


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
        int | None, typer.Option(help="Vary the appearance and place of what is drawn.")
    ] = None,
    device: Device = None,
) -> None:
    """Edit an image. The result has the input's size and format."""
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


@app.command()
def serve(
    run: RunFolder,
    render: Render = None,
    examples: Annotated[
        list[str] | None, typer.Option(metavar="SHARDS", help="Offer samples of edits or photos.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="0.0.0.0 lets in anyone who can reach it.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="the first free from 7860")
    ] = None,
    device: Device = None,
) -> None:
    """Edit images in the browser."""
    with timmodel.serve(
        run, render=render, examples=examples, host=host, port=port, device=device
    ) as url:
        print(f"The editor is at {url} (Ctrl-C stops it)", flush=True)
        threading.Event().wait()
