"""Let a run save itself before it obeys a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Note the first Ctrl-C or SIGTERM, so that the step can finish. A second acts at once."""
    stops: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    if threading.current_thread() is not threading.main_thread():
        yield stops
        return

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, frame: object) -> None:
        stops.append(number)
        restore()

    usual = {number: signal.signal(number, note) for number in numbers}
    try:
        yield stops
    finally:
        restore()
