"""Finds a timetable: by the quickest means first, then on finer graphs and with wider searches."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import warp as wp

from ppd_ros.navigation.connecting import CutOff, let_out
from ppd_ros.navigation.depths import match_by_depth, shut_in
from ppd_ros.navigation.graph import Graph
from ppd_ros.navigation.joint import JointSearch
from ppd_ros.navigation.negotiation import MOST_MOVES, Negotiation
from ppd_ros.navigation.orders import orders
from ppd_ros.navigation.priorities import Prioritiser
from ppd_ros.navigation.problem import FINENESSES, Problem
from ppd_ros.navigation.refinement import refine, tighten
from ppd_ros.navigation.schedule import Path, Schedule
from ppd_ros.navigation.smoothing import smooth
from ppd_ros.navigation.timetable import Timetable, make_timetable
from ppd_ros.navigation.tracks import sample_paths
from ppd_ros.navigation.waypoints import Waypoints
from ppd_ros.navigation.work import Work

LONGEST_SEARCH = 15.0  # s
BUDGET = ((50, 200), (0.75, 2.2))  # bodies, and the s until which a schedule for them is bettered
WORTH = 0.025  # of a schedule's length: bettering it for longer would not pay
TIGHTENING = 0.1  # s beyond those, since a schedule's first pass gains most
FULL = 0.6  # share of the nodes under the places, from which priorities seldom find an order
PATIENCE = (4.0, 0.9, 2.0)  # budgets for a first schedule: by priorities, negotiation, joint search
WIDTH = 24  # of the first beam


@dataclass(frozen=True)
class Plan:
    timetable: Timetable | None
    seconds: float  # that it took, on the planner's clock
    cut_off: int | None = None  # a body that had no way to a place, even with the others gone


class Best:
    """The shortest schedule so far, and whether the time to look for a shorter one is up."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self.length = schedule, np.inf
        self.places: dict[int, int] = {}
        self._paths: dict[int, Path] = {}

    @property
    def until(self) -> float:
        """[s] on the planner's clock."""
        return min(float(np.interp(len(self._schedule.paths), *BUDGET)), WORTH * self.length)

    def offer(self, places: dict[int, int]) -> None:
        tighten(self._schedule, places, self.until + TIGHTENING)
        if self._schedule.length < self.length:
            self.length, self.places = self._schedule.length, places
            self._paths = dict(self._schedule.paths)

    def restore(self) -> None:
        for body, path in self._paths.items():
            if self._schedule.paths[body] is not path:
                self._schedule.enter(body, path)


def plan(problem: Problem, seed: int, work: Work, give_up: float = LONGEST_SEARCH) -> Plan:
    rng, cut_off, hopeless = np.random.default_rng(seed), dict[int, int | None](), set[int]()
    for attempt in itertools.count():
        effort, fineness = divmod(attempt, FINENESSES)
        if work.seconds > give_up or len(hopeless) == FINENESSES:
            break
        if fineness in hopeless:
            continue
        cut_off[fineness] = None
        try:
            schedule = _schedule(problem, fineness, work)
            best, exhausted = _search(schedule, rng, 2**effort, give_up)
            if best.places:
                best.restore()
                refine(schedule, best.places, rng, best.until)
                samples = smooth(problem, sample_paths(schedule, best.places), work)
                return Plan(make_timetable(problem, samples, best.places), work.seconds)
        except CutOff as error:
            cut_off[fineness], exhausted = error.body, True
        except MemoryError:  # one of the tables is full, whose sizes bound the memory
            exhausted = True
        if exhausted:
            hopeless.add(fineness)
    body = None if None in cut_off.values() else cut_off.get(len(cut_off) - 1)
    return Plan(None, min(work.seconds, give_up), body)


def warm_up() -> None:
    """Loads the kernels, so that no run waits for them."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{__package__}."):
            for each in {k.module for k in vars(module).values() if isinstance(k, wp.Kernel)}:
                wp.load_module(each, "cpu", block_dim=1)


def _schedule(problem: Problem, fineness: int, work: Work) -> Schedule:
    waypoints = [Waypoints(problem, kind, fineness) for kind in problem.kinds]
    schedule, home = Schedule(Graph(waypoints, work)), np.flatnonzero(problem.home).tolist()
    stuck = {backward: shut_in(schedule, backward) for backward in (False, True)}
    mended = [let_out(waypoints, each, home, key, work) for key, each in stuck.items() if each]
    return Schedule(Graph(waypoints, work)) if any(mended) else schedule


def _search(
    schedule: Schedule, rng: np.random.Generator, effort: int, give_up: float
) -> tuple[Best, bool]:
    """Plans the bodies one by one; failing that by negotiation; and failing that all at once.

    It also returns whether it has shown that the graph holds no schedule.
    """
    graph, best = schedule.graph, Best(schedule)
    work, (matched, depths) = graph.work, match_by_depth(schedule)

    def allow(budgets: float) -> Callable[[], float]:
        """A method's deadline: so many budgets for a first schedule, and then that to better it."""
        first = min(work.seconds + budgets * effort * best.until, give_up)
        return lambda: best.until if best.places else first

    schedule.take_only([nodes[0] for nodes in graph.places.values()])
    if effort > 1 or schedule.taken[graph.rests[:-1]].astype(bool).mean() < FULL:
        until = allow(PATIENCE[0])
        first = until()  # a try that has begun may go on for so long
        for order, places in itertools.islice(orders(schedule, matched, depths, rng), 12 * effort):
            began = work.seconds
            if not Prioritiser(schedule, places, first).fill(order):
                best.offer(places)
            if 2 * work.seconds - began > until():
                break
    if not best.places and len(graph.sources) <= MOST_MOVES:
        for places in Negotiation(schedule).run(rng, allow(PATIENCE[1])):
            best.offer(places)
    if best.places:
        return best, False
    joint, width, until = JointSearch(schedule, matched), WIDTH * effort, allow(PATIENCE[2])
    while not joint.exhausted and work.seconds < until():
        if found := joint.run(width, rng, until()):
            best.offer(found)
        elif not best.places:
            width += width // 3
    return best, joint.exhausted
