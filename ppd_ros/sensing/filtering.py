"""A Kalman filter for each pose, which lets in only what the object could have done.

Errors come in pairs (objects, 2): a distance [m] and a turn [rad].
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppd_ros.scene.poses import difference, sizes
from ppd_ros.sensing.reckoning import TRAVEL, carried

GATE = np.array([0.02, 0.06])  # beyond noise and commanded travel; more in one pose is a jump
GATE_SIGMAS = 6.0
PUSH = np.array([0.3, 1.0])  # per second; how fast a hand moves an object without a jump
CORRECTION = np.array([0.25, 0.35])  # the largest jump that may be a localiser's correction
CORRECTED_PER_ACCURACY = np.array([1.5, 2.0])  # what a source of stated accuracy may correct by
SETTLE = 0.3  # s that a jump must last to be believed, when little hangs on it
SETTLE_IN_RUN = 4.0  # s; a flipped tag or a swapped marker can last seconds
WANDER = 0.2  # of the noise, per pose; at rest, the filter then averages about ten poses
SURPRISE_SIGMAS = 4.0
FASTEST_SURPRISE = np.array([1.0, 2.0])  # per second
SURPRISE_MEMORY, DRIFT_MEMORY = 0.25, 10.0  # s
SHORTEST_GAP = 0.03  # s; over less, a difference of poses says nothing about speed


@dataclass(frozen=True)
class Readings:
    """The newest reading of every object."""

    times: np.ndarray  # (objects,) [s]
    poses: np.ndarray  # (objects, 3)
    entries: np.ndarray  # (objects, 7), the reckoning's at those times
    noise: np.ndarray  # (objects, 2)
    accuracy: np.ndarray  # (objects,) [m]


@dataclass(frozen=True)
class Motion:
    """What one update showed."""

    told: np.ndarray  # (objects, 3); what the commands should have done, in the scene's frame
    moved: np.ndarray  # (objects, 3); what happened, leaving out corrections and jumps
    relocated: np.ndarray  # (objects,) bool; now believed to be somewhere else altogether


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
        self._read = np.full(count, -np.inf)
        self._shortfall = np.zeros((count, 2))
        self._rival = np.full((count, 3), np.nan)  # the last reading that was not believed
        self._rival_entries = np.zeros((count, 7))
        self._rival_since = np.zeros(count)
        self._corrected = np.full(count, -np.inf)

    def update(self, readings: Readings, running: bool) -> Motion:
        new = readings.times > self._read
        gap = np.zeros(len(new))
        np.subtract(readings.times, self._read, out=gap, where=new)
        gap = np.minimum(gap, SETTLE_IN_RUN)[:, None]
        self._read = np.maximum(self._read, readings.times)

        expected = carried(self.poses, self.entries, readings.entries)
        innovation = difference(readings.poses, expected)
        miss = sizes(innovation)
        travel = np.abs(readings.entries[:, TRAVEL] - self.entries[:, TRAVEL])
        slack = GATE + GATE_SIGMAS * readings.noise + PUSH * gap
        smooth = new & (miss <= slack + travel + self._shortfall).all(axis=1)
        # A publisher that stalls may stamp an old pose as new. The next makes up the difference.
        self._shortfall[smooth] = np.minimum(miss, travel)[smooth]

        correctable = readings.accuracy[:, None] * CORRECTED_PER_ACCURACY
        variance = self.variance + (self._gain_error * travel) ** 2 + (WANDER * readings.noise) ** 2
        excess = np.maximum(miss - SURPRISE_SIGMAS * np.sqrt(variance + readings.noise**2), 0.0)
        variance += (2 * excess) ** 2 + 1e-12
        gain = variance / (variance + readings.noise**2)
        poses = expected + gain[:, [0, 0, 1]] * innovation
        unexplained = np.minimum(2 * excess, miss - correctable) / np.maximum(gap, SHORTEST_GAP)
        self.surprise *= np.exp(-gap / SURPRISE_MEMORY)
        self.surprise[smooth] = np.clip(unexplained, self.surprise, FASTEST_SURPRISE)[smooth]
        self.drift *= np.exp(-gap[:, 0] / DRIFT_MEMORY)

        told = np.where(smooth[:, None], expected - self.poses, 0.0)
        moved = np.where(smooth[:, None], poses - self.poses, 0.0)
        self._accept(smooth, readings, poses, (1 - gain) * variance)
        relocated = abrupt = new & ~smooth
        if abrupt.any():
            stated = (miss <= slack + travel + correctable).all(axis=1)
            relocated = self._weigh_jumps(abrupt, stated, readings, miss, slack, running)
        return Motion(told, moved, relocated)

    def _weigh_jumps(
        self,
        abrupt: np.ndarray,
        stated: np.ndarray,
        readings: Readings,
        miss: np.ndarray,
        slack: np.ndarray,
        running: bool,
    ) -> np.ndarray:
        """Believes a jump once later readings have borne it out for long enough."""
        rival = carried(self._rival, self._rival_entries, readings.entries)
        travel = np.abs(readings.entries[:, TRAVEL] - self._rival_entries[:, TRAVEL])
        agrees = (sizes(difference(readings.poses, rival)) <= slack + travel).all(axis=1)
        self._rival_since = np.where(abrupt & ~agrees, readings.times, self._rival_since)
        self._rival[abrupt] = readings.poses[abrupt]
        self._rival_entries[abrupt] = readings.entries[abrupt]
        self.jump[abrupt] = miss[abrupt]

        small = (miss <= CORRECTION).all(axis=1)
        # A string of corrections is an object running away, and must not pass for sound.
        rare = readings.times > self._corrected + SETTLE
        wait = np.where(small | (not running), SETTLE, SETTLE_IN_RUN)
        wait[small & rare & running] = 0.0
        borne_out = abrupt & agrees & (readings.times >= self._rival_since + wait)
        believed = borne_out | (abrupt & (stated | np.isinf(self.times)))
        corrected = borne_out & small & running
        self._corrected[corrected] = readings.times[corrected]
        self.drift[corrected] = np.maximum(self.drift, miss[:, 0])[corrected]
        self._accept(believed, readings, readings.poses, readings.noise**2)
        return believed & ~corrected & ~stated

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
