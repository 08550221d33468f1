"""Let a run save itself before it obeys a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Note a Ctrl-C or SIGTERM, so that the step can finish. A second Ctrl-C acts at once.

    SIGTERM often comes twice, from a scheduler and from torchrun, so its repeat is no order.
    """
    stops: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    if threading.current_thread() is not threading.main_thread():
        yield stops
        return

    def note(number: int, frame: object) -> None:
        stops.append(number)
        signal.signal(signal.SIGINT, usual[signal.SIGINT])

    usual = {number: signal.signal(number, note) for number in numbers}
    try:
        yield stops
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
