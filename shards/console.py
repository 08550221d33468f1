"""How both commands speak: results to stdout, progress and errors to stderr."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import typer

from shards.errors import InputError
from shards.urls import redacted

LOG_EVERY_SECONDS = 15


class Advance(Protocol):
    def __call__(self, amount: float = 1, status: str = "") -> None: ...


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


def run(app: typer.Typer) -> None:
    """Run a command, turning a user's mistake into one line and a non-zero exit."""
    try:
        app()
    except (InputError, OSError) as error:
        print(f"error: {redacted(str(error))}", file=sys.stderr)
        sys.exit(1)


def log(message: str) -> None:
    if _speaks():
        print(message, file=sys.stderr, flush=True)


def _speaks() -> bool:
    """Under torchrun, the first rank reports for all."""
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


@contextmanager
def progress(title: str, total: float, done: int = 0) -> Iterator[Advance]:
    """A bar with the time left. Where stderr is no terminal, a line now and then."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[status]}", markup=False))
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not (console.is_terminal and _speaks()),
    )
    task_id = bar.add_task(title, total=total, completed=done, status="")
    task, logged = bar.tasks[0], time.monotonic()

    def advance(amount: float = 1, status: str = "") -> None:
        nonlocal logged
        bar.update(task_id, advance=amount, status=status)
        if bar.disable and time.monotonic() - logged > LOG_EVERY_SECONDS:
            logged = time.monotonic()
            left = "" if task.time_remaining is None else f", {task.time_remaining:.0f} s left"
            log(f"{title}: {task.percentage:.0f}%{left}  {status}".rstrip())

    with bar:
        yield advance
