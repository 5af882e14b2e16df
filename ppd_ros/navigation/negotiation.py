"""Negotiated congestion: a short schedule for a full room, whose graph is small.

Time goes in steps of one move each. Every body takes its cheapest path of so many steps to any
place of its type, though it may clash with others. A clash makes that spot dearer at that step,
until one of them goes another way. This is PathFinder (McMurchie and Ebeling, 1995), in time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import warp as wp

from ppd_ros.navigation.conflicts import all_conflicts
from ppd_ros.navigation.graph import PoseGraph
from ppd_ros.navigation.schedule import Schedule
from ppd_ros.physics.gaps import FAR
from ppd_ros.physics.launch import Routine, shared

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

MOST_MOVES = 4000  # in a graph; on a larger one, too few rounds would fit into the time
TRAILING = 0.6  # of a usual move's time: the head start with which two moves still share a step
EFFORT, RISE = 0.1, 2.0  # the price of a second of motion, and the rise at a clash, which costs 1
FIRST, MOST_STEPS = 4, 256  # steps are first this many times those of the longest trip; and at most
GROWTH, SHRINKAGE = 1.35, 0.85  # of the steps after a failure, and after a success
ROUNDS, PATIENCE = 10, 10  # in one call, and calls with no fewer clashes until a try has failed
FAILURES = 6  # in a row, after which it gives up


@wp.struct
class Market:
    firsts: wp.array[int]  # each move's first entry in `clashes`
    clashes: wp.array[int]  # the moves that cannot be made in the same step
    starts: wp.array[int]
    to_go: wp.array2d[int]  # (bodies, nodes): steps to the nearest place of its type
    paths: wp.array2d[int]  # (bodies, steps): moves
    crowding: wp.array2d[float]  # (steps, moves): with how many of the paths each would clash
    prices: wp.array2d[float]  # (steps, moves): of one such clash
    costs: wp.array2d[float]  # (steps + 1, nodes): of the best way there, for one body
    arrivals: wp.array2d[int]  # and its last move
    counts: wp.array[int]  # of the bodies that were in trouble in the last round, and of work


@wp.func
def _add(m: Market, table: wp.array2d[float], step: int, move: int, amount: float) -> None:
    row, clashes = table[step], m.clashes
    first, end = int(m.firsts[move]), int(m.firsts[move + 1])
    for k in range(first, end):
        row[clashes[k]] = row[clashes[k]] + amount
    m.counts[1] = m.counts[1] + end - first


@wp.func
def _reroute(graph: PoseGraph, m: Market, i: int, steps: int) -> None:
    nodes, tried = m.costs.shape[1], int(0)
    for step in range(steps):
        _add(m, m.crowding, step, m.paths[i, step], -1.0)
    for step in range(steps + 1):
        for node in range(nodes):
            m.costs[step, node] = FAR
    m.costs[0, m.starts[i]] = 0.0
    moves, rests, to_go = graph.moves, graph.rests, m.to_go[i]
    for step in range(steps):
        now, then, arrivals = m.costs[step], m.costs[step + 1], m.arrivals[step + 1]
        prices, crowding = m.prices[step], m.crowding[step]
        for node in range(nodes):
            so_far = now[node]
            if so_far < FAR and to_go[node] <= steps - step:
                tried += rests[node + 1] - rests[node]
                for move in range(rests[node], rests[node + 1]):
                    cost = so_far + EFFORT * moves[move].duration + prices[move] * crowding[move]
                    if cost < then[moves[move].target]:
                        then[moves[move].target] = cost
                        arrivals[moves[move].target] = move
    end, least = int(0), float(FAR)
    for node in range(nodes):
        if m.to_go[i, node] == 0 and m.costs[steps, node] < least:
            least = m.costs[steps, node]
            end = node
    for step in range(wp.where(least < FAR, steps, 0), 0, -1):
        m.paths[i, step - 1] = m.arrivals[step, end]
        end = graph.moves[m.arrivals[step, end]].source
    for step in range(steps):
        _add(m, m.crowding, step, m.paths[i, step], 1.0)
    m.counts[1] = m.counts[1] + tried + steps * nodes


@wp.kernel
def _bargain(graph: PoseGraph, m: Market, seed: int) -> None:
    rng, bodies, steps = wp.rand_init(seed), m.paths.shape[0], m.paths.shape[1]
    for i in range(bodies):
        for step in range(steps):
            _add(m, m.crowding, step, m.paths[i, step], 1.0)
    for _ in range(ROUNDS):
        troubled, first = int(0), wp.randi(rng, 0, bodies)
        for k in range(bodies):
            i = (first + k) % bodies
            trouble = int(m.to_go[i, graph.moves[m.paths[i, steps - 1]].target])
            for step in range(steps):
                if m.crowding[step, m.paths[i, step]] > 1.0:  # every move clashes with itself
                    trouble += 1
                    _add(m, m.prices, step, m.paths[i, step], RISE * wp.randf(rng, 0.5, 1.5))
            if trouble > 0:
                troubled += 1
                _reroute(graph, m, i, steps)
        m.counts[0] = troubled
        if troubled == 0:
            return


class Negotiation:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule, graph = schedule, schedule.graph
        self._bodies = np.concatenate(graph.problem.groups)
        moving = graph.durations > 0
        usual = np.median(graph.durations[moving])

        one, other, head_starts = all_conflicts(schedule.conflicts, graph.work)
        meet = np.zeros((len(moving),) * 2, bool)
        meet[one, other] = True
        before, after = graph.rests[graph.sources], graph.rests[graph.targets]
        self._needs_gone = meet[:, before] | meet[after]  # [a, b]: a cannot go unless b has gone
        # Only a train shares a step, and no ring: a timetable has to put its moves in order.
        ways = graph.motions[:, :2] / np.hypot(*graph.motions[:, :2].T).clip(min=1e-9)[:, None]
        alike, leads = (ways[one] * ways[other]).sum(axis=1) > 0.5, np.zeros_like(meet)
        leads[one, other] = alike & (head_starts < TRAILING * usual) & ~self._needs_gone[one, other]
        clash = ~(leads[one, other] | leads[other, one])
        firsts = one[clash].searchsorted(np.arange(len(moving) + 1))
        self._clashes = [shared(each.astype(np.int32)) for each in (firsts, other[clash])]

        self._to_go = np.zeros((len(self._bodies), len(graph.poses)), np.int32)
        for group in graph.problem.groups:
            steps = graph.distances(1.0 * moving, np.concatenate([graph.places[k] for k in group]))
            self._to_go[np.isin(self._bodies, group)] = steps.clip(max=MOST_STEPS + 1)

    def run(self, rng: np.random.Generator, until: Callable[[], float]) -> Iterator[dict[int, int]]:
        """Enters ever shorter paths into the schedule, and yields each body's place for them.

        It stops when the planner's clock shows `until()` [s].
        """
        graph = self._schedule.graph
        fewest = max(1, self._to_go[np.arange(len(self._bodies)), graph.starts[self._bodies]].max())
        steps, most, failures = FIRST * fewest, MOST_STEPS, 0
        while fewest <= most and failures < FAILURES and graph.work.seconds < until():
            steps = int(np.clip(steps, fewest, most))
            if places := self._try(steps, rng, until()):
                yield places
                steps, most, failures = int(SHRINKAGE * steps), steps - 1, 0
            else:
                steps, failures = int(GROWTH * steps) + 1, failures + 1

    def _try(self, steps: int, rng: np.random.Generator, until: float) -> dict[int, int] | None:
        """Each try begins afresh, since the prices of an earlier one mislead it."""
        graph, counts = self._schedule.graph, np.zeros(2, np.int32)
        paths = np.repeat(graph.rests[graph.starts[self._bodies], None], steps, axis=1)
        crowding = np.zeros((steps, len(graph.sources)), np.float32)
        bargain = Routine(_bargain, graph.struct, self._market(paths, crowding, counts))
        least, stale = np.inf, 0
        while stale < PATIENCE and graph.work.seconds < until:
            crowding[:], counts[1] = 0, 0
            bargain(int(rng.integers(2**31)))
            graph.work.steps.update(bid=int(counts[1]), call=3)
            if not counts[0]:
                return self._enter(paths)
            least, stale = min(least, counts[0]), (stale + 1) * (counts[0] >= least)
        return None

    def _market(self, paths: np.ndarray, crowding: np.ndarray, counts: np.ndarray) -> Any:
        graph, shape = self._schedule.graph, (len(crowding) + 1, self._to_go.shape[1])
        market: Any = Market()
        market.firsts, market.clashes = self._clashes
        market.starts, market.to_go = shared(graph.starts[self._bodies]), shared(self._to_go)
        market.paths, market.counts = shared(paths), shared(counts)
        market.crowding, market.prices = shared(crowding), shared(np.ones_like(crowding))
        market.costs, market.arrivals = (wp.empty(shape, t, device="cpu") for t in (float, int))
        return market

    def _enter(self, paths: np.ndarray) -> dict[int, int] | None:
        """Puts each step's moves in order. A wide ring of them may still have none."""
        graph, order = self._schedule.graph, list[tuple[int, int]]()
        for moves in paths.T:
            movers = np.flatnonzero(graph.durations[moves])
            waits = self._needs_gone[np.ix_(moves[movers], moves[movers])]
            np.fill_diagonal(waits, False)
            sorter = TopologicalSorter(
                dict(zip(movers, (movers[row] for row in waits), strict=True))
            )
            try:
                order += [(self._bodies[k], moves[k]) for k in sorter.static_order()]
            except CycleError:
                return None
        self._schedule.enter_in_order(*np.array(order, np.int32).reshape(-1, 2).T)
        places: dict[int, int] = {}
        for group in graph.problem.groups:
            owners = {node: k for k in group.tolist() for node in graph.places[k].tolist()}
            places |= {k: owners[self._schedule.paths[k].end] for k in group.tolist()}
        return places
