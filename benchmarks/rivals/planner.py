"""A prioritised planner in space and time, on the true footprints and within the bases' limits.

Objects are planned one after another, each round the paths before it (`planner_search.py`). One
that finds no path, or none that beats the best plan so far, goes to the front of the order, and
planning starts again. Every few such rounds, like objects are matched to the places anew.
"""

from __future__ import annotations

from functools import partial
from itertools import count, cycle, product
from typing import Any

import numpy as np
import torch
import warp as wp

from benchmarks.playing import DEADLINE, Attempt
from benchmarks.rivals.errands import STEP, Route, errand_table, margins_at, matching
from benchmarks.rivals.planner_search import CELL, EDGE, HOME, Errand, Node, Workspace, search
from benchmarks.rivals.planner_traffic import UNPLANNED, Traffic
from benchmarks.store import timed
from ppd_ros.navigation.heap import Heap
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import World
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import Run

# Effort is counted in nodes taken, so that a plan does not depend on the machine's load.
MOST_EFFORT = 200_000  # after which a run is given up
IMPROVING = 10_000  # that is spent on a quicker plan, after the last one was found
MOST_NODES = 1500  # in one search
SEARCH_EFFORT = 10  # what it costs to start a search
ROUNDS = 4  # with one matching
BOTTLENECK = 12  # a power of the durations whose least sum has about the least maximum
LEEWAYS = (0.0, 1.0, 3.0)  # s by which an errand may outlast that maximum, in turn
OVERTIME = 100.0  # s², the price of each second beyond that
JITTER = 0.1  # relative noise in the durations, so that no restart repeats another
LESSON = 0.5  # s added to an errand that could not be done in time
FLIGHTS = (0.6, 0.3, 0.9)  # in turn; see `Traffic.flight`
SLACK = 0.3  # s over the longest errand at top speed; no plan is much quicker
TIGHTEST = 0.001  # m; a start or a layout with less room than this cannot be planned for
SLOTS = 32_749  # a prime, for the table of nodes seen

# See `Node.manoeuvre`.
SLIDES = [
    *((1, side * angle, HOME) for angle in (0.3, 0.7, 1.1, 1.6, 2.3) for side in (1, -1)),
    *((speed, 0, HOME) for speed in (1, 0.5, 0, -1)),
    *product((1,), (0, 1.2, -1.2), (0, 1, -1)),
    *product((0, -1), (0,), (0, 1, -1)),
]
ROLLS = [
    *product((1, -1), (0, 2), (HOME,)),
    *product((1, -1), (0,), (0, 0.4, -0.4, 1, -1)),
    *product((0.4, 0, -0.4), (0,), (0, 1, -1)),
]


