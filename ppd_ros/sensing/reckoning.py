"""Where the commands sent so far would have taken each base.

The record is kept as if commands acted at once. A base with delay d then stands at time t where
the record has it at t - d, and the record's newest entry is the state in which the next command
will find it. Only differences between entries mean anything: they carry a sensed pose forward.
"""

from __future__ import annotations

import math

import numpy as np

from ppd_ros.physics.drives import Drives
from ppd_ros.scene.poses import difference, rotated, sizes
from ppd_ros.scene.scene import Scene

# The columns of an entry. Each pair is a distance [m] and a turn [rad], or their rates.
POSE, TRAVEL, SPEED = slice(0, 3), slice(3, 5), slice(5, 7)
REMEMBERED = 3.0  # s; more than the longest latency, delay and timeout together
LONGEST_SUBSTEP = 0.06  # s
LONGEST_GAP = 2.0  # s between steps that are reckoned in full; more is a jump of the clock


def carried(poses: np.ndarray, then: np.ndarray, later: np.ndarray) -> np.ndarray:
    """`poses` after the motion that the record shows between two entries."""
    step = later[..., POSE] - then[:, POSE]
    step[..., :2] = rotated(step[..., :2], poses[:, 2] - then[:, 2])
    return poses + step


def stride(then: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The motion (..., 3) between two poses or entries, in the body frame half way."""
    step = difference(later[..., POSE], then[..., POSE])
    step[..., :2] = rotated(step[..., :2], -then[..., 2] - step[..., 2] / 2)
    return step


class Reckoning:
    def __init__(self, scene: Scene, period: float) -> None:
        count, length = len(scene.names), math.ceil(REMEMBERED / period)
        self.drives = Drives(scene.types, scene.responses)
        self.commands = np.zeros((count, 3))  # those in force
        self.velocities = np.zeros((count, 3))
        self._entries = np.zeros((length, count, SPEED.stop))
        self._times = np.empty(0)
        self._objects = np.arange(count)
        self.drives.advance(self.velocities, self.velocities, self.commands, period)  # compiles

    @property
    def newest(self) -> np.ndarray:
        return self._entries[-1]

    def advance(self, now: float) -> None:
        if not len(self._times):
            self._times = now + np.arange(1.0 - len(self._entries), 1.0)
        elapsed = min(now - self._times[-1], LONGEST_GAP)
        substeps = math.ceil(elapsed / LONGEST_SUBSTEP)
        for left in reversed(range(substeps)):
            dt, before = elapsed / substeps, self.newest.copy()
            poses, self.velocities = self.drives.advance(
                before[:, POSE], self.velocities, self.commands, dt
            )
            self._entries[:-1], self._times[:-1] = self._entries[1:], self._times[1:]
            self._times[-1] = now - left * dt
            self.newest[:, POSE], self.newest[:, SPEED] = poses, sizes(self.velocities)
            self.newest[:, TRAVEL] += sizes(poses - before[:, POSE])

    def halt(self, which: np.ndarray) -> None:
        """These bases are known to stand, whatever they were told."""
        self.velocities = np.where(which[:, None], 0.0, self.velocities)

    def at(self, times: np.ndarray, objects: np.ndarray | None = None) -> np.ndarray:
        """Each object's entry at its own time (..., objects), or the nearest that is remembered."""
        objects = self._objects if objects is None else objects
        place = np.interp(times, self._times, np.arange(len(self._times)))
        index = np.minimum(place.astype(int), len(self._times) - 2)
        before, after = self._entries[index, objects], self._entries[index + 1, objects]
        return before + (after - before) * (place - index)[..., None]
