"""Whether each base does what it is told, from what it was told and did of late."""

from __future__ import annotations

import numpy as np

from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.filtering import Motion

MEMORIES = np.array([0.4, 2.5])[:, None, None]  # s; a sudden stop, and a creep that never starts
SHORTEST_LEVER = 0.15  # m; turns count as the travel of a point at least this far out
LEAST_TRAVEL = 0.05  # m; less proves nothing
SIGMAS = 6.0
STALLED_SHARE = 0.25  # of the commanded travel
ASTRAY_SHARE = 0.6  # of the commanded travel; no working base is off by so much
VEER = 1.5  # gain errors, as an angle
OFF_CENTRE = 0.02  # m by which a marker may be, so that a turn moves it
NOBODY = -1


def levers(scene: Scene) -> np.ndarray:
    """(objects,) [m/rad]: what a turn counts for, beside a distance."""
    return np.maximum(scene.reach, SHORTEST_LEVER)


class Following:
    def __init__(self, scene: Scene, gain_error: float, delay_error: float) -> None:
        count = len(scene.names)
        self.stalled = np.zeros(count, bool)  # told to move, and stands
        self.astray = np.zeros(count, bool)  # moves other than as told, or as another was told
        self.disobeyed = np.zeros(count, bool)  # has just gone astray while it was told to move
        self.obedient = np.zeros(count, bool)  # has been moving as told
        self._scale = np.ones((count, 3))
        self._scale[:, 2] = levers(scene)
        self._gain_error, self._delay_error = gain_error, delay_error
        self._short = np.zeros(count, bool)
        self._told, self._moved = np.zeros((2, len(MEMORIES), count, 3))  # fading sums
        self.fair = np.zeros(count)  # m by which a sound base may miss over the shorter memory

    def note(self, motion: Motion) -> None:
        fading = np.exp(-motion.gaps[:, None] / MEMORIES)
        self._told = fading * self._told + motion.told
        self._moved = fading * self._moved + motion.moved

    def judge(
        self,
        seen: np.ndarray,
        blameless: np.ndarray,
        velocities: np.ndarray,
        noise: np.ndarray,
        accuracy: np.ndarray,
    ) -> None:
        """`seen` objects have a new pose, from a time at which they were told to move.

        Those that are `blameless` may have missed commands.
        """
        told, moved, miss = self._lengths([self._told, self._moved, self._moved - self._told])
        unsure = SIGMAS * (noise * self._scale[:, 1:]).sum(axis=1)
        slack = LEAST_TRAVEL + unsure
        late = self._delay_error * self._lengths(velocities)
        short = ((told > slack + late) & (moved < STALLED_SHARE * told)).any(axis=0)
        # One pose with a wrong stamp looks the same, so it takes a second to confirm.
        self.stalled = short & seen & self._short & ~blameless
        self._short = np.where(seen, short, self._short)
        # Stopping short misses by no more than what was told, and is a stall.
        allowed = np.maximum(ASTRAY_SHARE * told + slack, 1.2 * told) + accuracy
        wrong = miss > allowed
        # Unequal gains bend the way by their error at most. A marker that is askew bends it more.
        along, aside = self._veer()
        aside -= unsure + accuracy
        wrong[1] |= aside > VEER * self._gain_error * along + late / 2
        self.disobeyed = (wrong & (told > LEAST_TRAVEL / 2)).any(axis=0) & ~(
            self.astray | blameless
        )
        # Once astray, an object is so until it has come to rest, and then starts afresh.
        self.astray = wrong.any(axis=0) | (self.astray & (moved[0] > slack / 2))
        self._told[1, self.astray] = self._moved[1, self.astray] = 0.0
        self.obedient = (told[1] > 2 * slack) & (miss[1] < ASTRAY_SHARE * told[1] / 2)
        self.obedient &= aside < self._gain_error * along / 2
        change = self._lengths(velocities - self._told[0] / MEMORIES[0])
        timing = self._delay_error / 2 * change
        self.fair = LEAST_TRAVEL / 10 + unsure / 2 + self._gain_error * told[0] + timing

    def exchanged(self, among: np.ndarray) -> np.ndarray:
        """The objects in pairs of which each does what the other was told. One is `among` some.

        Two bases that are told the same hide their crossed names, and this finds them as soon as
        their commands part. It is no proof: one that starts late and one that stops late fit too.
        """
        own = self._lengths(self._moved[0] - self._told[0])
        paired, off = np.zeros(len(own), bool), np.flatnonzero(own > self.fair)
        if len(off) > 1:
            misses = (self._moved[0, off, None] - self._told[0, off]) * self._scale[off, None]
            fits = np.linalg.norm(misses, axis=-1) < own[off, None] / 2
            paired[off] = (fits & fits.T & (among[off] | among[off, None])).any(axis=1)
        return paired

    def obeying(self, index: int, among: np.ndarray) -> int:
        """The object `among` some that has done what `index` was told, or `NOBODY`.

        One that merely fell short of its own commands has not: both may have missed some.
        """
        told, moved = self._told[1] * self._scale, self._moved[1] * self._scale
        share = (told * moved).sum(axis=1) / ((told**2).sum(axis=1) + 1e-12)
        unasked = np.linalg.norm(moved - share.clip(0, 1)[:, None] * told, axis=1)
        instead = np.linalg.norm(moved - told[index], axis=1)
        fits = among & (instead < np.minimum(unasked, instead[index]) / 2)
        fits &= unasked > instead[index] / 4
        return int(np.where(fits, instead, np.inf).argmin()) if fits.any() else NOBODY

    def forget(self, which: np.ndarray) -> None:
        self._told[:, which] = self._moved[:, which] = 0.0
        self._short[which] = False

    def _veer(self) -> tuple[np.ndarray, np.ndarray]:
        """How far [m] each base was told to go of late, and how far it went to one side of that."""
        (forward, left, turn), (ahead, across, _) = self._told[1].T, self._moved[1].T
        along = np.hypot(forward, left)
        aside = np.abs(forward * across - left * ahead) / np.maximum(along, LEAST_TRAVEL)
        return along, aside - OFF_CENTRE * np.abs(turn)

    def _lengths(self, motions: np.ndarray | list[np.ndarray]) -> np.ndarray:
        return np.linalg.norm(motions * self._scale, axis=-1)
