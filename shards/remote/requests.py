"""Requests through fsspec: retried while the fault may pass, with errors that name the URL."""

import errno
import os
import re
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from shards.remote.urls import NO_SECRETS, Secrets, is_url
from shards.support.errors import InputError

R = TypeVar("R")

OPENING_SECONDS = 4
"""A first request is retried only briefly, since the address may simply be wrong."""
RETRY_SECONDS = 120
STALL_SECONDS = 30
LONGEST_WAIT_SECONDS = 10

_LASTING = (PermissionError, ValueError, ImportError, NotImplementedError, IsADirectoryError)
_LASTING_BY_NAME = ("NoCredentialsError", "ParamValidationError")
_UNQUOTED = re.compile(r'[^!-~]|["<>\\^`{|}]|%(?![0-9A-Fa-f]{2})')
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_filesystems: set[Any] = set()
"""These are never freed: a forked worker that freed one would close its parent's connections."""


class Denied(InputError):
    """The server wants other credentials."""


def request(
    url: str,
    action: Callable[[Any, str], R],
    secrets: Secrets = NO_SECRETS,
    *,
    verb: str = "read",
    patience: float = RETRY_SECONDS,
) -> R:
    """Call `action(filesystem, path)`, and retry for `patience` seconds after it first fails."""
    patience, deadline = float(os.environ.get("TIMDATA_RETRY_SECONDS", patience)), 0.0
    for attempt in count():
        try:
            return action(*_open(secrets.sign(url)))
        except FileExistsError:
            raise
        except Exception as error:  # each protocol's library has errors of its own
            deadline = deadline or time.monotonic() + patience
            # fsspec calls an HTTP file missing whatever kept it from asking.
            hidden = url.startswith("http") and isinstance(error, FileNotFoundError)
            fault = error.__cause__ or error if hidden else error
            if _lasts(fault) or time.monotonic() > deadline:
                raise _explained(fault, verb, url) from None
        time.sleep(min(0.05 * 2**attempt, LONGEST_WAIT_SECONDS))
    raise AssertionError


def read_location(location: str, secrets: Secrets = NO_SECRETS) -> bytes:
    if not is_url(location):
        return Path(location).read_bytes()
    return request(location, lambda fs, path: fs.cat_file(path), secrets, patience=OPENING_SECONDS)


def _open(url: str) -> tuple[Any, str]:
    import fsspec

    options: dict[str, Any] = {"use_listings_cache": False}
    if url.startswith(("http://", "https://")):
        from aiohttp import ClientTimeout

        # By default aiohttp ends any transfer after five minutes, and waits as long for a dead one.
        timeout = ClientTimeout(sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS)
        session = {"timeout": timeout, "trust_env": True, "requote_redirect_url": False}
        # A signature covers the URL as it is spelt, so only what no URL may hold is quoted.
        options |= {"client_kwargs": session, "encoded": True}
        url = _UNQUOTED.sub(lambda found: quote(found[0], errors="surrogateescape"), url)
    filesystem, path = fsspec.url_to_fs(url, **options)
    _filesystems.add(filesystem)
    return filesystem, path


def _lasts(fault: BaseException) -> bool:
    return (
        isinstance(fault, (FileNotFoundError, *_LASTING))
        or type(fault).__name__ in _LASTING_BY_NAME
        or getattr(fault, "errno", None) in _NO_ROOM
        or getattr(fault, "status", None) in {*range(400, 500)} - {408, 429}
    )


def _explained(fault: BaseException, verb: str, url: str) -> Exception:
    status, said = getattr(fault, "status", None), str(fault) or type(fault).__name__
    if getattr(fault, "errno", None) in _NO_ROOM:
        return InputError(
            f"no room for a copy of {url}: {said}. Free some space, lower $TIMDATA_CACHE_GIB, "
            "or point $TIMDATA_CACHE to another disk."
        )
    if verb == "read" and (isinstance(fault, FileNotFoundError) or status == 404):
        return FileNotFoundError(errno.ENOENT, "Not found", url)
    if isinstance(fault, PermissionError) or status in (401, 403):
        return Denied(f"cannot {verb} {url}: {said}. Check the credentials.")
    return InputError(f"cannot {verb} {url}: {said}")
