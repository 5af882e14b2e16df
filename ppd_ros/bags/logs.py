"""One object's poses or commands, piled up as a bag is read."""

from __future__ import annotations

from array import array
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ppd_ros.sensing.clocks import SourceClock
from ppd_ros.sensing.source import Reading

# /clock may come only this often [s]. A stamp that is ahead of it by less is on the same clock.
CLOCK_PERIOD = 0.1


@dataclass(frozen=True, eq=False)
class Track:
    """One object's poses or commands."""

    times: np.ndarray  # (samples,) [s] since the first message, in order
    values: np.ndarray  # (samples, 3)

    def __getitem__(self, chosen: slice | np.ndarray) -> Track:
        return Track(self.times[chosen], self.values[chosen])


class Log:
    """Rows of a time and three values."""

    def __init__(self) -> None:
        self._rows = array("d")

    def add(self, time: float, values: tuple[float, float, float]) -> None:
        self._rows.extend((time, *values))

    def track(self) -> Track:
        table = np.frombuffer(self._rows).reshape(-1, 4)
        if not (np.diff(table[:, 0]) > 0).all():
            table = table[::-1]  # of two at one moment, the later counts
            table = table[np.unique(table[:, 0], return_index=True)[1]]
        return Track(table[:, 0], np.nan_to_num(table[:, 1:], copy=False, posinf=0.0, neginf=0.0))


class PoseLog(Log):
    """The poses that the node would have believed, timed as they were taken."""

    def __init__(self, simulated_time: bool) -> None:
        super().__init__()
        self._slack = CLOCK_PERIOD if simulated_time else 0.0
        self.problems: Counter[str] = Counter()
        self.accuracy = 0.0  # m, of the last
        self._clock = SourceClock()

    def add_reading(self, reading: Reading, elapsed: float, now: float) -> None:
        if reading.problem:
            self.problems[reading.problem] += 1
        elif (taken := self._clock.taken(reading.stamp, now + self._slack)) is not None:
            self.add(elapsed + (taken - now), (reading.x, reading.y, reading.yaw))
            self.accuracy = reading.accuracy
