"""Where objects will be when the next command reaches them, how surely, and which are lost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ppd_ros.scene.poses import wrap
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.answers import Answers
from ppd_ros.sensing.feed import TRAIL_SPACING, Feed, Feeds
from ppd_ros.sensing.filtering import PoseFilter, Readings
from ppd_ros.sensing.following import Following
from ppd_ros.sensing.identification import ROUND_TRIPS
from ppd_ros.sensing.identities import Identities
from ppd_ros.sensing.probation import Probation
from ppd_ros.sensing.reckoning import SPEED, TRAVEL, Reckoning, carried
from ppd_ros.sensing.stillness import Stillness

SIGMAS = 3.0  # of the filter's error, in the uncertainty
LEAST_UNCERTAINTY = 0.001  # m; even exact poses are carried forward by an inexact model
WARM_UP = 0.5  # s of readings before a source's noise is known well enough
RESTING = 1e-3  # m/s and rad/s
LATENESS_MEMORY, LONGEST_LATENESS = 10.0, 0.4  # s
LOST_AFTER = 1.0  # s unseen, in which someone could have moved an object or its marker
TRUSTED = 0.25  # s of commands that are taken as obeyed before a pose shows it
STATED = np.array([1.0, 0.3])  # m and rad of error for each metre of a source's accuracy
LARGEST_SLIP = np.array([0.25, 0.35])  # m and rad; a larger jump is a flip, and no hint of an error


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
        self.answers = Answers(count, gain_error, delay_error)
        self.following = Following(scene, gain_error, delay_error)
        self.probation = Probation(scene, period, gain_error, delay_error)
        self.identities = Identities(scene)
        self.poses = np.full((count, 3), np.nan)  # predicted; NaN until seen
        self.uncertainty = np.zeros(count)  # m, of any point of the footprint
        self.noise = np.zeros((count, 2))  # m and rad
        self.accuracy = np.zeros(count)  # m of error that averaging does not remove
        self.doubt = np.zeros(count)  # m of commanded travel that no pose has shown
        self.sound = np.zeros(count, bool)
        self.relocated = np.zeros(count, bool)  # found, in this update, somewhere else altogether
        self.unexplained = np.zeros(count, bool)  # relocated although it was in sight all along
        self._filter = PoseFilter(count, gain_error)
        self._stillness = Stillness(period)
        self._clearance, self._usual_delays = scene.clearance, self.probation.delays.copy()
        self._quiet = np.array(quiet_at_rest)
        self._gain_error, self._delay_error = gain_error, delay_error
        # A turn moves the footprint's corners, and leaves a circle about the origin where it is.
        corners = [np.concatenate([p.vertices for p in t.footprint.parts]) for t in scene.types]
        self._levers = np.array([[1.0, np.linalg.norm(c, axis=1).max()] for c in corners])
        self._first_seen, self._last_seen = np.full(count, np.inf), np.full(count, -np.inf)
        self._skew, self._excused_until = np.zeros(count), -np.inf
        self._driven_at, self._outage_at = np.full((2, count), -np.inf)
        self._unseen = np.zeros(count)
        self._top_speeds = scene.top_speeds[:, 1:] * (1 + gain_error)
        self._silent, self._jumped = np.ones(count, bool), np.zeros(count, bool)
        self._period, self._now, self._lateness = period, -np.inf, np.zeros(count)

    @property
    def velocities(self) -> np.ndarray:
        return self.reckoning.velocities

    @property
    def caps(self) -> np.ndarray:
        """(objects, 2) [m/s, rad/s]: the most that each base may be asked for now."""
        return np.where(self.identities.waiting[:, None], 0.0, self.probation.caps)

    def sent(self, commands: np.ndarray) -> None:
        self.reckoning.commands = commands
        self.probation.sent(commands)
        self._driven_at[commands.any(axis=1)] = self._now
        lately = self._now < self._driven_at + ROUND_TRIPS[-1]  # poses may yet show a command
        for feed, driven in zip(self.feeds, lately.tolist(), strict=True):
            feed.driven = driven

    def excuse(self, until: float) -> None:
        """The bases may have had a watchdog's zeros, so how they moved says nothing about them."""
        self._excused_until = until
        self.following.forget(np.ones_like(self.sound))

    def update(self, now: float, running: bool) -> None:
        elapsed = min(now - self._now, LOST_AFTER)
        self._now = now
        self.reckoning.advance(now)
        feeds, answers, delays = Feeds(self.feeds), self.answers, self.probation.delays
        present = now - feeds.latency  # when a pose that came this instant would have been taken
        entries = self.reckoning.at(present - delays)
        lost = now > self._last_seen + LOST_AFTER

        silent = present - feeds.confirmed > feeds.timeout
        answers.update(feeds, self.reckoning, delays, present, silent)
        quiet = self._quiet & ~feeds.flawed & np.isfinite(feeds.confirmed)
        self._silent = silent & (~quiet | answers.missing)
        self._allow_for_outages(feeds, elapsed, np.where(quiet, 0.0, now - feeds.heard))
        unanswered = answers.missing | answers.coasting
        # A repeat shows where an object is only if the object has no reason to be elsewhere.
        resting = (entries[:, SPEED] < RESTING).all(axis=1) & ~unanswered
        times = np.where(resting, np.where(quiet, present, feeds.confirmed), feeds.changed)
        self._take(feeds, times, lost | (self.doubt > 0), running)

        self._stillness.add(self._filter.accepted, self.relocated, now)
        self._first_seen[np.isinf(self._first_seen) & np.isfinite(feeds.changed)] = now
        self._last_seen[~(self._silent | unanswered)] = now
        # A run rides out a flip of a frame or two. None should start on a pose that is in doubt.
        overdue = present - self._filter.times > feeds.timeout
        self._jumped = self._filter.jump.any(axis=1) & (overdue | (not running))
        warm = (now >= self._first_seen + WARM_UP) & feeds.known
        self.sound = warm & ~(self._silent | unanswered | self._jumped)

        stalled = self.following.stalled | answers.unmoved
        self.reckoning.halt(stalled)
        excused = now < self._excused_until
        self.following.forget(stalled | ~self.sound | excused)
        self.probation.void(self._silent | excused | (self._outage_at == now))
        # A clock that is set looks the same as a link that has become quicker or slower.
        reset, self._skew = np.abs(feeds.skew - self._skew) > self._delay_error, feeds.skew
        astray, identities = self.following.astray, self.identities
        suspects = self.following.exchanged(self.probation.passed[:, 1])
        again = lost | reset | self.relocated | astray | identities.partners(astray) | suspects
        self.following.astray = astray | suspects
        self.probation.begin(again, suspects)
        if again.any():
            identities.doubt(~self.probation.passed[:, 1])  # driving shows turning too
        identities.judge(self.velocities, elapsed, self.following.fair, self.sound)
        self.probation.judge(now, feeds)
        self._predict(now, feeds, unanswered)

    @property
    def jumping(self) -> np.ndarray:
        """The objects whose newest pose is not believed, if only for a frame."""
        return self._filter.jump.sum(axis=1) > 0

    def at(self, times: np.ndarray, timing: float = 0.0) -> tuple[np.ndarray, ...]:
        """Where the objects were at recent `times`, which may be off by `timing` [s].

        It returns poses (times, objects, 3), their errors, and speeds and turn rates (..., 2).
        """
        seen, delays = self._filter, self.probation.delays
        moments = times[:, None] - delays
        entries, before = self.reckoning.at(np.array([moments, moments - self._period]))
        speeds = entries[..., SPEED] * 1.0
        speeds[..., 1] *= np.sign(wrap(entries[..., 2] - before[..., 2]))
        # A delay that is not the usual one may be the base's, or may hide in the poses' stamps.
        timings = timing + np.abs(delays - self._usual_delays)[:, None]
        errors = (
            SIGMAS * np.sqrt(seen.variance)
            + self.accuracy[:, None] * STATED
            + self._gain_error * np.abs(entries[..., TRAVEL] - seen.entries[:, TRAVEL])
            + timings * np.abs(speeds)
            + seen.surprise * np.minimum(np.abs(times[:, None] - seen.times), 1.0)[..., None]
        )
        return carried(seen.poses, seen.entries, entries), errors, speeds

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
        if self.answers.coasting[index] or (self.answers.missing[index] and any(feed.ran_on)):
            return "its pose runs on whatever it is told, as from a filter that has lost it"
        if self.answers.missing[index]:
            return (
                "its pose does not change although it was told to move "
                "(frozen source, held base, or dead band above least_speed)"
            )
        if self._jumped[index]:
            return "its pose has jumped"
        return "its first poses are being checked"

    def _take(self, feeds: Feeds, newest: np.ndarray, returning: np.ndarray, running: bool) -> None:
        """Filters the new poses, and sets the motion that they show against the commands."""
        self.noise = feeds.noise
        seen, self.relocated, self.unexplained = np.zeros((3, len(newest)), bool)
        for times, poses in self._rounds(newest, feeds.poses):
            entries = self.reckoning.at(times - self.probation.delays)
            quality = feeds.noise, feeds.accuracy, feeds.timeout, returning
            motion = self._filter.update(Readings(times, poses, entries, *quality), running)
            self.following.note(motion)
            self.identities.note(motion)
            self.probation.note(motion, self.reckoning, feeds.latency)
            seen |= motion.told.any(axis=1)
            self.relocated |= motion.relocated
            self.unexplained |= motion.unexplained
        self.accuracy = np.maximum(feeds.accuracy, self._filter.drift)
        blameless = self._now < self._outage_at + ROUND_TRIPS[-1]
        self.following.judge(seen, blameless, self.velocities, self.noise, self.accuracy)

    def _rounds(self, times: np.ndarray, poses: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """The newest poses, and before them those of a burst: a jump could hide in a long gap."""
        read = self._filter.read
        behind = np.flatnonzero(np.isfinite(read) & (times > read + 2 * TRAIL_SPACING))
        bursts = {index: self.feeds[index].skipped(read[index]) for index in behind.tolist()}
        for turn in range(max(map(len, bursts.values()), default=0)):
            earlier, there = np.full(len(times), -np.inf), poses.copy()
            for index, burst in bursts.items():
                if turn < len(burst):
                    earlier[index], there[index] = burst[turn]
            yield earlier, there
        yield times, poses

    def _allow_for_outages(self, feeds: Feeds, elapsed: float, unheard: np.ndarray) -> None:
        """A link that holds poses up may hold commands up too, so that its base drives on.

        A link or a computer that has just stalled will stall again, and the watchdog with it.
        """
        self._lateness *= np.exp(-elapsed / LATENESS_MEMORY)
        gaps, self._unseen = np.minimum(feeds.unseen - self._unseen, LOST_AFTER), feeds.unseen
        if (driven := self._now < self._driven_at + ROUND_TRIPS[-1]).any():
            self._outage_at[gaps > self._period + self._delay_error] = self._now
            self._filter.allow(self._top_speeds * (gaps * driven)[:, None])
            stall = (elapsed - self._period / 2) * self.reckoning.commands.any()
            late = np.maximum(unheard - feeds.interval, stall) - self._period
            self._lateness = np.maximum(self._lateness, np.minimum(late, LONGEST_LATENESS))

    def _predict(self, now: float, feeds: Feeds, unanswered: np.ndarray) -> None:
        seen, newest, stated = self._filter, self.reckoning.newest, feeds.accuracy
        self.poses = carried(seen.poses, seen.entries, newest)
        self.poses[:, 2] = wrap(self.poses[:, 2])
        travel = newest[:, TRAVEL] - seen.entries[:, TRAVEL]
        # Late poses would also show late that a base has stuck. One that runs on evenly has not.
        heard = feeds.confirmed - self.probation.delays
        shown, trusted = self.reckoning.at(np.array([heard, np.full(len(heard), now - TRUSTED)]))
        unseen = np.maximum(trusted[:, TRAVEL] - shown[:, TRAVEL], 0.0)
        ahead = np.minimum(now + self.probation.delays - seen.times, 1.0)[:, None]
        # The shield allows for a late base at its present speed; a braking one was faster.
        slowed = np.maximum(seen.entries[:, SPEED] - newest[:, SPEED], 0.0)
        errors = (
            SIGMAS * np.sqrt(seen.variance)
            + np.where(unanswered[:, None], travel, self._gain_error * travel + unseen)
            + self._delay_error * slowed
            + self._lateness[:, None] * newest[:, SPEED]
            + seen.surprise * ahead
            + np.where((seen.jump <= LARGEST_SLIP).all(axis=1, keepdims=True), seen.jump, 0.0)
        )
        # Two sources' stated errors are independent, and so add in quadrature. Against a wall,
        # the clearance makes up the rest.
        share = np.maximum(stated / np.sqrt(2), stated - self._clearance)
        offset = np.maximum(share, np.where(seen.drift > stated, seen.drift, 0.0))
        self.doubt = self._reach(self.answers.doubt)
        self.uncertainty = LEAST_UNCERTAINTY + self._reach(errors) + offset + self.doubt

    def _reach(self, errors: np.ndarray) -> np.ndarray:
        """How far [m] a distance and a turn (objects, 2) can move a point of the footprint."""
        return (errors * self._levers).sum(axis=1)
