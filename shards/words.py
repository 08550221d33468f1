"""Rules for instructions that builders and the trainer share."""

import re

from shards.errors import InputError

MAX_INSTRUCTION_CHARACTERS = 4000

_SIDE = re.compile(r"\b(left|right)(?=(most|wards?|hand|ish)?\b)", re.IGNORECASE)


def check_instruction(text: str, origin: object) -> None:
    if not text.strip():
        raise InputError(
            f"{origin} is empty. Say what to change, such as 'remove the nearest car'."
        )
    if len(text) > MAX_INSTRUCTION_CHARACTERS:
        raise InputError(
            f"{origin} has {len(text):,} characters; the limit is {MAX_INSTRUCTION_CHARACTERS:,}"
        )


def swap_sides(text: str) -> str:
    """The instruction for the mirrored image, where "left" and "right" only ever name sides."""

    def other(match: re.Match[str]) -> str:
        side = match[0]
        word = "right" if side.lower() == "left" else "left"
        return word.upper() if side.isupper() else word.title() if side.istitle() else word

    return _SIDE.sub(other, text)
