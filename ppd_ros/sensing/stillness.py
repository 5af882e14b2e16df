"""Whether objects stand still, and where, averaged over the noise."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ppd_ros.scene.poses import difference, sizes, wrap

WINDOW = 0.7  # s; averages the noise down threefold without keeping anyone waiting
CREEP = np.array([0.003, 0.008])  # m and rad of change that still count as standing
TREND_SIGMAS = 3.0  # between the means of the window's halves
STRAY_SIGMAS = 7.0  # of any one pose from the mean


class Stillness:
    def __init__(self, period: float) -> None:
        self._period, self._added = period, -math.inf
        self._recent: deque[np.ndarray] = deque(maxlen=math.ceil(WINDOW / period))

    def add(self, poses: np.ndarray, relocated: np.ndarray, now: float) -> None:
        """`relocated` objects have already been seen to stay where they are now."""
        if relocated.any():
            for earlier in self._recent:
                earlier[relocated] = poses[relocated]
        # Updates between steps must not shorten the window.
        if now < self._added + 0.75 * self._period:
            self._recent.pop()
        else:
            self._added = now
        self._recent.append(poses.copy())

    def average(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean poses (objects, 3), and which objects are moving."""
        offsets = difference(np.array(self._recent), self._recent[-1])
        mean, middle = offsets.mean(axis=0), len(offsets) // 2
        trend = sizes(offsets[middle:].mean(axis=0) - offsets[: max(middle, 1)].mean(axis=0))
        stray = sizes(np.abs(offsets - mean).max(axis=0))
        moving = (trend > CREEP + TREND_SIGMAS * noise) | (stray > CREEP + STRAY_SIGMAS * noise)
        poses = self._recent[-1] + mean
        poses[:, 2] = wrap(poses[:, 2])
        return poses, moving.any(axis=1)
