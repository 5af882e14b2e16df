"""When the next control step is due, on the wall clock or on simulated time."""

from __future__ import annotations

import time

from ppd_ros.ros.session import Session, ros_time

LEAST_LISTENING = 0.25  # of a period; even a late step first hears the poses that have queued
CLOCK_TIMEOUT = 0.25  # s of wall time; simulators publish /clock at 10 Hz or more


class Pace:
    def __init__(self, session: Session, period: float) -> None:
        self._session, self._period = session, period
        self.simulated: bool = session.node.get_parameter("use_sim_time").value
        self.late_steps = 0  # during runs, those more than a period late
        self.worst_lateness = 0.0  # s
        self._due = self._last = self._now()
        self._ticked_at = -CLOCK_TIMEOUT  # s, monotonic: when the clock was last seen to move

    @property
    def stalled(self) -> bool:
        """Whether simulated time has stopped, or never came. Real bases would drive on."""
        return self.simulated and time.monotonic() - self._ticked_at > CLOCK_TIMEOUT

    def begin(self) -> None:
        """A run's steps count from now, however long it took to choose its destination."""
        self._due = max(self._due, self._now())

    def wait(self, running: bool) -> bool:
        """Runs callbacks for a period at most, and says whether a step is due."""
        if self.simulated:
            self._session.spin(self._period, lambda: not self._last <= self._now() < self._due)
        else:
            self._session.spin(max(self._due - self._now(), LEAST_LISTENING * self._period))
        self._session.hear_all()
        now = self._now()
        if now != self._last:
            self._ticked_at = time.monotonic()
        if now < self._last:
            self._due = now
        self._last, lateness = now, now - self._due
        if lateness < 0:
            return False
        if running:
            self.late_steps += lateness > self._period
            self.worst_lateness = max(self.worst_lateness, lateness)
        # Missed steps are dropped, since a burst of them would all see the same poses.
        self._due = (now if lateness > self._period else self._due) + self._period
        return True

    def _now(self) -> float:
        return ros_time(self._session.node) if self.simulated else time.monotonic()
