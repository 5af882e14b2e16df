"""A schedule: a timed path on the graph for each body, none of which runs into another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp

from ppd_ros.navigation import reservations
from ppd_ros.navigation.conflicts import Conflicts, conflicts_of, new_conflicts
from ppd_ros.navigation.graph import Graph
from ppd_ros.navigation.heap import new_heap
from ppd_ros.navigation.reservations import FREED, FULL, NONE, VISITS, Draft, Interval, Table
from ppd_ros.navigation.sipp import ANYWHERE, Label, Search, find_path
from ppd_ros.physics.gaps import FAR
from ppd_ros.physics.launch import Routine, record_type, shared

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

MOST_INTERVALS = 4_000_000
MOST_STEPS = 8192  # in one path


@dataclass(frozen=True)
class Path:
    moves: np.ndarray
    departures: np.ndarray  # s
    end: int  # the node at which the body then stays
    arrival: float  # s


@wp.kernel
def _time(
    c: Conflicts,
    moves: wp.array[int],
    bodies: wp.array[int],
    free: wp.array[float],
    ready: wp.array[float],
    departures_out: wp.array[float],
) -> None:
    for k in range(moves.shape[0]):
        move, body = moves[k], bodies[k]
        start = wp.max(ready[body], free[move])
        departures_out[k] = start
        ready[body] = start + c.graph.moves[move].duration
        span = conflicts_of(c, move)
        for each in range(span[0], span[1]):
            other = c.found[each]
            free[other.move] = wp.max(free[other.move], start + other.latest + 1.0e-3)


class Schedule:
    """Every body begins with a path on which it stays where it is."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.conflicts = graph, new_conflicts(graph)
        bodies, moves = len(graph.starts), len(graph.sources)
        self.nuisances = np.ones(bodies, np.float32)  # see `Search`
        self.claims, self.taken = np.zeros((2, moves), np.int32)
        self._marks = np.zeros(bodies, np.int32)
        self._moves, self._length = np.zeros(MOST_STEPS, np.int32), np.zeros(1, np.int32)
        self._departures = np.zeros(MOST_STEPS, np.float32)
        self._counters, self._searched = np.zeros(4, np.int64), np.zeros(2, np.int64)
        self._counters[FREED], self._tested = NONE, self.conflicts.counts.numpy()
        draft: Any = Draft()
        draft.moves, draft.departures = shared(self._moves), shared(self._departures)
        draft.length = shared(self._length)
        table: Any = Table()
        table.intervals = wp.empty(MOST_INTERVALS, Interval, device="cpu")
        table.firsts, table.latest, table.owned = (
            wp.full(size, NONE, int, device="cpu") for size in (moves, moves, bodies)
        )
        table.counters = shared(self._counters)
        search: Any = Search()
        labels = np.zeros(len(graph.poses) + MOST_INTERVALS, record_type(Label))
        search.labels = shared(labels, Label)
        search.heap, search.to_go = new_heap(MOST_INTERVALS), shared(graph.to_go)
        search.nuisances, search.counts = shared(self.nuisances), shared(self._searched)
        search.claims, search.taken = shared(self.claims), shared(self.taken)
        self._find = Routine(find_path, graph.struct, table, search, draft)
        self._enter = Routine(reservations.enter, self.conflicts, table, draft)
        self._owners = Routine(reservations.find_owners, table, draft, shared(self._marks))
        self._claim = Routine(reservations.cover, self.conflicts, draft, search.claims)
        self._take = Routine(reservations.cover, self.conflicts, draft, search.taken)
        self.paths: dict[int, Path] = {}
        self.restart()

    @property
    def length(self) -> float:
        """[s] until the last body arrives."""
        return max(path.arrival for path in self.paths.values())

    def restart(self) -> None:
        for body in np.flatnonzero(self.graph.problem.driven).tolist():
            self.enter(body, self.path_of(body, [], []))

    def path_of(self, body: int, moves: Any, departures: Any) -> Path:
        graph, moves, departures = self.graph, np.array(moves, np.int32), np.array(departures)
        if not len(moves):
            return Path(moves, departures, int(graph.starts[body]), 0.0)
        arrival = float(departures[-1] + graph.durations[moves[-1]])
        return Path(moves, departures, int(graph.targets[moves[-1]]), arrival)

    def find(
        self,
        body: int,
        place: int,
        rudeness: float = 0.0,
        deadline: float = FAR,
        greed: float = 1.0,
    ) -> Path | None:
        """A new path from the body's start, as `find_path` gives it."""
        graph, goal = self.graph, 0
        if place != ANYWHERE:
            graph.measure(place)
            goal = int(graph.places[place][0])
        self._call(
            self._find, body, int(graph.starts[body]), place, goal, rudeness, deadline, greed
        )
        length = self._length[0]
        if length == NONE:
            return None
        return self.path_of(body, self._moves[:length], self._departures[:length])

    def enter(self, body: int, path: Path) -> None:
        self.paths[body] = path
        self._write(path.moves, path.departures)
        self._call(self._enter, body, int(self.graph.starts[body]))
        if self._counters[FULL]:
            raise MemoryError("the reservation table is full")

    def enter_in_order(self, bodies: np.ndarray, moves: np.ndarray) -> None:
        """Takes moves that could be made one after another, and starts each as soon as it may."""
        graph, (bodies, moves) = self.graph, (each.astype(np.int32) for each in (bodies, moves))
        free, ready, departures = (
            np.zeros(len(each), np.float32) for each in (graph.sources, graph.starts, moves)
        )
        Routine(_time, self.conflicts, *map(shared, (moves, bodies, free, ready, departures)))()
        for body in list(self.paths):
            self.enter(body, self.path_of(body, moves[bodies == body], departures[bodies == body]))

    def withdraw(self, body: int) -> None:
        del self.paths[body]
        self._call(self._enter, body, NONE)

    def in_the_way(self, body: int, path: Path, staying: bool = True) -> list[int]:
        """The bodies that `path` runs into, in order; only those that have come to stay, or all."""
        self._marks[:] = 0
        rest = self.graph.rests[path.end]
        self._write(np.append(path.moves, rest), np.append(path.departures, 0.5 * FAR))
        self._call(self._owners, body, int(staying))
        found = np.flatnonzero(self._marks)
        return found[self._marks[found].argsort(kind="stable")].tolist()

    def claim(self, path: Path, change: int) -> None:
        """Forbids bodies that step aside to stay on `path`, or with a `change` of -1 allows it."""
        self._write(np.append(path.moves, self.graph.rests[path.end]))
        self._call(self._claim, change)

    def take_only(self, nodes: list[int]) -> None:
        self.taken[:] = 0
        self.take(nodes, 1)

    def take(self, nodes: list[int], change: int) -> None:
        """Counts `nodes` as taken, or with a `change` of -1 as free again."""
        self._write(self.graph.rests[nodes])
        self._call(self._take, change)

    def _write(self, moves: np.ndarray, departures: np.ndarray | float = 0.0) -> None:
        self._length[0] = length = len(moves)
        self._moves[:length], self._departures[:length] = moves, departures

    def _call(self, routine: Routine, *numbers: float) -> None:
        routine(*numbers)
        steps = self.graph.work.steps
        steps["call"] += 1
        steps["stride"] += int(self._tested[1])
        steps["interval"] += int(self._counters[VISITS])
        steps["state"] += int(self._searched[1])
        self._tested[1] = self._counters[VISITS] = self._searched[1] = 0
