"""Instructions as rows of token ids. None is ever cut."""

from collections.abc import Iterable, Sequence

import numpy as np
from tokenizers import Encoding, Tokenizer

from shards.support.console import log

PADDING = -1
UNKNOWN = ("[UNK]", "<unk>")


def tokenise(tokenizer: Tokenizer, instruction: str) -> Encoding:
    """A text in which the tokenizer finds nothing becomes one unknown word."""
    encoding = tokenizer.encode(instruction)
    return encoding if len(encoding) > 2 else tokenizer.encode("\N{DOUBLE QUESTION MARK}")


def unreadable_words(encoding: Encoding, instruction: str) -> list[str]:
    """List the words for which the text encoder has no token, as in a script that it never saw."""
    spans = zip(encoding.tokens, encoding.offsets, strict=True)
    unknown = (span for token, span in spans if token in UNKNOWN)
    return [word for start, end in unknown if any(map(str.isalpha, word := instruction[start:end]))]


def note_unreadable(tokenizer: Tokenizer, instructions: Iterable[tuple[str, str]]) -> None:
    """Say which of some keyed instructions the model cannot read in full."""
    keys = [key for key, text in instructions if unreadable_words(tokenise(tokenizer, text), text)]
    if keys:
        log(
            f"Note: the text encoder reads some words as unknown in {len(keys):,} instructions, "
            f"such as that of {keys[0]}. For their language, set another model.text_encoder."
        )


def padded(encodings: Sequence[Encoding], least: int) -> np.ndarray:
    """Return (N, L) int32, where L is `least`, or the multiple of 8 that holds the longest."""
    length = max(least, *map(len, encodings))
    rows = np.full((len(encodings), length + -length % 8), PADDING, np.int32)
    for row, encoding in zip(rows, encodings, strict=True):
        row[: len(encoding)] = encoding.ids
    return rows
