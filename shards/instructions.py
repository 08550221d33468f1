"""Rules for instructions that builders and the trainer share."""

import re
from unicodedata import category

from shards.support.errors import InputError, valid_text

MAX_INSTRUCTION_CHARACTERS = 4000

_SIDE = re.compile(r"\b(left|right)(?=(most|wards?|hand|ish)?\b)", re.IGNORECASE)


def check_instruction(text: str, origin: object) -> None:
    """Apply the one limit on instructions. All of any text within it reaches the model."""
    if valid_text(text) != text:
        raise InputError(f"{origin} is not UTF-8 text")
    check_length("" if all(category(letter)[0] in "CMZ" for letter in text) else text, origin)


def check_length(text: str, origin: object) -> None:
    """Check a stored instruction. One that is invisible opens, and is read as an unknown word."""
    if not text.strip():
        raise InputError(
            f"{origin} is empty. Say what to change, such as 'remove the nearest car'."
        )
    if len(text) > MAX_INSTRUCTION_CHARACTERS:
        raise InputError(
            f"{origin} has {len(text):,} characters; the limit is {MAX_INSTRUCTION_CHARACTERS:,}"
        )


def swap_sides(text: str) -> str:
    """Reword an instruction for the mirrored image, where "left" and "right" only name sides."""

    def other(match: re.Match[str]) -> str:
        side = match[0]
        word = "right" if side.lower() == "left" else "left"
        return word.upper() if side.isupper() else word.title() if side.istitle() else word

    return _SIDE.sub(other, text)
