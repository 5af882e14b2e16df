"""What all the lidars together have seen: things that stand, and things that move."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np
import shapely

from ppd_ros.obstacles.marks import BORN, ERROR, HEIGHT, POINT, XY, Marks, new_marks
from ppd_ros.obstacles.movers import SEEN_FOR, Movers
from ppd_ros.obstacles.outlines import outlines
from ppd_ros.obstacles.rays import Fan, Fans, Known
from ppd_ros.obstacles.scans import FIXED, Lidar, Scan
from ppd_ros.scene.poses import compose
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.people import People
from ppd_ros.sensing.tracking import Tracker

TIMING = 0.025  # s by which the stamps of a scan and a pose may disagree
BRAKING = 1.0  # s at top speed, beyond its own braking, that a base must see ahead
LOOK_BACK = 0.8  # s to the scan against which motion shows
SUSPECT = 0.3  # s of marks that are dropped when a pose turns out to be false
REDRAW = 0.5  # s between outlines, unless something new is near an object
MOST_MARKS = 10_000

Placed = tuple[Fan, np.ndarray]


class Sight:
    """Inside, coordinates are the kernels'. `things` and `people` are in the scene's frame."""

    def __init__(self, scene: Scene, tracker: Tracker, most_movers: int) -> None:
        self.things: list[shapely.Polygon] = []  # replaced, never changed
        self.people = People(most_movers)
        self.known = Known(scene)
        self.origin = np.append(scene.bounds.mean(axis=0), 0.0)
        self._scene, self._tracker = scene, tracker
        self._marks, self._movers = Marks(), Movers(most_movers)
        self._history: dict[Lidar, deque[tuple[float, Placed]]] = defaultdict(deque)
        speeds = scene.each("max_speed")
        self._ahead = speeds * (BRAKING + speeds / scene.each("max_accel") / 2)
        self._outlined, self._drawn_at = shapely.Polygon(), -math.inf
        shapely.prepare(scene.floor)

    @property
    def overwhelmed(self) -> bool:
        return len(self._marks.table) >= MOST_MARKS

    def distrust(self, now: float) -> None:
        """A pose is in doubt, and scans may have been placed by it before that showed."""
        self._marks.forget(self._marks.table[:, BORN] > now - SUSPECT)
        self._history.clear()

    def look(
        self, scans: Sequence[tuple[Lidar, float, Scan]], seen: np.ndarray, now: float
    ) -> None:
        """Takes scans, each with when it was taken. Only objects that are `seen` are known."""
        placed, poses, errors = self._place(scans, seen)
        fans, marks = Fans(placed), self._marks
        points, heights, runs = self.known.strays(fans, poses, errors)
        inside = shapely.intersects_xy(self._scene.floor, *(points[:, XY] + self.origin[XY]).T)
        earlier = self._look_back([lidar for lidar, *_ in scans], placed, now)
        if inside.any() or len(marks.table) or self._movers.each:
            hits = new_marks(points[inside], heights[inside], runs[inside], now)
            appeared = np.zeros(len(hits), bool)
            if earlier and len(hits):
                appeared = Fans(earlier).see_through(hits[:, POINT], hits[:, HEIGHT])
            hits = self._movers.claim(hits, appeared, marks, now)
            # A mark that was placed badly is as good as gone: better returns have marked the thing.
            exact = marks.table[:, POINT] * (np.arange(4) != ERROR)
            missed = fans.see_through(exact, marks.table[:, HEIGHT])
            marks.update(hits[: 0 if self.overwhelmed else None], missed, now)
        middles = np.reshape([mover.middle for mover in self._movers.each], (-1, 2))
        taken = max(taken for _, taken, _ in scans) - SEEN_FOR / 3
        self.people.hear(middles + self.origin[XY], taken, now)
        self._draw(poses[-1:], errors[-1].max(initial=0.0, where=seen), now)

    def _place(
        self, scans: Sequence[tuple[Lidar, float, Scan]], seen: np.ndarray
    ) -> tuple[list[Placed], np.ndarray, np.ndarray]:
        """The fans; and for each, every object's pose half way through, and its error [m]."""
        sweeps = np.array([scan.sweep for *_, scan in scans])
        owners = np.array([lidar.owner for lidar, *_ in scans])
        rows, carried = np.arange(len(scans)), (owners != FIXED)[:, None]
        times = np.array([taken for _, taken, _ in scans]) + sweeps / 2
        poses, errors, velocities = self._tracker.at(times, TIMING)
        poses = np.where(seen[:, None], poses - self.origin, np.nan)
        bases = np.where(carried, poses[rows, owners], -self.origin)
        places = compose(bases, np.array([lidar.mount[:3] for lidar, *_ in scans]))
        own, moving = (np.where(carried, each[rows, owners], 0.0) for each in (errors, velocities))
        placed = []
        for (lidar, _, scan), (x, y, yaw), (shift, turn), (speed, rate) in zip(
            scans, places.tolist(), own.tolist(), moving.tolist(), strict=True
        ):
            mount, index, count = lidar.mount, lidar.owner, len(scan.ranges)
            # A base that turns during the sweep spreads the rays, or bunches them.
            first = yaw + mount.side * scan.first - rate * scan.sweep / 2
            step = mount.side * scan.step + rate * scan.sweep / count
            lever = math.hypot(mount.x, mount.y) * (index != FIXED)
            shift += lever * turn + (speed + lever * abs(rate)) * scan.sweep / 2
            near = 2 * self._scene.reach[index] + self._ahead[index]
            quality = shift, turn, lidar.settings.accuracy, near
            fan = Fan(x, y, first, step, scan.farthest, mount.height, *quality, index)
            placed.append((fan, scan.ranges))
        errors = errors + np.abs(velocities) * sweeps[:, None, None] / 2
        return placed, poses, errors[..., 0] + errors[..., 1] * self._scene.reach

    def _look_back(self, lidars: list[Lidar], placed: list[Placed], now: float) -> list[Placed]:
        """The oldest recent scan of each of `lidars`."""
        earlier = []
        for lidar, newest in zip(lidars, placed, strict=True):
            history = self._history[lidar]
            while history and history[0][0] < now - LOOK_BACK:
                history.popleft()
            earlier += [history[0][1]] if history else []
            history.append((now, newest))
        return earlier

    def _draw(self, poses: np.ndarray, error: float, now: float) -> None:
        marks = self._marks
        if not (len(marks.table) or self.things):
            return
        if now < self._drawn_at + REDRAW:
            points = marks.confirmed[:, XY]
            fresh = points[~shapely.intersects_xy(self._outlined, *(points + self.origin[XY]).T)]
            ahead = self._ahead.max()
            if not len(fresh) or self.known.gaps(fresh, poses, ahead).min() > ahead:
                return
        marks.forget(self.known.gaps(marks.table, poses, 0.0) < -error)  # an object stands there
        things = outlines(marks.confirmed[:, XY] + self.origin[XY], self.things)
        self._drawn_at = now
        if {*map(id, things)} != {*map(id, self.things)}:
            self.things, self._outlined = things, shapely.union_all(things)
            shapely.prepare(self._outlined)