class Planner:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._world = scene, World([scene])
        self._roadmap = Roadmap(self._world)
        self._manoeuvres = {
            drive: wp.array(np.array(rows, np.float32), dtype=wp.vec3, device="cpu")
            for drive, rows in (("omni", SLIDES), ("diff", ROLLS))
        }
        self._paths = self._world.empty(round(DEADLINE / STEP) + 2 * EDGE, 3)
        self._ends, self._margins = self._world.empty(dtype=torch.int32), self._world.empty()
        self._traffic: Any = Traffic()
        self._traffic.paths = wp.from_torch(self._paths, wp.vec3)
        self._traffic.ends = wp.from_torch(self._ends)
        self._traffic.margins = wp.from_torch(self._margins)
        self._workspace = _workspace(scene)
        self._effort = 0

    def plan(self, start: np.ndarray, layout: np.ndarray) -> Run:
        """The quickest plan that was found. Without one, everything stays where it is."""
        world, best = self._world, np.array([start, start])
        poses, places = world.local(start), world.local(layout)
        room_at_start = margins_at(world, poses, self._scene.clearance)
        room_in_place = margins_at(world, places, self._scene.clearance)
        if min(room_at_start.min(), room_in_place.min()) < TIGHTEST / 2:
            return Run(np.arange(2) * STEP, best)
        to_go = self._roadmap.to_go(places[:, :2].contiguous())
        durations = errand_table(self._roadmap, poses, places, to_go)[1]
        self._paths[:, 0], self._effort = poses, 0
        latest, budget = round(DEADLINE / STEP) - 1, MOST_EFFORT
        rng, flights, everyone = np.random.default_rng(0), cycle(FLIGHTS), np.arange(len(start))

        for number in count():
            chosen, soonest = self._match(durations, number, rng)
            own = durations[everyone, chosen] * rng.normal(1, JITTER * (number > 0), len(start))
            order, early = list(np.argsort(-own * self._scene.reach)), round(soonest / STEP)
            self._margins[:] = torch.minimum(room_at_start, room_in_place[chosen])
            for _ in range(ROUNDS):
                if self._effort >= budget or latest < early:
                    return Run(np.arange(len(best)) * STEP, best)
                self._traffic.flight = next(flights)
                arrivals = self._round(order, places[chosen], to_go[chosen], early, latest)
                if len(arrivals) == len(order):
                    best, latest = self._poses(), max(arrivals) - 1
                    budget = min(self._effort + IMPROVING, MOST_EFFORT)
                elif arrivals:
                    order.insert(0, order.pop(len(arrivals)))
                else:  # it fails even when it goes first, so its errand is longer than it seemed
                    durations[order[0], chosen[order[0]]] += LESSON
                    break

    def _match(
        self, durations: np.ndarray, number: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Each object's place, and about the least time [s] that any plan can take.

        Squares make paths that do not cross. Errands that would lengthen the run cost far more.
        """
        quickest = matching(self._scene, durations**BOTTLENECK)
        longest = durations[np.arange(len(quickest)), quickest].max()
        over = np.maximum(durations - longest - LEEWAYS[number % len(LEEWAYS)], 0)
        noise = rng.normal(1, JITTER * (number >= len(LEEWAYS)), durations.shape)
        costs = (durations * noise) ** 2 + OVERTIME * over
        return matching(self._scene, costs), longest + SLACK

    def _round(
        self, order: list[int], places: torch.Tensor, to_go: torch.Tensor, early: int, latest: int
    ) -> list[int]:
        """The step at which each object in `order` arrives, up to the first that has no path."""
        self._ends[:] = UNPLANNED
        arrivals: list[int] = []
        errand: Any = Errand()
        errand.latest, errand.most_nodes = latest, MOST_NODES
        geometry, graph, workspace = self._world.geometry, self._roadmap.graph, self._workspace
        result = torch.empty(2, dtype=torch.int32)
        for body in order:
            errand.body, errand.early = int(body), max([early, *arrivals])
            errand.place = wp.vec3(places[body].tolist())
            errand.to_go = wp.from_torch(to_go[body], wp.vec2)
            errand.manoeuvres = self._manoeuvres[self._scene.types[body].drive]
            for table in (workspace.seen, workspace.visits, workspace.known):
                table.zero_()
            launch(search, 1, geometry, graph, self._traffic, errand, workspace, result)
            arrival, taken = result.tolist()
            self._effort += taken + SEARCH_EFFORT
            if arrival < 0:
                break
            arrivals.append(arrival)
        return arrivals

    def _poses(self) -> np.ndarray:
        """The reserved paths (steps, objects, 3), with a last step at rest."""
        steps = torch.minimum(torch.arange(int(self._ends.max()) + 2)[:, None], self._ends)
        return self._world.in_frame(self._paths[torch.arange(self._world.size), steps])


def _workspace(scene: Scene) -> Any:
    size = np.ptp(scene.bounds, axis=0)
    cells, nodes = tuple(int(n) + 1 for n in size / CELL), MOST_NODES * max(len(SLIDES), len(ROLLS))
    heap: Any = Heap()
    heap.keys, heap.nodes = (wp.empty(nodes, dtype=kind, device="cpu") for kind in (float, int))
    workspace: Any = Workspace()
    workspace.heap = heap
    workspace.nodes = wp.empty(nodes, dtype=Node, device="cpu")
    workspace.seen = wp.empty(SLOTS, dtype=int, device="cpu")
    workspace.visits = wp.empty(cells, dtype=int, device="cpu")
    workspace.routes = wp.empty(cells, dtype=Route, device="cpu")
    workspace.known = wp.empty(cells, dtype=wp.bool, device="cpu")
    return workspace


def tidy(scene: Scene, starts: np.ndarray, layouts: np.ndarray) -> list[Attempt]:
    """Plans each run. What depends on the room alone is done first, and is not in the wait."""
    planner = Planner(scene)
    planner.plan(starts[0], starts[0])  # loads the kernels
    pairs = zip(starts, layouts, strict=True)
    return [Attempt(*timed(partial(planner.plan, *pair))) for pair in pairs]
