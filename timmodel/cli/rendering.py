"""`timmodel train-renderer` and `timmodel render`."""

from pathlib import Path
from typing import Annotated

import typer

import timmodel
from timmodel.cli.options import Device
from timmodel.cli.training import training_command

app = typer.Typer()

RENDERER = "A run of train-renderer, or SPADE's latest_net_G.pth."
Render = Annotated[Path | None, typer.Option(metavar="RENDERER_RUN", help=RENDERER)]
Photo = Annotated[
    Path | None, typer.Option(help="The real photo, which is kept outside the edited region.")
]


app.command("train-renderer")(
    training_command("train_renderer", "Train a renderer of label maps on `timdata build photos`.")
)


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
