"""Where objects will be when the next command reaches them, how surely, and which are lost."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ppd_ros.scene.poses import wrap
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.feed import Feed
from ppd_ros.sensing.filtering import CORRECTION, Motion, PoseFilter, Readings
from ppd_ros.sensing.reckoning import SPEED, TRAVEL, Reckoning, carried
from ppd_ros.sensing.stillness import Stillness

SIGMAS = 3.0  # of the filter's error, in the uncertainty
LEAST_UNCERTAINTY = 0.001  # m; even exact poses are carried forward by an inexact model
WARM_UP = 0.5  # s of readings before a source's noise is known well enough
NOTICEABLE = np.array([0.015, 0.05])  # m and rad of commanded travel that must show in the pose
RESTING = 1e-3  # m/s and rad/s
LATENESS_MEMORY, LONGEST_LATENESS = 10.0, 0.4  # s
RETRY_AFTER = 5.0  # s until an unchanging pose from a source without noise is tried again


class Tracker:
    """Give each feed its readings. Then, once a period, `update`, and say what was `sent`."""

    def __init__(
        self,
        scene: Scene,
        quiet_at_rest: Sequence[bool],
        *,
        period: float,
        timeout: float,
        gain_error: float,
        delay_error: float,
    ) -> None:
        count = len(scene.names)
        self.feeds = [Feed(timeout, quiet) for quiet in quiet_at_rest]
        self.reckoning = Reckoning(scene, period)
        self.poses = np.full((count, 3), np.nan)  # predicted; NaN until seen
        self.uncertainty = np.zeros(count)  # m, of any point of the footprint
        self.noise = np.zeros((count, 2))  # m and rad
        self.accuracy = np.zeros(count)  # m of error that averaging does not remove
        self.doubt = np.zeros(count)  # m of commanded travel that no pose has shown
        self.sound = np.zeros(count, bool)
        self.unmoved = np.zeros(count, bool)  # found, in this update, to have ignored its commands
        self._filter = PoseFilter(count, gain_error)
        self._stillness = Stillness(period)
        self._clearance = scene.clearance
        self._quiet = np.array(quiet_at_rest)
        self._delays = np.array([response.delay for response in scene.responses])
        self._gain_error, self._delay_error = gain_error, delay_error
        # A turn moves the footprint's corners, and leaves a circle about the origin where it is.
        corners = [np.concatenate([p.vertices for p in t.footprint.parts]) for t in scene.types]
        self._levers = np.array([[1.0, np.linalg.norm(c, axis=1).max()] for c in corners])
        self._first_seen = np.full(count, np.inf)
        self._changed = np.full(count, -np.inf)
        self._answered = np.zeros((count, 2))  # the reckoning's travel when the pose last changed
        self._unanswered_since = np.full(count, np.inf)
        self._silent, self._jumped = np.ones(count, bool), np.zeros(count, bool)
        self._period, self._now, self._lateness = period, -np.inf, 0.0

    @property
    def velocities(self) -> np.ndarray:
        return self.reckoning.velocities

    def sent(self, commands: np.ndarray) -> None:
        self.reckoning.commands = commands
        for feed, driven in zip(
            self.feeds, np.count_nonzero(commands, axis=1).tolist(), strict=True
        ):
            feed.driven = driven > 0

    def update(self, now: float, running: bool) -> Motion:
        self._note_lateness(now)
        self.reckoning.advance(now)
        table = np.array([_row(feed) for feed in self.feeds])
        changed, confirmed, latency, timeout, stated, flawed = (table[:, k] for k in range(6))
        self.noise = table[:, 6:8]
        present = now - latency  # when a pose that came this instant would have been taken

        self._silent = present - confirmed > timeout
        unanswered = self._find_unanswered(changed, present, timeout)
        resting = (self.reckoning.at(present - self._delays)[:, SPEED] < RESTING).all(axis=1)
        quiet = self._quiet & (flawed == 0) & np.isfinite(confirmed)
        self._silent &= ~quiet | unanswered
        # A repeat shows where an object is only if the object has no reason to be elsewhere.
        confirmed = np.where(quiet, present, confirmed)
        times = np.where(resting & ~unanswered, confirmed, changed)
        times[confirmed < changed] = -np.inf  # the newest pose is not believable
        entries = self.reckoning.at(times - self._delays)
        readings = Readings(times, table[:, 8:], entries, self.noise, stated)
        motion = self._filter.update(readings, running)

        self._stillness.add(self._filter.accepted, motion.relocated, now)
        self._first_seen[np.isinf(self._first_seen) & np.isfinite(changed)] = now
        # A run rides out a flip of a frame or two. None should start on a pose that is in doubt.
        leapt = (self._filter.jump > CORRECTION).any(axis=1) & (not running)
        overdue = present - self._filter.times > timeout
        self._jumped = leapt | (overdue & self._filter.jump.any(axis=1))
        warm = (now >= self._first_seen + WARM_UP) & [feed.known for feed in self.feeds]
        self.sound = warm & ~(self._silent | unanswered | self._jumped)
        self.accuracy = np.maximum(stated, self._filter.drift)
        self._predict(now, unanswered, stated)
        return motion

    def average(self) -> tuple[np.ndarray, np.ndarray]:
        """The poses averaged over the last moments, and which objects moved in them."""
        return self._stillness.average(self.noise)

    def problem(self, index: int) -> str:
        """Why an object is not `sound`."""
        feed = self.feeds[index]
        if feed.heard == -np.inf:
            return "no pose has come"
        if self._silent[index]:
            if self._now - feed.heard > feed.timeout:
                return "its poses have stopped"
            return feed.problem or "its poses come late, by their stamps"
        if np.isfinite(self._unanswered_since[index]):
            return (
                "its pose does not change although it was told to move "
                "(frozen source, held base, or dead band above least_speed)"
            )
        if self._jumped[index]:
            return "its pose has jumped"
        return "its first poses are being checked"

    def _note_lateness(self, now: float) -> None:
        """A computer that has just stalled will stall again, while bases drive on."""
        elapsed, self._now = now - self._now, now
        self._lateness *= np.exp(-elapsed / LATENESS_MEMORY)
        if self.reckoning.commands.any():
            late = min(elapsed - 1.5 * self._period, LONGEST_LATENESS)
            self._lateness = max(self._lateness, late)

    def _find_unanswered(
        self, changed: np.ndarray, present: np.ndarray, timeout: np.ndarray
    ) -> np.ndarray:
        """Which objects were told to move long enough ago for it to show, and show nothing.

        Without noise, a frozen source and a stuck base look the same. So after a wait, a source
        that still publishes is believed again, with all the missing travel as doubt.
        """
        news = changed > self._changed
        self._changed = changed
        self._answered[news] = self.reckoning.at(changed - self._delays)[news, TRAVEL]
        self.doubt[news] = 0.0
        due = self.reckoning.at(present - self._delays - self._delay_error - timeout / 3)
        missing = due[:, TRAVEL] - self._answered
        unanswered = (missing > NOTICEABLE).any(axis=1) & (present - changed > timeout)
        since = np.where(unanswered, np.minimum(self._unanswered_since, present), np.inf)
        self.unmoved = (present > since + RETRY_AFTER) & ~self._silent
        if self.unmoved.any():
            self.doubt[self.unmoved] += self._reach(missing)[self.unmoved]
            self._answered[self.unmoved] = due[self.unmoved, TRAVEL]
            since[self.unmoved] = np.inf
        self._unanswered_since = since
        return unanswered & ~self.unmoved

    def _predict(self, now: float, unanswered: np.ndarray, stated: np.ndarray) -> None:
        seen, newest = self._filter, self.reckoning.newest
        self.poses = carried(seen.poses, seen.entries, newest)
        self.poses[:, 2] = wrap(self.poses[:, 2])
        travel = newest[:, TRAVEL] - seen.entries[:, TRAVEL]
        ahead = np.minimum(now + self._delays - seen.times, 1.0)[:, None]
        # The shield allows for a late base at its present speed; a braking one was faster.
        slowed = np.maximum(seen.entries[:, SPEED] - newest[:, SPEED], 0.0)
        errors = (
            SIGMAS * np.sqrt(seen.variance)
            + np.where(unanswered, 1.0, self._gain_error)[:, None] * travel
            + self._delay_error * slowed
            + self._lateness * newest[:, SPEED]
            + seen.surprise * ahead
            + np.where((seen.jump <= CORRECTION).all(axis=1, keepdims=True), seen.jump, 0.0)
        )
        # Two sources' stated errors are independent, and so add in quadrature. Against a wall,
        # the clearance makes up the rest.
        share = np.maximum(stated / np.sqrt(2), stated - self._clearance)
        offset = np.maximum(share, np.where(seen.drift > stated, seen.drift, 0.0))
        self.uncertainty = LEAST_UNCERTAINTY + self._reach(errors) + offset + self.doubt

    def _reach(self, errors: np.ndarray) -> np.ndarray:
        """How far [m] a distance and a turn (objects, 2) can move a point of the footprint."""
        return (errors * self._levers).sum(axis=1)


def _row(feed: Feed) -> tuple[float, ...]:
    timing = (feed.changed, feed.confirmed, feed.clock.latency, feed.timeout)
    return (*timing, feed.accuracy, bool(feed.problem), *feed.noise, *feed.pose)
