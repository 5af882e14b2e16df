"""Whether each base does what it is told, from what it was told and did of late."""

from __future__ import annotations

import numpy as np

from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.filtering import Motion
from ppd_ros.sensing.tracking import Tracker

MEMORIES = np.array([0.4, 2.5])[:, None, None]  # s; a sudden stop, and a creep that never starts
SHORTEST_LEVER = 0.15  # m; turns count as the travel of a point at least this far out
LEAST_TRAVEL = 0.05  # m; less proves nothing
SIGMAS = 6.0
STALLED_SHARE = 0.25  # of the commanded travel
ASTRAY_SHARE = 0.6  # of the commanded travel; no working base is off by so much


class Following:
    def __init__(self, scene: Scene, delay_error: float) -> None:
        count = len(scene.names)
        self.stalled = np.zeros(count, bool)  # told to move, and stands
        self.astray = np.zeros(count, bool)  # moves other than as told
        self.disobeyed = np.zeros(count, bool)  # has just gone astray while it was told to move
        self.obedient = np.zeros(count, bool)  # has been moving as told
        self._scale = np.ones((count, 3))
        self._scale[:, 2] = np.maximum(scene.reach, SHORTEST_LEVER)
        self._delay_error = delay_error
        self._short = np.zeros(count, bool)
        self._told, self._moved = np.zeros((2, len(MEMORIES), count, 3))

    def update(self, tracker: Tracker, motion: Motion, dt: float) -> None:
        fading = np.exp(-dt / MEMORIES)
        self._told = fading * self._told + motion.told * self._scale
        self._moved = fading * self._moved + motion.moved * self._scale
        told, moved, miss = np.linalg.norm(
            [self._told, self._moved, self._moved - self._told], axis=-1
        )
        noise = (tracker.noise * self._scale[:, 1:]).sum(axis=1)
        speed = np.linalg.norm(tracker.velocities * self._scale, axis=1)
        slack = LEAST_TRAVEL + SIGMAS * noise
        late = self._delay_error * speed
        short = ((told > slack + late) & (moved < STALLED_SHARE * told)).any(axis=0)
        # One pose with a wrong stamp looks the same, so it takes a second to confirm.
        seen = motion.told.any(axis=1)
        self.stalled = short & seen & self._short
        self._short = np.where(seen, short, self._short)
        # Stopping short misses by no more than what was told, and is a stall.
        allowed = np.maximum(ASTRAY_SHARE * told + slack, 1.2 * told) + tracker.accuracy
        wrong = miss > allowed
        self.disobeyed = (wrong & (told > LEAST_TRAVEL / 2)).any(axis=0) & ~self.astray
        # Once astray, an object is so until it has come to rest, and then starts afresh.
        self.astray = wrong.any(axis=0) | (self.astray & (moved[0] > slack / 2))
        self._told[1, self.astray] = self._moved[1, self.astray] = 0.0
        self.obedient = (told[1] > 2 * slack) & (miss[1] < ASTRAY_SHARE * told[1] / 2)

    def forget(self, which: np.ndarray) -> None:
        self._told[:, which] = self._moved[:, which] = 0.0
        self._short[which] = False
