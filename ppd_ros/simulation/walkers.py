"""People who cross the simulated room. They pass close to furniture, but never step into it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppd_ros.scene.poses import rotated
from ppd_ros.scene.scene import Scene

RADIUS = 0.25  # m
BERTH = 0.1  # m that a person leaves to the circle that an object can sweep
SEEN_FROM = 2.0  # m from the nearest object's circle
SWERVES = np.radians([0, 30, -30, 60, -60, 90, -90])  # from straight on, in the order preferred
PATIENCE = 8.0  # s beyond the direct walk after which a person turns back


@dataclass(frozen=True)
class Walker:
    origin: tuple[float, float]  # m; outside the room, since walls do not stop walkers
    goal: tuple[float, float]  # m
    speed: float  # m/s
    start: float  # s on the room's clock


class Crowd:
    def __init__(self, scene: Scene, walkers: Sequence[Walker]) -> None:
        self._walkers = walkers
        self._reach = scene.reach
        self.positions = np.full((len(walkers), 2), np.nan)  # NaN before and after the walk
        self._gone = np.zeros(len(walkers), bool)

    def advance(self, time: float, dt: float, poses: np.ndarray) -> None:
        for index, walker in enumerate(self._walkers):
            if time < walker.start or self._gone[index]:
                continue
            here = self.positions[index]
            if np.isnan(here[0]):
                here[:] = walker.origin
            direct = np.linalg.norm(np.subtract(walker.goal, walker.origin)) / walker.speed
            late = time - walker.start - direct
            way = np.subtract(walker.origin if late > PATIENCE else walker.goal, here)
            if np.linalg.norm(way) < RADIUS or late > direct + 2 * PATIENCE:
                here[:], self._gone[index] = np.nan, True
                continue
            headings = np.arctan2(way[1], way[0]) + SWERVES
            steps = here + rotated(np.array([walker.speed * dt, 0.0]), headings)
            allowed = self._gaps(steps, poses) >= min(BERTH, self._gaps(here[None], poses)[0])
            if allowed.any():
                here[:] = steps[allowed.argmax()]

    def seen(self, poses: np.ndarray) -> np.ndarray:
        """The positions (people, 2) that a detector reports."""
        return self.positions[self._gaps(self.positions, poses) < SEEN_FROM]

    def _gaps(self, points: np.ndarray, poses: np.ndarray) -> np.ndarray:
        distances = np.linalg.norm(points[:, None] - poses[:, :2], axis=-1)
        return np.fmin.reduce(distances - self._reach, axis=1) - RADIUS
