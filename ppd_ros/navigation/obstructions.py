"""Chooses a layout that the objects are able to reach, or as much of one as they can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ppd_ros.errors import PpdError
from ppd_ros.layouts.goals import Goal, goals
from ppd_ros.layouts.parking import park, squeeze
from ppd_ros.layouts.repertoire import Repertoire
from ppd_ros.navigation.access import Access, Obstacle
from ppd_ros.scene.scene import Scene

BARRED, KEPT = 1e9, -1e4  # m²: the cost of a place that cannot be had, and of one that is had


class Vacancy(NamedTuple):
    """A place that will stay empty."""

    kind: str
    pose: np.ndarray
    cause: str

    def __str__(self) -> str:
        x, y, _ = self.pose
        return f"the place for a {self.kind} at ({x:.1f}, {y:.1f}) is empty: {self.cause}"


@dataclass(frozen=True)
class Choice:
    goal: Goal
    taken: np.ndarray  # (objects,): the places that nobody is to go to
    vacancies: tuple[Vacancy, ...] = ()
    parking: tuple[int, ...] = ()  # the rows of the goal that are parking places instead
    left_over: tuple[str, ...] = ()  # the objects that are bound for those
    trapped: tuple[str, ...] = ()  # those of them that are left where nothing may stand

    def rematched(self, scene: Scene, places: np.ndarray) -> Choice:
        """For objects that have exchanged places, and are now bound for `places`."""
        apart = cdist(self.goal.places[self.parking, :2], np.nan_to_num(places[:, :2], nan=1e9))
        return replace(self, left_over=tuple(scene.names[k] for k in apart.argmin(axis=1)))

    @property
    def obstruction(self) -> str:
        """Why the room will not be tidy, or ""."""
        left = [f"left over: {', '.join(self.left_over)}"] * bool(self.left_over)
        trapped = [f"{name}: it has no room to leave a zone" for name in self.trapped]
        return "; ".join([*map(str, self.vacancies), *trapped, *left])


@dataclass(frozen=True)
class _Filling:
    goal: Goal
    covers: list[str]  # for each place, what covers it, or ""
    rows: np.ndarray  # for each object that can get to a place, which; -1 for the others
    left_over: np.ndarray  # the objects that can move, and cannot

    @property
    def unfilled(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.rows)), self.rows)


def choose(
    known: Repertoire,
    poses: np.ndarray,
    pinned: np.ndarray,
    label: str | None,
    rng: np.random.Generator,
    obstacles: Sequence[Obstacle] = (),
) -> Choice:
    """The best goal that nothing rules out; failing that, the one that leaves fewest over."""
    scene, driven = known.scene, np.isfinite(poses[:, 0]) & ~pinned
    access, tried = Access(scene, poses, pinned, obstacles), []
    for goal in _goals(known, poses, rng, label, pinned):
        filling = _fill(scene, access, goal, poses, driven)
        if not len(filling.left_over):
            taken = np.array(filling.covers, bool) | np.isnan(goal.places[:, 0])
            return Choice(goal, taken)
        tried.append(filling)
    return _best_effort(scene, access, min(tried, key=lambda each: len(each.left_over)), poses)


def _goals(
    known: Repertoire,
    poses: np.ndarray,
    rng: np.random.Generator,
    label: str | None,
    pinned: np.ndarray,
) -> Iterator[Goal]:
    """If the scene has an obstacle on every layout, those that would fit without it."""
    try:
        yield from goals(known, poses, rng, label, pinned)
    except PpdError:
        if known.asked:  # what is asked for must fit, or be refused
            raise
        bare = replace(known.scene, floor=known.scene.floor.convex_hull)
        yield from goals(replace(known, scene=bare), poses, rng, label, pinned)


def _fill(
    scene: Scene, access: Access, goal: Goal, poses: np.ndarray, driven: np.ndarray
) -> _Filling:
    covers, rows = access.covers(goal.places, goal.settled & driven), np.full(len(poses), -1)
    usable = ~np.array(covers, bool) & np.isfinite(goal.places[:, 0])
    for kind, members in scene.groups.items():
        movers, free = members[driven[members]], members[usable[members]]
        starts, places = poses[movers], goal.places[free]
        costs = cdist(starts[:, :2], places[:, :2], "sqeuclidean")
        costs[~access.connects(kind, starts, places)] = BARRED
        costs[(movers[:, None] == free) & goal.settled[free]] = KEPT
        who, where = linear_sum_assignment(costs)
        allowed = costs[who, where] < BARRED
        rows[movers[who[allowed]]] = free[where[allowed]]
    return _Filling(goal, covers, rows, np.flatnonzero(driven & (rows < 0)))


def _best_effort(scene: Scene, access: Access, filling: _Filling, poses: np.ndarray) -> Choice:
    goal, filled, left = filling.goal, filling.rows >= 0, filling.left_over
    places = np.where(filled[:, None], goal.places[filling.rows], poses)
    for index in left[np.argsort(-scene.reach[left], kind="stable")]:
        places[index] = _parking_place(scene, access, places, filled, index)
        filled[index] = True
    short = {scene.types[index] for index in left}
    empty = []
    for row in np.flatnonzero(filling.unfilled & np.isfinite(goal.places[:, 0])):
        if (kind := scene.types[row]) in short:
            cover = filling.covers[row]
            cause = f"{cover} covers it" if cover else f"{access.cutters(kind)} cuts the way to it"
            empty.append(Vacancy(kind.name, goal.places[row], cause))
    names = tuple(scene.names[index] for index in left)
    settled = goal.settled & (filling.rows == np.arange(len(poses)))
    zones = access.covers(places, np.ones_like(filled))
    trapped = tuple(scene.names[index] for index in left if zones[index])
    goal = Goal(goal.label, places, settled)
    return Choice(goal, ~filled, tuple(empty), tuple(left), names, trapped)


def _parking_place(
    scene: Scene, access: Access, places: np.ndarray, filled: np.ndarray, index: int
) -> np.ndarray:
    """Out of the way of the `filled` places, on the object's side of whatever cuts the floor."""
    kind, here = scene.types[index], places[index]
    lane, floor = kind.footprint.reach + scene.clearance, access.floor(kind)
    others = [scene.types[k].footprint.outline(places[k]) for k in np.flatnonzero(filled)]
    layout, halls = shapely.union_all(others), shapely.get_parts(floor.buffer(-lane))
    if len(halls := halls[~shapely.is_empty(halls)]):
        hall = halls[shapely.distance(halls, shapely.Point(here[:2])).argmin()]
        # GEOS raises a floating-point flag, and nothing else, at the mitres of a ragged outline.
        with suppress(PpdError), np.errstate(divide="ignore", invalid="ignore"):
            floor = hall.buffer(lane, join_style="mitre").intersection(floor)
            return park(replace(scene, floor=floor), [kind], layout)[0]
    place = squeeze(replace(scene, floor=floor.difference(layout)), kind, here)
    return here if place is None else place
