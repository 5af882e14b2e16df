"""How long a run will still take, from the controller's clock. The figures fit simulated runs."""

from __future__ import annotations

from ppd_ros.supervisor.run import SETTLE

SLOWER = 1.1  # than the clock, which counts at top speed
SETTING_OFF = 1.5  # s for which the clock hardly runs, as bases are on probation and speed up
ARRIVING = 0.5  # s that the last centimetres add


def seconds_left(clock: float, so_far: float = 0.0) -> float:
    """`clock` [s] is what the slowest object needs, or the rest of the timetable."""
    ends = max(SETTING_OFF - so_far, 0.0) + ARRIVING
    return SLOWER * clock + min(clock, ends) + SETTLE
