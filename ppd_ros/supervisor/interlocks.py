"""What forbids motion apart from the objects' own poses."""

from __future__ import annotations

import math

from ppd_ros.control.sensed import MAX_PEOPLE
from ppd_ros.sensing.people import People
from ppd_ros.supervisor.settings import SupervisorSettings


class Interlocks:
    def __init__(self, settings: SupervisorSettings) -> None:
        self.emergency = False
        self.held_at = -math.inf  # s; when the dead man was last known to be held
        self.unguarded = ""  # why no watchdog would stop the bases
        self.people = People(MAX_PEOPLE)
        self._settings = settings
        self._stepped_at = -math.inf

    def stall(self, now: float, driving: bool) -> str:
        """Call it at each step. After a stall, the watchdog's zeros may or may not have acted."""
        elapsed, self._stepped_at = now - self._stepped_at, now
        stalled = driving and elapsed > self._settings.watchdog_timeout + 1 / self._settings.rate
        return f"the node has stalled for {elapsed:.2f} s" if stalled else ""

    def dead_man(self, now: float) -> str:
        timeout = self._settings.dead_man_timeout
        return "the dead man is not held" if timeout and now - self.held_at > timeout else ""

    def fault(self, now: float) -> str:
        return self._blind_to_people(now) or self.unguarded

    def _blind_to_people(self, now: float) -> str:
        """An empty list says that nobody is there. Silence does not."""
        people = self.people
        if not people.heard:
            return "people: no list has come" if self._settings.require_people else ""
        if people.problem:
            return f"people: {people.problem}"
        silent = now - people.clock.latency - people.taken > self._settings.people_timeout
        return "people: the lists have stopped" if silent else ""
