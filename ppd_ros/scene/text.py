"""What the readers of users' files share: opening them, numbers as people type them, and hints."""

from __future__ import annotations

import difflib
import math
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ppd_ros.errors import PpdError

MEGABYTE = 1_000_000
LISTED = 12  # names in one message, beyond which nobody reads on


@contextmanager
def open_text(path: str | Path, max_bytes: int) -> Iterator[TextIO]:
    """The file as UTF-8 text, less any byte-order mark. Failures to read it become `PpdError`."""
    try:
        size = Path(path).stat().st_size
        if size > max_bytes:
            raise PpdError(
                f"{path}: is {size / MEGABYTE:,.1f} MB; the limit for a file of this kind "
                f"is {max_bytes // MEGABYTE:,} MB"
            )
        with open(path, encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise PpdError(
            f"{path}: is not UTF-8 text (it holds the byte {error.object[error.start]:#04x}); "
            'save it as UTF-8, which spreadsheets call "CSV UTF-8"'
        ) from error
    except OSError as error:
        raise PpdError(f"{path}: cannot be read: {error.strerror}") from error


def to_number(text: str) -> float:
    """A number with a decimal point or comma; NaN if `text` is none."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def to_word(text: str) -> str:
    """`text` with plain spacing, and with accents spelled one way, as macOS has another."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def plainly_degrees(heading: float) -> bool:
    """Whether nobody would mean `heading` as radians, which may well run on into a second turn."""
    return abs(heading) > 4 * math.pi + 0.01 or (abs(heading) > 2 * math.pi and heading % 1 == 0)


def quoted(text: str) -> str:
    """The user's `text`, fit for a message of one line."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(names: Collection[str]) -> str:
    """`names` for a message, cut short if they are many."""
    rest = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return ", ".join(list(names)[:LISTED]) + rest


def alternatives(wrong: str, valid: Collection[str]) -> str:
    """What could stand in place of `wrong`, with the likeliest first."""
    close = difflib.get_close_matches(wrong.casefold(), valid, n=1)
    guess = f"did you mean {close[0]}? " if close else ""
    return f"{guess}valid: {listed(valid)}"
