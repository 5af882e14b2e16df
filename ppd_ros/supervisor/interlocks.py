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
        self.people = People(MAX_PEOPLE)
        self._settings = settings

    def dead_man(self, now: float) -> str:
        timeout = self._settings.dead_man_timeout
        return "the dead man is not held" if timeout and now - self.held_at > timeout else ""

    def blind_to_people(self, now: float) -> str:
        """An empty list says that nobody is there. Silence does not."""
        people = self.people
        if not people.heard:
            return "people: no list has come" if self._settings.require_people else ""
        if people.problem:
            return f"people: {people.problem}"
        silent = now - people.clock.latency - people.taken > self._settings.people_timeout
        return "people: the lists have stopped" if silent else ""
