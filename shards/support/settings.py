"""Typed settings: recipes, model configs and manifests are checked and compared one way."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from shards.support.errors import InputError

MAX_SIDE = 8192


def _width_and_height(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX]\s*(\d+)\s*", value)):
        raise ValueError("write it as WIDTHxHEIGHT, such as 512x256")
    return match.groups()


Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Size = Annotated[tuple[Side, Side], BeforeValidator(_width_and_height)]
"""A size is a width and a height, and is also accepted as the text `WxH`."""


class Settings(BaseModel):
    """Settings are frozen, and refuse unknown keys and values of the wrong type or range."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    RENAMED: ClassVar[tuple[tuple[str, str], ...]] = ()
    """These former keys, each with its present name, are in files of released formats."""

    @model_validator(mode="before")
    @classmethod
    def _with_present_names(cls, values: Any) -> Any:
        for old, new in cls.RENAMED if isinstance(values, dict) else ():
            if old in values:
                values = dict(values)
                values[new] = values.pop(old)
        return values

    @classmethod
    def checked(cls, values: object, origin: object = "options") -> Self:
        """Validate `values`. An error names `origin`, and each key at fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [
                f"{'.'.join(map(str, fault['loc']))}: ".removeprefix(": ")
                + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
                for fault in error.errors()[:5]
            ]
            raise InputError(f"{origin}: {'; '.join(faults)}") from None

    def updated(self, changes: Mapping[str, Any], origin: object = "options") -> Self:
        """Copy with `changes`, nested or under dotted keys. `None` leaves a setting as it is."""
        values = self.model_dump()
        for dotted, value in flatten(changes):
            if value is None:
                continue
            *parents, name = dotted.split(".")
            table = values
            for parent in parents:
                table = table.setdefault(parent, {})
                if not isinstance(table, dict):
                    raise InputError(f"{origin}: {dotted}: no such setting")
            table[name] = value
        return self.checked(values, origin)

    def updated_from(self, toml: Path) -> Self:
        try:
            return self.updated(tomllib.loads(toml.read_text("utf-8-sig")), toml)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{toml} is not UTF-8 TOML: {error}") from None


def read_versioned(data: bytes, origin: object, version: int) -> dict[str, Any]:
    """Parse one of our JSON files, refusing a `format_version` later than `version`."""
    try:
        values = json.loads(data)
        newer = values["format_version"] > version
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{origin} is damaged, or is not one of timdata's files.") from None
    if newer:
        raise InputError(
            f"{origin} has format version {values['format_version']}, and this release reads "
            f"up to {version}. Upgrade timdata."
        )
    return values


def assignments(pairs: Iterable[str]) -> dict[str, str]:
    """Read the `KEY=VALUE` arguments of `--set`."""
    changes = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}")
        changes[key.strip()] = value.strip()
    return changes


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Describe in words each setting that differs."""
    before, after = dict(flatten(old)), dict(flatten(new))
    return [
        f"{key} was {before.get(key)}, now {after.get(key)}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def fingerprint(value: object) -> str:
    """Return a short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
