"""What one source's readings say about the source: its rate, its noise, and whether it lives.

This runs for every message, so it is plain floats and does no filtering.
"""

from __future__ import annotations

import cmath
import math
import statistics
from collections import deque
from collections.abc import Sequence

import numpy as np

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
STEADY = 0.005  # m/s² and rad/s²; a pose that changes its velocity by less may be a prediction
GAPS, GAPS_WITHIN = 3, 3.0  # so many gaps between messages within so long [s] are a habit
GAP_MARGIN = 1.5
TRAIL, TRAIL_SPACING = 24, 0.045  # poses, and s between them; more than a burst holds

Pose = tuple[float, float, float]


class Feed:
    def __init__(self, timeout: float, quiet_at_rest: bool) -> None:
        self.clock = SourceClock()
        self.driven = False  # set while the object is told to move, which could pass for noise
        self.pose: Pose = (math.nan, math.nan, math.nan)  # the newest that no filter could predict
        self.ran_on = (0.0, 0.0)  # m and rad that later poses have gone on, at its velocity
        self.accuracy = 0.0  # m
        self.changed = -math.inf  # s; when `pose` was taken
        self.confirmed = -math.inf  # s; when the newest believable pose was, repeat or not
        self.heard = -math.inf  # s; when any message last came
        self.problem = ""  # with that message
        self.unseen = 0.0  # s in all for which poses are missing, between those that have come
        self.noise = (0.0, 0.0)  # m and rad, standard deviations
        self.noisy = False  # seen to jitter at rest, so that it cannot truly repeat itself
        self.known = quiet_at_rest  # whether it is noisy or not
        self.interval = 0.0  # s between poses that differ
        self.timeout = self._steady_timeout = self._least_timeout = timeout
        self._quiet = quiet_at_rest
        self._last, self._last_taken = self.pose, -math.inf  # the newest pose that differed
        self._trail: deque[tuple[float, Pose]] = deque(maxlen=TRAIL)
        self._gaps: deque[tuple[float, float]] = deque(maxlen=GAPS)  # when each ended, how long
        self._step = (0.0, 0.0, 0.0)
        self._gap = math.inf
        self._reversals = 0.0
        self._count = 0
        self._samples: deque[tuple[float, float, float]] = deque(maxlen=REMEMBERED)

    def hear(self, reading: Reading, now: float) -> None:
        self._note_gap(now)
        self.heard, self.problem = now, reading.problem
        if reading.problem:
            return
        taken = self.clock.taken(reading.stamp, now)
        if taken is None:
            self.problem = "its stamp does not advance"
            return
        if self.interval and taken > self.confirmed + MISSED * self.interval and not self._quiet:
            self.unseen += taken - self.confirmed
        self.accuracy = reading.accuracy
        pose = reading[1:4]
        if pose == self._last:
            self._repeat(taken)
        elif self.changed == -math.inf:
            self._last, self._last_taken, self.confirmed = pose, taken, taken
            self._believe()
        else:
            self._change(pose, taken)

    def skipped(self, since: float) -> list[tuple[float, Pose]]:
        """Times and poses between `since` and the newest. Only a burst leaves any."""
        first, last = since + TRAIL_SPACING, self.changed - TRAIL_SPACING / 2
        return [entry for entry in self._trail if first < entry[0] < last]

    def _believe(self) -> None:
        self.pose, self.changed, self.ran_on = self._last, self._last_taken, (0.0, 0.0)
        if not self._trail or self.changed > self._trail[-1][0] + TRAIL_SPACING:
            self._trail.append((self.changed, self.pose))

    def _note_gap(self, now: float) -> None:
        """A link that hands its messages over in bursts is given the time that it usually takes."""
        gaps, self.timeout = self._gaps, self._steady_timeout
        if self.timeout < GAP_MARGIN * (now - self.heard) < LONGEST_TIMEOUT:
            gaps.append((now, now - self.heard))
        if len(gaps) == GAPS and now < gaps[0][0] + GAPS_WITHIN:
            self.timeout = max(self.timeout, GAP_MARGIN * max(gap for _, gap in gaps))

    def _repeat(self, taken: float) -> None:
        self._reversals, self.known = 0.0, True
        if self.noisy:
            self.problem = "its pose is frozen"
            return
        self._believe()
        if taken - self.changed > AT_REST_AFTER:
            self.noise = (0.0, 0.0)
        # A slow source that never changes has no samples to give its rate.
        if not self._count and taken - self.confirmed < LONGEST_TIMEOUT:
            self._allow_for(taken - self.confirmed)
        self.confirmed = taken

    def _change(self, pose: Pose, taken: float) -> None:
        gap = max(taken - self._last_taken, 1e-4)
        dx, dy = pose[0] - self._last[0], pose[1] - self._last[1]
        turn = math.remainder(pose[2] - self._last[2], math.tau)
        px, py, pturn = self._step
        # How far the pose is from the line through the two before, in units of one pose's noise.
        ratio = gap / self._gap
        scale = math.sqrt(1 + (1 + ratio) ** 2 + ratio**2)
        off = math.hypot(dx - ratio * px, dy - ratio * py) / scale
        off_turn = abs(turn - ratio * pturn) / scale
        self._last, self._last_taken, self._step, self._gap = pose, taken, (dx, dy, turn), gap
        if (
            self.noisy
            and off <= TOO_SMOOTH * self.noise[0]
            and off_turn <= TOO_SMOOTH * self.noise[1] + LEAST_JITTER
        ):
            self.problem = "its pose runs on without noise, as from a filter that has lost it"
            return
        self.confirmed = taken
        # A filter that has lost its object goes on along a line, or along an arc.
        least = STEADY * gap**2 / scale
        if (
            not self.noisy
            and off_turn < least
            and min(off, abs(complex(dx, dy) - ratio * _bent(px, py, pturn, turn)) / scale) < least
        ):
            self.ran_on = (self.ran_on[0] + math.hypot(dx, dy), self.ran_on[1] + abs(turn))
        else:
            self._believe()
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
        self._steady_timeout = max(self._least_timeout, min(MISSED * interval, LONGEST_TIMEOUT))


def _bent(dx: float, dy: float, turn: float, next_turn: float) -> complex:
    """A step, turned into the direction of the next along the same arc."""
    return complex(dx, dy) * cmath.exp(0.5j * (turn + next_turn))


class Feeds:
    """What all the feeds say at one moment, as arrays with a row for each object."""

    def __init__(self, feeds: Sequence[Feed]) -> None:
        table = np.array([_row(feed) for feed in feeds])
        self.changed, self.confirmed, self.latency, self.skew, self.timeout = table.T[:5]
        self.accuracy, self.flawed, self.known = table[:, 5], table[:, 6] > 0, table[:, 7] > 0
        self.noise, self.ran_on, self.poses = table[:, 8:10], table[:, 10:12], table[:, 12:15]
        self.interval, self.heard, self.unseen = table.T[15:]


def _row(feed: Feed) -> tuple[float, ...]:
    timing = (feed.changed, feed.confirmed, feed.clock.latency, feed.clock.skew, feed.timeout)
    quality = (feed.accuracy, bool(feed.problem), feed.known, *feed.noise)
    gaps = (feed.interval, feed.heard, feed.unseen)
    return (*timing, *quality, *feed.ran_on, *feed.pose, *gaps)
