"""One writer to a folder in an object store, which has no locks: a file that expires."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

import psutil

from shards.errors import InputError
from shards.files import LOCK, second_writer
from shards.remote import OPENING_SECONDS, read_location, request
from shards.settings import Settings
from shards.urls import Secrets

LEASE_SECONDS = 60


class Holder(Settings):
    host: str
    process: int
    until: float

    @classmethod
    def this_process(cls) -> bytes:
        until = time.time() + LEASE_SECONDS
        holder = cls(host=socket.gethostname(), process=psutil.Process().pid, until=until)
        return holder.model_dump_json().encode()

    @property
    def gone(self) -> bool:
        died = self.host == socket.gethostname() and not psutil.pid_exists(self.process)
        return died or time.time() > self.until


@contextmanager
def lease(folder: str, secrets: Secrets) -> Iterator[None]:
    url, released = f"{folder}/{LOCK}", Event()

    def send(action: Any) -> None:
        request(url, action, secrets, verb="write", patience=OPENING_SECONDS)

    def write(mode: str) -> None:
        send(lambda filesystem, path: filesystem.pipe_file(path, Holder.this_process(), mode=mode))

    def remove() -> None:
        send(lambda filesystem, path: filesystem.rm_file(path))

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(InputError):
                write("overwrite")

    with suppress(FileNotFoundError, ValueError):
        if not Holder.model_validate_json(read_location(url, secrets)).gone:
            raise second_writer(folder)
        remove()
    try:
        write("create")
    except FileExistsError:
        raise second_writer(folder) from None
    (renewal := Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        released.set()
        renewal.join()
        with suppress(InputError):
            remove()
