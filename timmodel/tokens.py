"""Instructions as rows of token ids."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Encoding, Tokenizer

from shards.errors import InputError
from shards.words import check_instruction

PADDING = -1
MAX_TOKENS = 512


def tokenise(
    tokenizer: Tokenizer, instruction: str, origin: object = "the instruction"
) -> Encoding:
    check_instruction(instruction, origin)
    try:
        encoding = tokenizer.encode(instruction)
    except TypeError:
        raise InputError(f"{origin} is not UTF-8 text") from None
    if len(encoding) <= 2:
        raise InputError(f"{origin} holds no words")
    return encoding


def padded(encodings: Sequence[Encoding], length: int) -> np.ndarray:
    """(N, length) int32. A longer instruction keeps its first words and its closing token."""
    rows = np.full((len(encodings), length), PADDING, np.int32)
    for row, encoding in zip(rows, encodings, strict=True):
        *ids, last = encoding.ids
        row[: len(encoding)] = [*ids[: length - 1], last]
    return rows
