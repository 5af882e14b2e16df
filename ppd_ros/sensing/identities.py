"""Which poses could still be another base's.

Two bases that are told the same both pass probation, even under crossed names. So each pair that
was on probation together stays in doubt until the poses tell them apart. When their commands
part far enough to do that, both wait for the answer.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.filtering import Motion
from ppd_ros.sensing.following import MEMORIES, levers

MEMORY = MEMORIES.min()  # s
TELLING = 1.5  # of what a sound base may miss by: commands that part so far are sure to show


class Identities:
    def __init__(self, scene: Scene) -> None:
        count = len(scene.names)
        self.waiting = np.zeros(count, bool)  # for poses to tell them from another
        self.doubts = np.zeros((count, count), bool)  # pose i may answer to the commands of j
        self._scale = np.column_stack([np.ones((count, 2)), levers(scene)])
        # Fading sums of motion: as reckoned by now, and as told and done by the newest pose.
        self._sent, self._told, self._moved = np.zeros((3, count, 3))

    def doubt(self, unproven: np.ndarray) -> None:
        """Names cross only among bases that have yet to show theirs."""
        self.doubts |= np.outer(unproven, unproven) & ~np.eye(len(unproven), dtype=bool)

    def partners(self, which: np.ndarray) -> np.ndarray:
        """The bases whose commands might be what moves any of `which`."""
        return self.doubts[which].sum(axis=0) > 0

    def note(self, motion: Motion) -> None:
        fading = np.exp(-motion.gaps[:, None] / MEMORY)
        self._told = fading * self._told + motion.told * self._scale
        self._moved = fading * self._moved + motion.moved * self._scale

    def judge(self, velocities: np.ndarray, dt: float, fair: np.ndarray, sound: np.ndarray) -> None:
        """`fair` [m] is how far each sound base may miss what it was told of late."""
        self._sent = np.exp(-dt / MEMORY) * self._sent + velocities * self._scale * dt
        self.waiting[:] = False
        rows = np.flatnonzero(sound & (self.doubts.any(axis=0) | self.doubts.any(axis=1)))
        if len(rows) < 2 or not (np.abs(self._sent[rows]) > fair.min() / 10).any():
            return
        pairs, fair = np.ix_(rows, rows), np.maximum.outer(fair[rows], fair[rows])
        misses = cdist(self._moved[rows], self._told[rows])
        self.doubts[pairs] &= (misses <= fair) | (misses <= misses.diagonal()[:, None])
        parted = self.doubts[pairs] & (cdist(self._sent[rows], self._sent[rows]) > TELLING * fair)
        self.waiting[rows] = parted.any(axis=0) | parted.any(axis=1)
