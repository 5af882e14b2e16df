"""What a base's first centimetres show: that the poses are its own, its heading, and its delay.

Until then its commands may move another object, or this one in any direction, and the poses may
say so a second late. So a base on probation is lent only a little travel, and then stands until
its poses answer. Driving and turning have a trial each, in pairs (objects, 2). Driving shows
everything. A turn shows all but the heading, and so frees turning only.
"""

from __future__ import annotations

import numpy as np

from ppd_ros.scene.poses import sizes
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.feed import Feeds
from ppd_ros.sensing.filtering import Motion
from ppd_ros.sensing.following import levers
from ppd_ros.sensing.identification import ROUND_TRIPS, Identification, pairs
from ppd_ros.sensing.reckoning import Reckoning, stride

SLOW, CREEP = 0.1, 0.01  # m/s: on trial, and as good as at rest
LEAST_NOISE = 0.0018  # m; even exact poses meet an inexact model of the base
SHOWS, LENT = 5.0, 8.0  # standard deviations of the noise: enough to judge, and the travel lent
MOST_DOUBLINGS = 3  # of the travel lent, for a base that needs a longer push to get going
LEAST_GAIN, MOST_GAIN = 0.4, 2.0  # beyond these, a motion is no answer to the commands
ASKEW = np.radians(35)  # over three standard deviations of the angle at the moment of judging
COMPLETE = 0.9  # of the travel asked for; a new delay is fitted to the whole answer
REST = 0.3  # s over which the pose that a trial starts from is averaged


