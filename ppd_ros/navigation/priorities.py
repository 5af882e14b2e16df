"""Prioritised planning: the deepest place is filled first, and whoever is in the way steps aside.

The schedule is sound after every step, since each body always has a path that ends where it may
stay for good.
"""

from __future__ import annotations

from collections import deque

from ppd_ros.navigation.schedule import Schedule
from ppd_ros.navigation.sipp import ANYWHERE

# The tolls for a second through a body that is waiting, is in its place, or is being made way for.
WAITING, PLACED, SERVED = 1.0, 30.0, 40.0
DEEPEST = 4  # bodies that make way for each other in a chain
TRIES = 4  # for one body, each with a higher toll than the last
ASIDE = 4.0  # times those tolls, for a body that only steps aside
GREED = 1.3


class Prioritiser:
    def __init__(self, schedule: Schedule, places: dict[int, int], until: float) -> None:
        """It gives up when the planner's clock shows `until` [s]."""
        self._schedule, self._places, self._until = schedule, places, until
        self._waiting: deque[int] = deque()

    def fill(self, order: list[int]) -> list[int]:
        """Brings the bodies to their places in `order`. Returns those that it could not."""
        schedule, waiting = self._schedule, self._waiting
        schedule.restart()
        schedule.take_only([nodes[0] for nodes in schedule.graph.places.values()])
        schedule.nuisances[:] = PLACED
        schedule.nuisances[order] = WAITING
        waiting.extend(order)
        for _ in range(4 * len(order) + 8):
            if not waiting or schedule.graph.work.seconds > self._until:
                break
            body = waiting.popleft()
            schedule.nuisances[body] = WAITING
            if self._bring(body, self._places[body], DEEPEST):
                schedule.nuisances[body] = PLACED
            else:
                waiting.append(body)
        return list(waiting)

    def _bring(self, body: int, place: int, depth: int) -> bool:
        schedule = self._schedule
        for attempt in range(TRIES):
            rudeness = 2.0**attempt * bool(depth) * (ASIDE if place == ANYWHERE else 1)
            path = schedule.find(body, place, rudeness, greed=GREED)
            if path is None or schedule.graph.work.seconds > self._until:
                return False
            others = schedule.in_the_way(body, path)
            if not others:
                schedule.enter(body, path)
                if place == ANYWHERE and schedule.nuisances[body] == PLACED:
                    schedule.nuisances[body] = WAITING
                    self._waiting.appendleft(body)
                return True
            nuisance = schedule.nuisances[body]
            schedule.nuisances[body] = max(nuisance, SERVED)
            schedule.claim(path, 1)
            cleared = all(self._bring(other, ANYWHERE, depth - 1) for other in others[::-1])
            schedule.claim(path, -1)
            schedule.nuisances[body] = nuisance
            if not cleared and attempt:
                return False
        return False
