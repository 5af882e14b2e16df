"""People, and other things that move and are not ours, from lists of positions without names."""

from __future__ import annotations

import math

import numpy as np

from ppd_ros.sensing.clocks import SourceClock

FASTEST = 3.0  # m/s; nobody is matched to a position further away than a run would take them
MATCH_SLACK = 0.3  # m, for the detector's noise
SMOOTHING = 0.2  # s over which velocity is averaged
REMEMBERED = 0.5  # s for which someone who drops out of the list is taken to be there still


class People:
    def __init__(self, most: int) -> None:
        self._most = most
        self.clock = SourceClock()
        self.taken = -math.inf  # s; when the newest sound list was taken
        self.heard = False
        self.problem = ""  # with the newest message
        self._tracks = np.empty((0, 5))  # x, y, vx, vy, and when last seen

    def refuse(self, problem: str) -> None:
        self.heard, self.problem = True, problem

    def hear(self, points: np.ndarray, stamp: float, now: float) -> None:
        """`points` (people, 2) [m] are in the scene's frame."""
        if not np.isfinite(points).all():
            self.refuse("a position holds a NaN or an infinity")
            return
        if len(points) > self._most:
            self.refuse(f"there are {len(points)}, and at most {self._most} can be avoided")
            return
        self.heard, self.problem = True, ""
        taken = self.clock.taken(stamp, now)
        if taken is None:
            return
        self.taken = taken
        known = self._tracks[np.abs(taken - self._tracks[:, 4]) < REMEMBERED]
        found = np.zeros((len(points), 5))
        found[:, :2], found[:, 4] = points, taken
        ages = np.maximum(taken - known[:, 4], 1e-3)[:, None]
        misses = points[None] - (known[:, :2] + known[:, 2:4] * ages)[:, None]
        distances = np.linalg.norm(misses, axis=-1)
        distances[distances > MATCH_SLACK + FASTEST * ages] = np.inf
        unmatched = np.ones(len(known), bool)
        while np.isfinite(distances).any():
            old, new = np.unravel_index(distances.argmin(), distances.shape)
            found[new, 2:4] = known[old, 2:4] + misses[old, new] / max(ages[old, 0], SMOOTHING)
            distances[old], distances[:, new], unmatched[old] = np.inf, np.inf, False
        self._tracks = np.concatenate([found, known[unmatched]])[: self._most]

    def predict(self, when: float, radius: float) -> np.ndarray:
        """x, y, vx, vy and radius (people, 5). Each disc covers walking on and stopping dead."""
        people = self._tracks.copy()
        ages = np.clip(when - people[:, 4:], 0.0, self.clock.latency + REMEMBERED)
        half_way = people[:, 2:4] * ages / 2
        people[:, :2] += half_way
        people[:, 4] = radius + np.linalg.norm(half_way, axis=1)
        return people