class Probation:
    def __init__(self, scene: Scene, period: float, gain_error: float, delay_error: float) -> None:
        count = len(scene.names)
        self.passed = np.zeros((count, 2), bool)
        self.delays = np.array([response.delay for response in scene.responses])  # s, to a stamp
        self.caps: np.ndarray = np.zeros((count, 2))  # m/s and rad/s
        self.failed = np.zeros(count, bool)  # in this update: no delay made its poses an answer
        self.askew = np.zeros((count, 2))  # rad by which it then moved off; NaN if it hardly did
        self._period, self._delay_error = period, delay_error
        self._identification = Identification(count, gain_error)
        self._unit = np.column_stack([np.ones(count), 1 / levers(scene)])
        self._failures = np.zeros(count, int)  # in a row
        self._suspects, self._turn = np.zeros(count, bool), 0
        self._asked = np.zeros((count, 2), complex)  # all that was commanded in this trial
        self._sensed = np.zeros((count, 2), complex)  # the pose, less its mean before the trial
        self._rested = np.zeros((count, 2))  # s, up to REST
        self._began = np.zeros((count, 2))  # s
        self._now, self._asked_at = -np.inf, np.full(count, -np.inf)  # s

    def begin(self, which: np.ndarray, suspects: np.ndarray) -> None:
        """Puts bases on probation again. `suspects` are tried one at a time."""
        self.passed[which] = False
        self._suspects = (self._suspects | suspects) & ~self.passed.any(axis=1)
        self.void(which)

    def void(self, which: np.ndarray) -> None:
        """These trials begin anew, and count for nothing."""
        if which.any():
            self._clear(np.flatnonzero(which))

    def sent(self, commands: np.ndarray) -> None:
        asked = pairs(commands) * self._period * self._may_move()
        self._asked += asked
        self._asked_at[asked.any(axis=1)] = self._now

    def note(self, motion: Motion, reckoning: Reckoning, latency: np.ndarray) -> None:
        if self.passed.all():
            return
        on_trial, gaps = self._asked != 0, motion.gaps[:, None]
        still = sizes(motion.told) <= CREEP * self._unit * gaps
        weight = gaps / (self._rested + 2 * gaps + 1e-9)  # of this pose, in the running mean
        kept = np.where(on_trial, 1.0, still * (1 - weight))
        self._sensed = kept * (self._sensed + pairs(motion.sensed))
        self._rested = still * np.minimum(self._rested + gaps, REST)
        if len(rows := np.flatnonzero(on_trial.any(axis=1) & (motion.gaps > 0))):
            delays = self._identification.candidates(rows, self.delays[rows], latency[rows])
            times = motion.times[rows] - delays
            steps = pairs(stride(*reckoning.at(np.array([times - motion.gaps[rows], times]), rows)))
            steps *= times[..., None] > self._began[rows]
            self._identification.add(rows, steps, self._sensed[rows], on_trial[rows])

    def judge(self, now: float, feeds: Feeds) -> None:
        """Passes the bases that have answered, and sets the `caps` of the others."""
        self._now, self.failed = now, np.zeros(len(self.failed), bool)
        if self.passed.all():
            return
        noise = np.maximum(feeds.noise, LEAST_NOISE * self._unit)
        lent = LENT * noise * 2.0 ** np.minimum(self._failures, MOST_DOUBLINGS)[:, None]
        left, on_trial = lent - np.abs(self._asked), self._asked != 0
        self._began[~on_trial] = now
        spent = left < lent / 10
        shows = on_trial & (np.abs(self._sensed) > SHOWS * noise)
        overdue = on_trial.any(axis=1) & (now > self._asked_at + ROUND_TRIPS[-1] + feeds.timeout)
        if len(rows := np.flatnonzero(shows.any(axis=1) | overdue)):
            self._weigh(rows, noise[rows], shows[rows], spent[rows].any(axis=1), overdue[rows])
        caps = np.minimum(SLOW * self._unit, left / self._period)
        self.caps = np.where(self.passed, np.inf, caps * (self._may_move() & ~(spent | shows)))
        if len(suspects := np.flatnonzero(self._suspects & ~self.passed.any(axis=1))):
            tried = np.abs(self._asked[suspects]).sum(axis=1) > 0
            if not tried.any():
                self._turn += 1
                tried[self._turn % len(suspects)] = True
            self.caps[suspects[~tried]] = 0.0

    def _may_move(self) -> np.ndarray:
        """A trial starts from rest, since at an even speed every delay fits."""
        return ~self.passed & ((self._asked != 0) | (self._rested >= REST / 2))

    def _weigh(
        self,
        rows: np.ndarray,
        noise: np.ndarray,
        shows: np.ndarray,
        spent: np.ndarray,
        overdue: np.ndarray,
    ) -> None:
        delays, factors, told = self._identification.best(rows, noise)
        change = np.abs(delays - self.delays[rows])
        moved = shows & (np.abs(told) > SHOWS / 2 * noise) & (np.abs(factors) > LEAST_GAIN)
        right = moved & (np.abs(factors) < MOST_GAIN) & (np.abs(np.angle(factors)) < ASKEW)
        complete = (change == 0)[:, None] | (np.abs(told) >= COMPLETE * np.abs(self._asked[rows]))
        belied = ~(right | self.passed[rows]) & (np.abs(self._sensed[rows] - told) > SHOWS * noise)
        answered = (right & complete).any(axis=1) & ~belied.any(axis=1)
        self.delays[rows[answered]], self._failures[rows[answered]] = delays[answered], 0
        # Under crossed names, another base's later start looks like a delay, but not twice.
        again = answered & (change > self._delay_error)
        self.passed[rows] |= np.logical_or.accumulate(right, axis=1) & (answered & ~again)[:, None]
        self._asked[self.passed] = 0.0

        self.failed[rows] = overdue & ~answered & (spent | moved.any(axis=1))
        self._failures += self.failed
        self.askew[rows] = np.where(moved, np.angle(factors), np.nan)
        self._clear(rows[overdue | again])

    def _clear(self, rows: np.ndarray) -> None:
        self._asked[rows] = self._sensed[rows] = self._rested[rows] = 0.0
        self._identification.clear(rows)
