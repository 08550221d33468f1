"""URLs lose their credentials on the way in, so that no name, file or message can hold them."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from shards.support.errors import InputError

# A password may hold a slash, but `host:port/` is no login.
_LOGIN = re.compile(r"(?<=://)(?:[^/:]*:(?!\d+/).*?@)?(?:[^/?]*@)?")
_QUERY = re.compile(r"(https?://[^?]*)(\?.*)", re.DOTALL)


def is_url(location: str) -> bool:
    return "://" in location and not Path(location).exists()


@dataclass(frozen=True)
class Secrets:
    """These are the `user:password@` and `?token` of a URL, and apply to every file under it."""

    login: str = field(default="", repr=False)
    query: str = field(default="", repr=False)

    def sign(self, url: str) -> str:
        return url.replace("://", f"://{self.login}", 1) + self.query


NO_SECRETS = Secrets()


def split_secrets(location: str) -> tuple[str, Secrets]:
    """Return a location that is fit to show, and the secrets that were taken out of it."""
    if not is_url(location):
        return location, NO_SECRETS
    login = match[0] if (match := _LOGIN.search(location)) else ""
    public = location.replace(login, "", 1)
    query = match[2] if (match := _QUERY.search(public)) else ""
    public = public.replace(query, "", 1)
    if login and public.startswith("s3"):
        raise InputError(
            f"{public} takes no keys in the URL. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return public, Secrets(login, query)
