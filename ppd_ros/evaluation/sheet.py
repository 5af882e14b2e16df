"""A table of text, for the terminal and the report alike."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from html import escape

MISSING = "-"
_NUMBERS = re.compile(r"[-+\d.,% ]*")


@dataclass(frozen=True)
class Sheet:
    heads: list[str]
    rows: list[list[str]]

    def text(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.heads, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        justify = [str.rjust if numeric else str.ljust for numeric in self._numeric()]
        return "\n".join(
            "  ".join(
                pad(cell, width) for pad, cell, width in zip(justify, line, widths, strict=True)
            ).rstrip()
            for line in lines
        )

    def html(self) -> str:
        classes = [' class="number"' * numeric for numeric in self._numeric()]

        def line(tag: str, cells: list[str]) -> str:
            pairs = zip(classes, cells, strict=True)
            return f"<tr>{''.join(f'<{tag}{kind}>{escape(c)}</{tag}>' for kind, c in pairs)}</tr>"

        body = "\n".join(line("td", row) for row in self.rows)
        return f'<div class="sheet"><table>\n{line("th", self.heads)}\n{body}\n</table></div>'

    def _numeric(self) -> list[bool]:
        columns = range(len(self.heads))
        return [all(_NUMBERS.fullmatch(row[index]) for row in self.rows) for index in columns]


def number(value: float | None, decimals: int, scale: float = 1.0) -> str:
    """A cell for `value` times `scale`, which may be unknown."""
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{value * scale:.{decimals}f}"


def printable(text: str) -> str:
    """Text from a bag must not be able to steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
