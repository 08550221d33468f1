"""`timmodel serve`."""

import threading
from typing import Annotated

import typer

import timmodel
from timmodel.cli.options import Device, RunFolder
from timmodel.cli.rendering import Render

app = typer.Typer()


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
