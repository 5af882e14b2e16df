"""How long a run will take, from the controller's clock."""

from __future__ import annotations

from ppd_ros.supervisor.run import SETTLE

SLOWER = 1.2  # than the clock, which counts at top speed and with nothing in the way
TAIL = 1.5  # s in which the last centimetres are made


def seconds_left(clock: float) -> float:
    return SLOWER * clock + min(clock, TAIL) + SETTLE
