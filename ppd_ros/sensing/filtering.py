"""A Kalman filter for each pose, which lets in only what the object could have done.

Errors come in pairs (objects, 2): a distance [m] and a turn [rad].
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppd_ros.scene.poses import difference, sizes
from ppd_ros.sensing.reckoning import TRAVEL, carried, stride

GATE = np.array([0.02, 0.06])  # beyond noise and commanded travel; more in one pose is a jump
GATE_SIGMAS = 6.0
PUSH = np.array([0.3, 1.0])  # per second; how fast a hand moves an object without a jump
# For each metre of its stated accuracy, what a localiser corrects by as a rule, and now and then.
USUAL_CORRECTION, RARE_CORRECTION = np.array([1.5, 2.0]), np.array([2.5, 3.5])
SETTLE = 0.3  # s after which a jump has lasted, when little hangs on it
SETTLE_IN_RUN = 4.0  # s; a tag can flip for seconds, and come back
WANDER = 0.2  # of the noise, per pose; at rest, the filter then averages about ten poses
SURPRISE_SIGMAS = 4.0
FASTEST_SURPRISE = np.array([1.0, 2.0])  # per second
SURPRISE_MEMORY, SHORTFALL_MEMORY, DRIFT_MEMORY = 0.25, 1.0, 10.0  # s
SHORTEST_GAP = 0.03  # s; over less, a difference of poses says nothing about speed


@dataclass(frozen=True)
class Readings:
    """One reading of every object. Those that are no newer than the last are passed over."""

    times: np.ndarray  # (objects,) [s]
    poses: np.ndarray  # (objects, 3)
    entries: np.ndarray  # (objects, 7), the reckoning's at those times
    noise: np.ndarray  # (objects, 2)
    accuracy: np.ndarray  # (objects,) [m]
    timeouts: np.ndarray  # (objects,) [s]; the longest gap between poses that is usual
    returning: np.ndarray  # (objects,) bool; after a time unseen, in which it may have been moved


@dataclass(frozen=True)
class Motion:
    """What one reading showed, in the body frame. Corrections and jumps are no motion."""

    times: np.ndarray  # (objects,) [s]; when it was taken
    gaps: np.ndarray  # (objects,) [s] since the reading before; 0 where there is no new one
    told: np.ndarray  # (objects, 3); what the commands should have done
    moved: np.ndarray  # (objects, 3); what happened
    sensed: np.ndarray  # (objects, 3); the same unfiltered, and so owing nothing to the commands
    relocated: np.ndarray  # (objects,) bool; now believed to be somewhere else altogether
    unexplained: np.ndarray  # (objects,) bool; relocated although it was in sight all along


class PoseFilter:
    def __init__(self, count: int, gain_error: float) -> None:
        self.poses = np.full((count, 3), np.nan)  # when the last accepted reading was taken
        self.accepted = np.full((count, 3), np.nan)  # that reading
        self.entries = np.zeros((count, 7))  # the reckoning's, then
        self.times = np.full(count, -np.inf)
        self.variance = np.zeros((count, 2))
        self.surprise = np.zeros((count, 2))  # speeds that the commands do not explain
        self.drift = np.zeros(count)  # m; the size of recent corrections
        self.jump = np.zeros((count, 2))  # to readings that are not believed yet
        self._gain_error = gain_error
        self.read = np.full(count, -np.inf)  # s; of the last reading, accepted or not
        self._shortfall = np.zeros((count, 2))
        self._rival = np.full((count, 3), np.nan)  # the last reading that was not believed
        self._rival_entries = np.zeros((count, 7))
        self._rival_since = np.zeros(count)
        self._rival_returned = np.zeros(count, bool)
        self._corrected = np.full(count, -np.inf)

    def allow(self, travel: np.ndarray) -> None:
        """The bases may have gone so much (objects, 2) further than they were told to."""
        self._shortfall = np.maximum(self._shortfall, travel)

    def update(self, readings: Readings, running: bool) -> Motion:
        new = readings.times > self.read
        gap = np.zeros(len(new))
        np.subtract(readings.times, self.read, out=gap, where=new)
        gap = np.minimum(gap, SETTLE_IN_RUN)[:, None]
        self.read = np.maximum(self.read, readings.times)

        expected = carried(self.poses, self.entries, readings.entries)
        innovation = difference(readings.poses, expected)
        miss = sizes(innovation)
        travel = np.abs(readings.entries[:, TRAVEL] - self.entries[:, TRAVEL])
        pushed = PUSH * np.minimum(gap, readings.timeouts[:, None])
        slack = GATE + GATE_SIGMAS * readings.noise + pushed
        # The gate widens with the travel since the last accepted pose. A jump must not slip in so.
        agrees = self._agrees_with_rival(readings, miss, slack)
        smooth = new & ~agrees & (miss <= slack + travel + self._shortfall).all(axis=1)
        # A publisher that stalls may stamp old poses as new. A later one makes up the difference.
        self._shortfall *= np.exp(-np.minimum(gap, readings.timeouts[:, None]) / SHORTFALL_MEMORY)
        self._shortfall[smooth] = np.maximum(self._shortfall, np.minimum(miss, travel))[smooth]

        correctable = readings.accuracy[:, None] * USUAL_CORRECTION
        variance = self.variance + (self._gain_error * travel) ** 2 + (WANDER * readings.noise) ** 2
        excess = np.maximum(miss - SURPRISE_SIGMAS * np.sqrt(variance + readings.noise**2), 0.0)
        variance += (2 * excess) ** 2 + 1e-12
        gain = variance / (variance + readings.noise**2)
        poses = expected + gain[:, [0, 0, 1]] * innovation
        unexplained = np.minimum(2 * excess, miss - correctable) / np.maximum(gap, SHORTEST_GAP)
        self.surprise *= np.exp(-gap / SURPRISE_MEMORY)
        self.surprise[smooth] = np.clip(unexplained, self.surprise, FASTEST_SURPRISE)[smooth]
        self.drift *= np.exp(-gap[:, 0] / DRIFT_MEMORY)

        strides = stride(
            np.array([self.poses, self.poses, self.accepted]),
            np.array([expected, poses, readings.poses]),
        )
        told, moved, sensed = np.where(smooth[:, None], strides, 0.0)
        self._accept(smooth, readings, poses, (1 - gain) * variance)
        relocated = abrupt = new & ~smooth
        if abrupt.any():
            usual = ~agrees & (miss <= slack + travel + correctable).all(axis=1)
            relocated = self._weigh_jumps(abrupt, agrees, usual, readings, miss, running)
        unexplained = relocated & ~self._rival_returned
        return Motion(readings.times, gap[:, 0], told, moved, sensed, relocated, unexplained)

    def _agrees_with_rival(
        self, readings: Readings, miss: np.ndarray, slack: np.ndarray
    ) -> np.ndarray:
        """Which readings bear out a jump sooner than the pose from before it."""
        if not self.jump.any():
            return np.zeros(len(miss), bool)
        rival = carried(self._rival, self._rival_entries, readings.entries)
        travel = np.abs(readings.entries[:, TRAVEL] - self._rival_entries[:, TRAVEL])
        off = sizes(difference(readings.poses, rival))
        nearer = (off / slack).sum(axis=1) < (miss / slack).sum(axis=1)
        return nearer & (off <= slack + travel).all(axis=1)

    def _weigh_jumps(
        self,
        abrupt: np.ndarray,
        agrees: np.ndarray,
        usual: np.ndarray,
        readings: Readings,
        miss: np.ndarray,
        running: bool,
    ) -> np.ndarray:
        """Takes a localiser's correction at once, and any other jump once it has lasted."""
        first = np.isinf(self.times)
        fresh = abrupt & ~self.jump.any(axis=1)
        self._rival_returned[fresh] = (readings.returning | first)[fresh]
        self._rival_since = np.where(abrupt & ~agrees, readings.times, self._rival_since)
        self._rival[abrupt] = readings.poses[abrupt]
        self._rival_entries[abrupt] = readings.entries[abrupt]
        self.jump[abrupt] = miss[abrupt]

        small = (miss <= readings.accuracy[:, None] * RARE_CORRECTION).all(axis=1)
        # A string of corrections is an object running away, and must not pass for sound.
        rare = readings.times > self._corrected + SETTLE
        wait = np.where(small | (not running), SETTLE, SETTLE_IN_RUN)
        wait[small & rare & running] = 0.0
        borne_out = abrupt & agrees & (readings.times >= self._rival_since + wait)
        believed = borne_out | (abrupt & (usual | first))
        corrected = borne_out & small & running
        self._corrected[corrected] = readings.times[corrected]
        self.drift[corrected] = np.maximum(self.drift, miss[:, 0])[corrected]
        self._accept(believed, readings, readings.poses, readings.noise**2)
        return believed & ~corrected & ~usual

    def _accept(
        self, which: np.ndarray, readings: Readings, poses: np.ndarray, variance: np.ndarray
    ) -> None:
        rows = which[:, None]
        np.copyto(self.poses, poses, where=rows)
        np.copyto(self.variance, variance, where=rows)
        np.copyto(self.accepted, readings.poses, where=rows)
        np.copyto(self.entries, readings.entries, where=rows)
        np.copyto(self.times, readings.times, where=which)
        self.jump[which], self._rival[which] = 0.0, np.nan
