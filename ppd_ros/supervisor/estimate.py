"""How long a run will still take, from the controller's clock. The figures fit simulated runs."""

from __future__ import annotations

from ppd_ros.supervisor.run import SETTLE

SETTING_OFF = 1.5  # s for which the clock hardly runs, as bases are on probation and speed up
ARRIVING = 1.1  # s that braking and the last centimetres add
TAPER = 4.0  # those two add at most so many times the clock, and so nothing once it has run out
FLICKER = 0.5  # s; the clock jumps for a moment when a differential drive passes beside its place


class Estimate:
    """Of one run."""

    def __init__(self) -> None:
        self._recent: list[tuple[float, float]] = []

    def seconds_left(self, clock: float, so_far: float = 0.0) -> float:
        """`clock` [s] is what the slowest object needs, or the rest of the timetable."""
        self._recent = [each for each in self._recent if so_far - FLICKER < each[0] < so_far]
        self._recent.append((so_far, clock))
        clock = min(each for _, each in self._recent)
        ends = max(SETTING_OFF - so_far, 0.0) + ARRIVING
        return clock + min(TAPER * clock, ends) + SETTLE
