"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
ShardsOption = Annotated[
    list[str], typer.Option(help="A build folder, manifest, tar file, glob, brace range or URL.")
]
Out = Annotated[Path | None, typer.Option(help="The run folder.", show_default="under runs/")]
Preset = Annotated[
    str | None, typer.Option(help="tiny, fast or paper.", show_default="fast on a GPU, else tiny")
]
Steps = Annotated[int | None, typer.Option(help="Train for so many steps.")]
Minutes = Annotated[float | None, typer.Option(help="Train for so long, start-up included.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another run in OUT.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N.", show_default="any GPU")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RENDERER = "A run of train-renderer, or SPADE's latest_net_G.pth."
Render = Annotated[Path | None, typer.Option(metavar="RENDERER_RUN", help=RENDERER)]
Photo = Annotated[
    Path | None, typer.Option(help="The real photo, which is kept outside the edited region.")
]
