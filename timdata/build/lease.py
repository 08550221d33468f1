"""One writer to a folder in an object store, which has no locks: a file that expires."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from secrets import token_hex
from threading import Event, Thread
from typing import Any

import psutil

from shards.remote.requests import OPENING_SECONDS, RETRY_SECONDS, request
from shards.remote.urls import Secrets
from shards.support.errors import InputError
from shards.support.folders import second_writer
from shards.support.settings import Settings

LEASE = ".lock"
LEASE_SECONDS = 60


class Holder(Settings):
    host: str
    process: int
    until: float
    token: str = ""

    @property
    def gone(self) -> bool:
        died = self.host == socket.gethostname() and not psutil.pid_exists(self.process)
        return died or time.time() > self.until


@dataclass(frozen=True)
class Lease:
    """A lease is one command's claim on a folder. Its workers have copies, with the same token."""

    folder: str
    secrets: Secrets
    token: str = field(default_factory=token_hex)

    @contextmanager
    def held(self) -> Iterator[None]:
        if holder := self._holder(OPENING_SECONDS):
            if not holder.gone:
                raise second_writer(self.folder)
            self._send(lambda fs, path: fs.rm_file(path))
        try:
            self._write("create")
        except FileExistsError:
            raise second_writer(self.folder) from None
        released = Event()
        (renewal := Thread(target=self._renew, args=[released], daemon=True)).start()
        try:
            yield
        finally:
            released.set()
            renewal.join()
            with suppress(InputError):
                self.check(OPENING_SECONDS)
                self._send(lambda fs, path: fs.rm_file(path))

    def check(self, patience: float = RETRY_SECONDS) -> None:
        """Stop a writer that stalled for so long that another has taken its place."""
        if not (holder := self._holder(patience)) or holder.token != self.token:
            raise InputError(
                f"this command stalled, and another has taken over {self.folder}. Wait for that "
                "one, or choose another --out."
            )

    def _renew(self, released: Event) -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(InputError):
                self.check(OPENING_SECONDS)
                self._write("overwrite")

    def _holder(self, patience: float) -> Holder | None:
        url, secrets = f"{self.folder}/{LEASE}", self.secrets
        with suppress(FileNotFoundError, ValueError):
            stored = request(url, lambda fs, path: fs.cat_file(path), secrets, patience=patience)
            return Holder.model_validate_json(stored)
        return None

    def _write(self, mode: str) -> None:
        until = time.time() + LEASE_SECONDS
        me = Holder(host=socket.gethostname(), process=os.getpid(), until=until, token=self.token)
        self._send(lambda fs, path: fs.pipe_file(path, me.model_dump_json().encode(), mode=mode))

    def _send(self, action: Callable[[Any, str], object]) -> None:
        url = f"{self.folder}/{LEASE}"
        request(url, action, self.secrets, verb="write", patience=OPENING_SECONDS)
