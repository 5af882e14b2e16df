"""What a run does about bases that do not follow: wait, try again, and in the end give up."""

from __future__ import annotations

import numpy as np

from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.filtering import Motion
from ppd_ros.sensing.following import Following
from ppd_ros.sensing.tracking import Tracker
from ppd_ros.supervisor.settings import SupervisorSettings

REST = 1.0  # s between attempts to move a stalled base, so that its motors do not strain
STRIKES = 2  # one wrong move may be a push; a second is the base, and each one risks contact
PROBATION = np.array([0.1, 0.2])  # m/s and rad/s, until a suspect base has moved as told
STALLED = "it does not move as told (held, flat battery, or dead band above least_speed)"
ASTRAY = "it moves other than as told (pushed, or a wrong name, axis or marker heading)"


class Bases:
    def __init__(self, scene: Scene, settings: SupervisorSettings, now: float) -> None:
        count = len(scene.names)
        self.held = np.zeros(count, bool)  # resting between attempts
        self.given_up = np.zeros(count, bool)
        self._following = Following(scene, settings.delay_error)
        self._patience = settings.patience
        self._first_stall, self._last_stall = np.full(count, np.inf), np.full(count, -np.inf)
        self._strikes = np.zeros(count, int)
        self._suspect = np.zeros(count, bool)
        self._now = now

    @property
    def astray(self) -> np.ndarray:
        return self._following.astray

    @property
    def stalled(self) -> np.ndarray:
        return np.isfinite(self._first_stall)

    def update(self, tracker: Tracker, motion: Motion, now: float) -> np.ndarray:
        """Returns the objects that are given up now."""
        following = self._following
        following.update(tracker, motion, now - self._now)
        self._now = now
        self._first_stall[following.obedient], self._strikes[following.obedient] = np.inf, 0
        self._strikes += following.disobeyed
        self._suspect = (self._suspect & ~following.obedient) | following.disobeyed
        self._suspect |= motion.relocated  # its new heading may be a flip that has lasted
        stalled = following.stalled | tracker.unmoved
        self._last_stall[stalled] = now
        self._first_stall[stalled & ~self.stalled] = now
        tracker.velocities[stalled] = 0.0
        following.forget(stalled | ~tracker.sound)
        self.held = now < self._last_stall + REST
        hopeless = (stalled & (now > self._first_stall + self._patience)) | (
            self._strikes >= STRIKES
        )
        newly = hopeless & ~self.given_up
        self.given_up |= newly
        return newly

    @property
    def caps(self) -> np.ndarray:
        """(objects, 2) [m/s, rad/s]: suspect bases go slowly."""
        return np.where(self._suspect[:, None], PROBATION, np.inf)

    def trouble(self, index: int) -> str:
        if self.astray[index] or self._strikes[index] >= STRIKES:
            why = ASTRAY
        elif self.stalled[index] or self.given_up[index]:
            why = STALLED
        else:
            return ""
        return f"given up, since {why}" if self.given_up[index] else why
