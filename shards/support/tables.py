"""A table of text, for the terminal, Markdown or a page."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]
    labels: int = 1
    """This many leading columns hold names, and the others hold numbers."""
    shares: list[list[float]] | None = None
    """For counts, this is each number's share of its column, which a page draws as a bar."""

    def text(self) -> str:
        lines = self._aligned([[printable(x) for x in row] for row in (self.headings, *self.rows)])
        lines.insert(1, ["-" * len(heading) for heading in lines[0]])
        return "\n".join("  ".join(line).rstrip() for line in lines)

    def markdown(self) -> str:
        lines = self._aligned([[escaped(x) for x in row] for row in (self.headings, *self.rows)])
        marks = ["" if n < self.labels else ":" for n in range(len(self.headings))]
        lines.insert(1, [mark.rjust(len(x), "-") for mark, x in zip(marks, lines[0], strict=True)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def _aligned(self, rows: Sequence[Sequence[str]]) -> list[list[str]]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [
            [(x.ljust if n < self.labels else x.rjust)(widths[n]) for n, x in enumerate(row)]
            for row in rows
        ]


def printable(text: str) -> str:
    """Escape control characters, so that no name or instruction can drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def escaped(text: str) -> str:
    return re.sub(r"[\\|*_`<\[]", r"\\\g<0>", printable(text))
