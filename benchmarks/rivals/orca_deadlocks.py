"""Ends ORCA's deadlocks, by perturbing the preferred velocities where objects are held up."""

from __future__ import annotations

import numpy as np

from benchmarks.rivals.errands import STEP
from ppd_ros.scene.poses import rotated
from ppd_ros.scene.scene import Scene

SLOW, CRAWL = 0.5, 0.05  # an object is held up below this share of its wish, less so many m/s
TURNING = 0.5  # m/rad; a differential drive that turns is getting on, as if it drove
PATIENCE, FADE = 1.5, 1.4  # s to build up and to fade; a quicker answer upsets passing traffic
STUCK = 0.95  # of the way to fully held up, which takes three times PATIENCE
WHIM_STEPS = 30  # for which the swerves and the ranks last: long enough to get round a neighbour
SWERVE, SWERVE_SPREAD = 0.42, 0.6  # rad, mean and deviation; most go left, so two can pass
LUCK = 1.5  # greatest random factor on a rank, which settles the right of way among equals
HOME, HOME_RANK = 0.25, 0.1  # m from its place within which an object's rank falls to this share
ELBOW = 0.33  # m of gap within which a neighbour may be in the way
ABEAM = 0.3  # added to the cosine of its bearing, since one alongside hinders too
COURTESY = 1.5  # top speeds at which an object backs away from a higher rank that it holds up
ASIDE = 2.2  # times as fast as that, it steps aside; backing alone would leave it in the way
SIDESTEP = 3.0  # top speeds at which one that is held up goes round; ORCA caps the sum


class Deadlocks:
    def __init__(self, scene: Scene) -> None:
        self._reach, self._top_speeds = scene.reach, scene.each("max_speed")
        self._turning = TURNING * (scene.each("drive") == "diff")
        self._held_up = np.zeros(len(scene.names))  # from 0 to 1
        self._rng, self._steps = np.random.default_rng(0), 0

    @property
    def stuck(self) -> np.ndarray:
        return self._held_up > STUCK

    def watch(self, velocities: np.ndarray, wanted: np.ndarray, preferred: np.ndarray) -> None:
        """Notes who is held up. One that slows down to make way is not."""
        wish = np.minimum(np.hypot(*wanted.T), np.hypot(*preferred.T))
        speeds = np.hypot(*velocities[:, :2].T) + self._turning * np.abs(velocities[:, 2])
        slow = speeds < SLOW * wish - CRAWL
        self._held_up += (slow - self._held_up) * STEP / np.where(slow, PATIENCE, FADE)

    def perturbed(
        self, points: np.ndarray, wanted: np.ndarray, gaps: np.ndarray, away: np.ndarray
    ) -> np.ndarray:
        """The `wanted` velocities, but those held up swerve and go round, and others make way.

        `gaps` are from `orca_bodies.surround`, and `away` [m] is how far each is from its place.
        """
        if self._steps % WHIM_STEPS == 0:
            self._swerves = self._rng.normal(SWERVE, SWERVE_SPREAD, len(points))
            self._ranks = self._reach * self._rng.uniform(1.0, LUCK, len(points))
        self._steps += 1
        ranks, directions = self._ranks * np.where(away > HOME, 1, HOME_RANK), gaps[..., :2]
        headings = wanted / (np.hypot(*wanted.T)[:, None] + 1e-9)

        # Row i, column j: how much j is in the way of i, and the direction in which i goes round.
        ahead = (np.einsum("ijk,ik->ij", directions, headings) + ABEAM).clip(0, 1)
        blocking = ahead * (1 - gaps[..., 2] / ELBOW).clip(0, 1) * self._held_up[:, None]
        to_right = np.einsum("ijk,ik->ij", points - points[:, None], wanted[:, ::-1] * [1, -1])
        around = np.sign(to_right)[..., None] * directions[..., ::-1] * [-1, 1]

        urge = COURTESY * blocking * (ranks[:, None] > ranks)
        making_way = np.einsum("ij,ijk->jk", urge, directions - ASIDE * around)
        passing = SIDESTEP * np.einsum("ij,ijk->ik", blocking, around)
        own = rotated(wanted, self._swerves * self._held_up) * (1 - urge.sum(0)).clip(0)[:, None]
        return own + (making_way + passing) * self._top_speeds[:, None]
