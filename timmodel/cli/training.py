"""`timmodel train`, `train-renderer` and `info`."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import timmodel
from timmodel.cli.options import Changes, Json, Minutes, Out, Overwrite, Preset, ShardsOption, Steps

app = typer.Typer()

Expanded = Annotated[
    list[str] | None, typer.Argument(metavar="[SHARDS]...", help="More, as a shell's glob gives.")
]


def training_command(function: str, summary: str) -> Callable[..., None]:
    """Make the command for one of `timmodel`'s training functions, which share their options."""

    def command(
        shards: ShardsOption,
        more: Expanded = None,
        out: Out = None,
        preset: Preset = None,
        steps: Steps = None,
        minutes: Minutes = None,
        changes: Changes = None,
        overwrite: Overwrite = False,
    ) -> None:
        started = time.monotonic()
        from shards.support.settings import assignments
        from timmodel.devices import keep_freed_memory
        from timmodel.ranks import ranks

        keep_freed_memory()
        trained = getattr(timmodel, function)(
            [*shards, *(more or [])],
            out,
            preset=preset,
            steps=steps,
            minutes=minutes,
            settings=assignments(changes or []),
            overwrite=overwrite,
            started=started,
        )
        if ranks().leads:
            print(f"{trained.steps:,} steps in {trained.seconds:.0f} s, saved in {trained.folder}")
            for name, score in trained.validation.items():
                print(f"  val {name:<20} {score:.3f}")

    command.__doc__ = f"{summary} Repeat the command to resume."
    return command


app.command("train")(training_command("train", "Train an editor."))
app.command("train-renderer")(
    training_command("train_renderer", "Train a renderer of label maps on `timdata build photos`.")
)


@app.command()
def info(
    run: Annotated[Path | None, typer.Argument(help="A run folder.")] = None,
    preset: Annotated[str | None, typer.Option(help="tiny, fast or paper.")] = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Count the parameters and multiply-adds of a run or a preset."""
    from shards.support.settings import assignments

    counts = timmodel.info(run, preset=preset, settings=assignments(changes or []))
    if as_json:
        print(json.dumps(counts, indent=1))
        return
    title = "{} at {}x{}".format(counts.pop("preset"), *counts.pop("size"))
    print(f"{title:<20}{'parameters':>12}{'multiply-adds':>16}")
    for name, part in counts.items():
        name = "  of it, operator" if name == "operator" else name
        print(f"{name:<20}{part['params'] / 1e6:>11.2f}M{part['macs'] / 1e9:>15.3f}B")
