"""What damage has taken from a bag."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Loss:
    """Times are log times [ns]; None where the loss reaches that end of the file."""

    file: Path
    after: int | None  # of the last message before it
    before: int | None  # of the next
    first: int | None  # of the file's first that is left

    def __str__(self) -> str:
        if self.after is None or self.first is None:
            lost = "its first messages are lost"
        elif self.before is None:
            lost = f"any messages after {(self.after - self.first) / 1e9:.1f} s are lost"
        else:
            begin, end = ((time - self.first) / 1e9 for time in (self.after, self.before))
            lost = f"the messages from {begin:.1f} to {end:.1f} s are lost"
        return f"{self.file} is damaged: {lost}"


def losses_between(file: Path, times: Iterable[int | None]) -> list[Loss]:
    """`times` has the log times of what was read, in order, and None for each damaged place."""
    losses, first, last, damaged = [], None, None, False
    for time in times:
        if time is not None:
            first = time if first is None else first
            if damaged:
                losses.append(Loss(file, last, time, first))
            last = time
        damaged = time is None
    return losses + [Loss(file, last, None, first)] * damaged
