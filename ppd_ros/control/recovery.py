"""When progress stops: plans a few moves that make room and bring a stuck object in."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ppd_ros.control.hops import LOOK
from ppd_ros.control.pathfinder import LANE_STEP, Path, Pathfinder, path_through
from ppd_ros.physics.world import DRIVEN, STILL

TOLL = 12.0  # a metre through a body that can make room costs as much as this many round it
DEPTH = 3  # bodies that may have to make room for each other, in a chain
MOST_SEARCHES = 80  # for one plan
RUN_OUT = 0.8  # m that a body is taken beyond the last one that it passes
ONE_JAM = 2.0  # m; stuck bodies closer than this are in the same jam
FOLLOWING_ERROR = (0.025, 0.006)  # m added to the clearance: with room to spare, and without


@dataclass(frozen=True)
class Jam:
    """One run, as it stands. Poses are the kernels'."""

    poses: np.ndarray
    places: np.ndarray
    roles: np.ndarray
    stuck: list[int]  # bodies that are not in place, the most urgent first
    uncertainty: np.ndarray  # m
    thorough: bool  # bring them all in, since M did not get on after the last recovery


@dataclass(frozen=True)
class Plan:
    paths: list[Path] = field(default_factory=list)
    cut_off: dict[int, list[int]] = field(default_factory=dict)  # body: unmovable ones in its way


class Planner:
    def __init__(self, pathfinder: Pathfinder, jam: Jam) -> None:
        self._finder, self._jam = pathfinder, jam
        self._poses = jam.poses.copy()  # as they will be after `_paths`
        self._paths: list[Path] = []
        self._searches = 0
        self._no_way = False

    def plan(self) -> Plan:
        jam = self._jam
        self._finder.look(jam.roles, jam.uncertainty)
        helped: list[int] = []
        cut_off = {}
        for body in jam.stuck:
            apart = np.linalg.norm(jam.poses[helped, :2] - jam.poses[body, :2], axis=1)
            if self._searches >= MOST_SEARCHES or (not jam.thorough and (apart < ONE_JAM).any()):
                continue
            clearance = self._finder.scene.clearance + jam.uncertainty[body]
            if any(self._attempt(body, clearance + error) for error in FOLLOWING_ERROR):
                helped.append(body)
            elif self._no_way:
                cut_off[body] = self._unmovable_in_way(body)
        return Plan(self._paths, cut_off)

    def _attempt(self, body: int, margin: float) -> bool:
        poses, count = self._poses.copy(), len(self._paths)
        self._margin, self._no_way = margin, False
        if self._move(body, [], DEPTH, home=True):
            return True
        self._poses, self._paths = poses, self._paths[:count]
        return False

    def _move(self, body: int, ways: list[Path], depth: int, home: bool = False) -> bool:
        """Takes `body` to its place, or off `ways`, after moving whoever is in its own way."""
        ways = [way for way in ways if way.body != body]
        for _ in range(4):
            tolls = np.full(len(self._poses), TOLL)
            tolls[[way.body for way in ways]] *= 3
            self._searches += 1
            if home:
                path = self._way_home(body, tolls)
                self._no_way = path is None
            else:
                path = self._finder.aside(body, self._poses, ways, tolls, self._margin)
            if path is None:
                return False
            if not self._in_way(path):
                path = self._as_far_as_needed(path) if home else path
                self._paths.append(path)
                self._poses[body] = path.corners[-1]
                return True
            for _ in self._in_way(path):
                others = self._in_way(path)
                if depth == 0 or self._searches >= MOST_SEARCHES:
                    return False
                if others and not self._move(others[0], [*ways, path], depth - 1):
                    return False
        return False

    def _way_home(self, body: int, tolls: np.ndarray) -> Path | None:
        finder, poses, place = self._finder, self._poses.copy(), self._jam.places[body]
        kind = finder.scene.types[body]
        # A search can join the start only where the body can turn, so it gets there first.
        out = finder.aside(body, poses, [], tolls, self._margin) if kind.drive == "diff" else None
        if out is not None:
            poses[body] = out.corners[-1]
        period = 2 * np.pi / max(kind.symmetry, 1)
        place = place + [0, 0, period * np.round((poses[body, 2] - place[2]) / period)]
        path = finder.to_place(body, poses, place, tolls, self._margin)
        if path is None or out is None:
            return path
        return path_through(body, np.vstack([out.corners, path.corners]), kind.footprint.reach)

    def _gaps(self, path: Path) -> np.ndarray:
        return self._finder.gaps(path, self._poses, self._jam.roles, self._jam.uncertainty)

    def _in_way(self, path: Path, role: int = DRIVEN) -> list[int]:
        """The bodies that `path` comes too near, in the order in which it meets them."""
        gaps = self._gaps(path)
        at_ends = np.minimum(gaps[0], gaps[-1])
        allowed = np.where(at_ends > 0, 0.8 * at_ends, np.inf).clip(max=self._margin - 0.012)
        near = (gaps < allowed) & (self._jam.roles == role)
        bodies = np.flatnonzero(near.any(axis=0))
        return bodies[near[:, bodies].argmax(axis=0).argsort()].tolist()

    def _unmovable_in_way(self, body: int) -> list[int]:
        jam = self._jam
        self._finder.look(np.where(jam.roles == STILL, DRIVEN, jam.roles), jam.uncertainty)
        path = self._way_home(body, np.full(len(self._poses), TOLL))
        self._finder.look(jam.roles, jam.uncertainty)
        return self._in_way(path, STILL) if path else []

    def _as_far_as_needed(self, path: Path) -> Path:
        """`path` until it is out in the open for good, from where M can take the body on."""
        crowded = np.flatnonzero(self._gaps(path).min(axis=1) < 0.9 * LOOK)
        last = crowded.max(initial=0) + round(RUN_OUT / LANE_STEP)
        if self._jam.thorough or not len(crowded) or last >= len(path.lane):
            return path
        return path.up_to(last, self._finder.scene.types[path.body].footprint.reach)
