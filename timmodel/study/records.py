"""The two files of a study: the key, which raters must not see, and a rater's answers."""

from pathlib import Path
from typing import Literal, Self

from shards.support.errors import InputError
from shards.support.settings import Settings, read_versioned

FORMAT_VERSION = 1
KEY = "key.json"
PAGE = "page"
NEITHER = "neither"

Question = Literal["realism", "match"]
QUESTIONS: tuple[Question, ...] = ("realism", "match")


class Stored(Settings):
    format_version: int = FORMAT_VERSION
    study: str
    """A study is identified by a fingerprint of the comparisons and their pictures."""

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"{path} does not exist")
        return cls.checked(read_versioned(path.read_bytes(), path, FORMAT_VERSION), path)


class Comparison(Settings):
    sample: str
    pictures: dict[str, str]
    """Each of the two names that the page uses maps to the set behind it."""


class Key(Stored):
    sets: tuple[str, ...]
    comparisons: dict[str, Comparison]
    identical: int
    """This many comparisons were left out, because both sets gave the same picture."""


class Answers(Stored):
    rater: str
    """The page draws this id at random, so that two people of one name stay apart."""
    name: str
    saved: int
    """The time of saving is in milliseconds since 1970."""
    votes: dict[str, dict[Question, str]]
    """Each comparison and question maps to the chosen picture's name, or to `NEITHER`."""
