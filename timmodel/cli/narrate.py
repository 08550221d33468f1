"""`timmodel narrate train` and `draw`."""

from pathlib import Path
from typing import Annotated

import typer

import timmodel
from shards.support.console import log, new_app
from timmodel.cli.options import Changes, Device, Render, RunFolder
from timmodel.cli.training import training_command

app = new_app("Turn a narrative and a mouse trace into a scene (TRECS).")

app.command("train")(
    training_command(
        "train_narrator", "Train the tagger and the dual encoder on `timdata build narratives`."
    )
)


@app.command()
def draw(
    run: RunFolder,
    out: Annotated[Path, typer.Option(help="The label map. NAME-photo.png is written beside it.")],
    text: Annotated[
        str | None, typer.Argument(help="The narrative, unless --trace has it.")
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(help="A line of Localized Narratives, or only its `traces`.")
    ] = None,
    render: Render = None,
    changes: Changes = None,
    seed: Annotated[int, typer.Option(help="Vary the photo's texture.")] = 0,
    device: Device = None,
) -> None:
    """Draw a narrative as a label map, and with --render as a photo."""
    from shards.support.settings import assignments
    from timmodel.narration.files import photo_path

    settings = assignments(changes or [])
    drawing = timmodel.narrate(
        run, text, out, trace=trace, render=render, settings=settings, seed=seed, device=device
    )
    for part in drawing.parts:
        if part.fault:
            print(f'not drawn: "{part.phrase.text}" ({part.fault})')
        else:
            search = ", found by a wider search" if part.widened else ""
            print(f'{part.phrase.name}: "{part.phrase.text}" (image {part.source}{search})')
    for word, phrase in drawing.unheard:
        print(f'not drawn: "{word}" (taken for a word about the {phrase.name})')
    if len(drawing.undrawn) == len(drawing.parts):
        log("No word could be drawn, so the map is only the nearest image's background.")
    print(f"Wrote {out} and {photo_path(out)}" if render else f"Wrote {out}")
