"""What the supervisor tells the operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

Word = Literal["waiting", "ready", "tidying", "paused", "tidy", "blocked", "stopped"]
RUNNING = ("tidying", "paused")
NAMED = 3  # objects in one message; the rest are counted


class RunState(NamedTuple):
    word: Word
    reason: str

    @property
    def running(self) -> bool:
        return self.word in RUNNING

    def __str__(self) -> str:
        return f"{self.word} {self.reason}"


def describe(names: tuple[str, ...], among: np.ndarray, why: Callable[[int], str]) -> str:
    """Names the first few objects in the mask `among` that have a reason. "" if none has."""
    found = [f"{names[i]}: {reason}" for i in np.flatnonzero(among).tolist() if (reason := why(i))]
    more = [f"and {len(found) - NAMED} more"] if len(found) > NAMED else []
    return "; ".join(found[:NAMED] + more)
