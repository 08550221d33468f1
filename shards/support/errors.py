"""The error that a user can cure, and the rule that keeps secrets out of every message."""

import os
import re

SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN")

# A URL that went through `Path` has lost one slash. A password may hold a slash, but `host:port/`
# is no login.
_LOGIN = re.compile(r"(\w\w:/+)(?:[^/:\s]*:(?!\d+/)\S*?@)?(?:[^/?\s]*@)?")
_QUERY = re.compile(r"(\w\w:/[^\s?]*)\?\S*")


class InputError(Exception):
    """A file or an option is wrong. The message names it, and the cure."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


def redacted(message: str) -> str:
    """Return `message` as valid Unicode, without credentials and without the queries of URLs."""
    for name in SECRET_VARIABLES:
        if len(value := os.environ.get(name, "").strip()) >= 16:  # a short one is also a word
            message = message.replace(value, f"${name}")
    return valid_text(_QUERY.sub(r"\1", _LOGIN.sub(r"\1", message)))


def valid_text(text: str) -> str:
    """Spell out the lone surrogates that stand for a file name's undecodable bytes."""
    return text.encode(errors="backslashreplace").decode()
