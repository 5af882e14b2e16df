"""What the referee made of one cell's runs, and how the tables show it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.arena import Room
from benchmarks.figures import share
from benchmarks.playing import Attempt


@dataclass(frozen=True)
class Scores:
    """One entry for each run. Times and detours are NaN for those that failed."""

    faults: list[list[str]]
    time: np.ndarray  # s of motion
    detour: np.ndarray
    wait: np.ndarray  # s before it

    @property
    def success(self) -> str:
        return share(sum(not faults for faults in self.faults), len(self.faults))

    @property
    def contacts(self) -> int:
        return sum("contact" in faults for faults in self.faults)


def score(
    room: Room, starts: np.ndarray, attempts: Sequence[Attempt], disturbed: bool = False
) -> Scores:
    verdicts = room.score(starts, [attempt.run for attempt in attempts], disturbed)
    time, detour = np.array([(np.nan,) * 2 if v.faults else (v.time, v.detour) for v in verdicts]).T
    waits = np.array([attempt.wait for attempt in attempts])
    return Scores([verdict.faults for verdict in verdicts], time, detour, waits)
