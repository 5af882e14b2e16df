"""What a run does about bases that do not follow: wait, try again, give up, or end the run."""

from __future__ import annotations

import math

import numpy as np

from ppd_ros.sensing.following import NOBODY
from ppd_ros.sensing.probation import ASKEW
from ppd_ros.sensing.tracking import Tracker
from ppd_ros.supervisor.state import describe

REST = 1.0  # s between attempts to move a stalled base, so that its motors do not strain
STRIKES = 2  # one wrong move may be a push; a second is the base, and each one risks contact
STALLED = "it does not move as told (held, flat battery, or dead band above least_speed)"
ASTRAY = "it moves other than as told (pushed, or a wrong name, axis or marker heading)"
JUMPED = (
    "its pose has jumped, and stayed there: check its markers and its name, or, if a localiser "
    "has corrected it, set source.accuracy"
)


class Bases:
    def __init__(self, names: tuple[str, ...], tracker: Tracker, patience: float) -> None:
        count = len(names)
        self.held = np.zeros(count, bool)  # resting between attempts
        self.given_up = np.zeros(count, bool)
        self._names, self._tracker, self._patience = names, tracker, patience
        self._first_stall, self._last_stall = np.full(count, np.inf), np.full(count, -np.inf)
        self._blind: dict[int, str] = {}
        self._strikes, self._passed = np.zeros(count, int), np.zeros(count, bool)
        self._disproved: dict[int, str] = {}  # what to fix, for poses that proved to be wrong

    @property
    def stalled(self) -> np.ndarray:
        return np.isfinite(self._first_stall)

    def update(self, now: float, blind: dict[int, str]) -> np.ndarray:
        """Returns the objects that are given up now. Those that are `blind` stand, and why."""
        tracker, following = self._tracker, self._tracker.following
        passed, before = tracker.probation.passed[:, 1].copy(), self._passed
        self._first_stall[following.obedient | (passed & ~before)], self._passed = np.inf, passed
        self._strikes[following.obedient] = 0
        self._strikes += following.disobeyed
        self._disprove()
        stalled = following.stalled | tracker.answers.unmoved | tracker.probation.failed
        # Sight that comes back mends a base, even one that has no need to move.
        self._first_stall[list(self._blind.keys() - blind.keys())] = np.inf
        stalled[list(blind)], self._blind = True, blind
        self._last_stall[stalled] = now
        self._first_stall[stalled & ~self.stalled] = now
        self.held = now < self._last_stall + REST
        newly = stalled & (now > self._first_stall + self._patience) & ~self.given_up
        self.given_up |= newly
        return newly

    def disproved(self, among: np.ndarray) -> str:
        """Why the run cannot go on: the shield is only as good as the poses."""
        return describe(self._names, among, lambda index: self._disproved.get(index, ""))

    def trouble(self, index: int) -> str:
        if self._tracker.following.astray[index] and index not in self._disproved:
            return ASTRAY
        why = self._blind.get(index, STALLED)
        if self.given_up[index]:
            return f"given up, since {why}"
        return self._disproved.get(index, why * bool(self.stalled[index]))

    def _disprove(self) -> None:
        tracker, probation = self._tracker, self._tracker.probation
        found = dict.fromkeys(np.flatnonzero(self._strikes >= STRIKES).tolist(), ASTRAY)
        found |= dict.fromkeys(np.flatnonzero(tracker.unexplained).tolist(), JUMPED)
        for index in np.flatnonzero(probation.failed).tolist():
            other = tracker.following.obeying(index, tracker.identities.doubts[:, index])
            if other != NOBODY:
                found[index] = f"its commands move {self._names[other]} instead: check their names"
            elif advice := _askew(*probation.askew[index]):
                found[index] = advice
        self._disproved |= found


def _askew(heading: float, turn: float) -> str:
    """From the angles [rad] by which driving and turning were off; NaN if one did not show."""
    if abs(heading) >= ASKEW:
        return (
            f"it drives {abs(math.degrees(heading)):.0f}° off its commands: add {-heading:.2f} to "
            "the heading in its marker_offset, or check its name and axes"
        )
    return "it turns against its commands: check its name and its driver" * bool(abs(turn) >= ASKEW)
