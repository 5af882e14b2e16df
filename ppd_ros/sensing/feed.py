"""What one source's readings say about the source: its rate, its noise, and whether it lives.

This runs for every message, so it is plain floats and does no filtering.
"""

from __future__ import annotations

import math
import statistics
from collections import deque

from ppd_ros.sensing.clocks import SourceClock
from ppd_ros.sensing.source import Reading

MISSED = 2.5  # intervals without a pose after which a slow source counts as silent
LONGEST_TIMEOUT = 0.75  # s; however slow the source, nothing is driven blind for longer
REMEMBERED = 64  # readings whose median gives the noise and the rate; outliers do not move it
REVIEW_EVERY = 16  # readings
RAYLEIGH_MEDIAN, NORMAL_MEDIAN = 1.177, 0.6745  # of |error| in the plane and on a line, over σ
TOO_SMOOTH = 0.02  # of the noise; chance comes this near a straight line once in 100,000 poses
LEAST_JITTER = 1e-5  # m and rad; less is a simulator's rounding
# White noise turns round at two steps in three, and so scores 13. Smooth motion scores about 1.
REVERSAL_MEMORY, NOISY_SCORE = 0.95, 6.0
DECIDED_AFTER = 40  # changing poses; a noisy source has shown itself by then
AT_REST_AFTER = 1.0  # s of exact repeats that show a source to have no noise


class Feed:
    def __init__(self, timeout: float, quiet_at_rest: bool) -> None:
        self.clock = SourceClock()
        self.driven = False  # set while the object is told to move, which could pass for noise
        self.pose = (math.nan, math.nan, math.nan)
        self.accuracy = 0.0  # m
        self.changed = -math.inf  # s; when the newest pose that differed from the last was taken
        self.confirmed = -math.inf  # s; when the newest believable pose was, repeat or not
        self.heard = -math.inf  # s; when any message last came
        self.problem = ""  # with that message
        self.noise = (0.0, 0.0)  # m and rad, standard deviations
        self.noisy = False  # seen to jitter at rest, so that it cannot truly repeat itself
        self.known = quiet_at_rest  # whether it is noisy or not
        self.interval = 0.0  # s between poses that differ
        self.timeout = self._least_timeout = timeout
        self._quiet = quiet_at_rest
        self._step = (0.0, 0.0, 0.0)
        self._gap = math.inf
        self._reversals = 0.0
        self._count = 0
        self._samples: deque[tuple[float, float, float]] = deque(maxlen=REMEMBERED)

    def hear(self, reading: Reading, now: float) -> None:
        self.heard, self.problem = now, reading.problem
        if reading.problem:
            return
        taken = self.clock.taken(reading.stamp, now)
        if taken is None:
            self.problem = "its stamp does not advance"
            return
        self.accuracy = reading.accuracy
        pose = reading[1:4]
        if pose == self.pose:
            self._repeat(taken)
        elif self.changed == -math.inf:
            self.pose, self.changed, self.confirmed = pose, taken, taken
        else:
            self._change(pose, taken)

    def _repeat(self, taken: float) -> None:
        self._reversals, self.known = 0.0, True
        if self.noisy:
            self.problem = "its pose is frozen"
            return
        if taken - self.changed > AT_REST_AFTER:
            self.noise = (0.0, 0.0)
        # A slow source that never changes has no samples to give its rate.
        if not self._count and taken - self.confirmed < LONGEST_TIMEOUT:
            self._allow_for(taken - self.confirmed)
        self.confirmed = taken

    def _change(self, pose: tuple[float, float, float], taken: float) -> None:
        gap = max(taken - self.changed, 1e-4)
        dx, dy = pose[0] - self.pose[0], pose[1] - self.pose[1]
        turn = math.remainder(pose[2] - self.pose[2], math.tau)
        px, py, pturn = self._step
        # How far the pose is from the line through the two before, in units of one pose's noise.
        ratio = gap / self._gap
        scale = math.sqrt(1 + (1 + ratio) ** 2 + ratio**2)
        off = math.hypot(dx - ratio * px, dy - ratio * py) / scale
        off_turn = abs(turn - ratio * pturn) / scale
        self.pose, self.changed, self._step, self._gap = pose, taken, (dx, dy, turn), gap
        if (
            self.noisy
            and off <= TOO_SMOOTH * self.noise[0]
            and off_turn <= TOO_SMOOTH * self.noise[1] + LEAST_JITTER
        ):
            self.problem = "its pose runs on without noise, as from a filter that has lost it"
            return
        self.confirmed = taken
        if not (self.noisy or self.driven or self._quiet):
            reversed_ = dx * px + dy * py + turn * pturn < -(LEAST_JITTER**2)
            self._reversals = REVERSAL_MEMORY * self._reversals + reversed_
            self.noisy = self._reversals > NOISY_SCORE
        self.known |= self.noisy or self._count >= DECIDED_AFTER
        if gap < LONGEST_TIMEOUT:
            self._samples.append((off, off_turn, gap))
            self._count += 1
            if 2 < self._count < REVIEW_EVERY or self._count % REVIEW_EVERY == 0:
                self._review()

    def _review(self) -> None:
        off, off_turn, self.interval = map(statistics.median, zip(*self._samples, strict=True))
        self.noise = (off / RAYLEIGH_MEDIAN, off_turn / NORMAL_MEDIAN)
        self._allow_for(self.interval)

    def _allow_for(self, interval: float) -> None:
        self.timeout = max(self._least_timeout, min(MISSED * interval, LONGEST_TIMEOUT))
