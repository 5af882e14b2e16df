"""Tables that take minutes to fill."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from benchmarks.figures import markdown


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as it comes, so that a late failure loses none."""
    print(markdown(header, []), flush=True)
    for row in rows:
        print(markdown(header, [row]).splitlines()[-1], flush=True)
