"""`timmodel train-renderer` and `timmodel render`."""

import time

import typer

import timmodel
from timmodel.cli.options import Changes, Minutes, Out, Overwrite, Preset, Shards, Steps
from timmodel.cli.training import report

app = typer.Typer()


@app.command()
def train_renderer(
    shards: Shards,
    out: Out = None,
    preset: Preset = None,
    steps: Steps = None,
    minutes: Minutes = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a renderer of label maps on `timdata build photos`. Repeat the command to resume."""
    started = time.monotonic()
    from shards.settings import assignments

    report(
        timmodel.train_renderer(
            shards,
            out,
            preset=preset,
            steps=steps,
            minutes=minutes,
            settings=assignments(changes or []),
            overwrite=overwrite,
            started=started,
        )
    )
