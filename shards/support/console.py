"""How both commands speak: results to stdout, progress and errors to stderr."""

import io
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import typer
from typer.core import TyperGroup

from shards.support.errors import InputError, redacted

T = TypeVar("T")
LOG_EVERY_SECONDS = 15
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|insufficient memory|bad_alloc", re.I)
"""These are torch's and OpenCV's words for it, since neither raises `MemoryError`."""


class Advance(Protocol):
    def __call__(self, amount: float = 1, status: str = "") -> None: ...


class _Commands(TyperGroup):
    """This redacts Typer's own errors, which quote arguments that may be URLs with passwords."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = redacted(message)
            raise


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        cls=_Commands,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )


def run(app: typer.Typer) -> None:
    """Run a command, turning a user's mistake into one line and a non-zero exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        _fail(str(error))
    except UnicodeEncodeError as error:
        _fail(f"{error.object[:200]} is not valid Unicode. Rename the file, or retype the text.")
    except Exception as error:
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        _fail("out of memory. Use a smaller batch, size or model, or fewer workers.")


def _fail(message: str) -> None:
    print(f"error: {redacted(message)}", file=sys.stderr)
    sys.exit(1)


def log(message: str) -> None:
    if _speaks():
        print(redacted(message), file=sys.stderr, flush=True)


def _speaks() -> bool:
    """Tell whether this process reports. Under torchrun, the first rank reports for all."""
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


@contextmanager
def progress(title: str, total: float, done: int = 0) -> Iterator[Advance]:
    """Show a bar with the time left or, where stderr is no terminal, a line now and then."""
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


def tracked(title: str, items: Iterable[T], total: int, done: int = 0) -> Iterator[T]:
    """Pass on `items`, under a progress bar."""
    with progress(title, total, done) as advance:
        for item in items:
            advance()
            yield item
