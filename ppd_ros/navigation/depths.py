"""Which body takes which place, and who has to go before whom so that nobody is shut in."""

from __future__ import annotations

import numpy as np
import warp as wp
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csgraph, csr_array

from ppd_ros.navigation.schedule import Schedule
from ppd_ros.physics.launch import Routine, shared

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

DEPTH_TOLL = 3.0  # what a second through a start or a place counts for


def match_by_depth(schedule: Schedule) -> tuple[dict[int, int], dict[int, float]]:
    """Each body's place, and how deep [s] each place lies that is still empty.

    With squared costs, the body that can leave first gets the place that has to be filled first.
    """
    graph, problem = schedule.graph, schedule.graph.problem
    bodies = np.flatnonzero(problem.driven).tolist()
    schedule.take_only([*graph.starts[bodies], *(graph.places[k][0] for k in bodies)])
    crowded = graph.durations * (1 + DEPTH_TOLL * schedule.taken) + graph.tolls
    places, depths = {body: body for body in bodies}, dict[int, float]()
    for group in problem.groups:
        if len(away := group[~problem.home[group]]):
            rows = (graph.distances(crowded, graph.places[k])[graph.starts[away]] for k in away)
            costs = np.array(list(rows)).clip(max=1e5)
            order = linear_sum_assignment(costs.T**2)[1]
            places |= zip(away.tolist(), away[order].tolist(), strict=True)
            depths |= zip(away.tolist(), costs.min(axis=1).tolist(), strict=True)
    return places, depths


def filling_order(schedule: Schedule, depths: dict[int, float]) -> list[int]:
    """The deepest places first, but none before one that it would shut in.

    It takes the finished layout apart, each time by the shallowest body that can get out into the
    open, and reverses that.
    """
    nodes = {place: found[0] for place, found in schedule.graph.places.items()}
    crowd, left, removed = (
        _Crowd(schedule, nodes, backward=True),
        sorted(depths, key=depths.__getitem__),
        [],
    )
    while left:
        removed.append(next(filter(crowd.lets_out, left), left[0]))
        left.remove(removed[-1])
        crowd.remove(removed[-1])
    return removed[::-1]


def leaving_order(schedule: Schedule, places: dict[int, int], order: list[int]) -> dict[int, int]:
    """`places` for the bodies of `order`, changed so that none goes while it is shut in.

    A like body goes in its stead, or else its place has to wait.
    """
    graph, types = schedule.graph, schedule.graph.problem.scene.types
    crowd = _Crowd(schedule, {body: graph.starts[body] for body in places}, backward=False)
    left, result = {places[body]: body for body in order}, {}
    while left:
        free = [place for place, body in left.items() if crowd.lets_out(body)] or [*left]
        ready = {types[place] for place in free}
        place = next(place for place in left if types[place] in ready)
        other = next(each for each in free if types[each] is types[place])
        left[place], left[other] = left[other], left[place]
        crowd.remove(left[place])
        result[left.pop(place)] = place
    return result


def shut_in(schedule: Schedule, backward: bool) -> list[int]:
    """The bodies that cannot leave their starts in any order, or `backward` enter their places."""
    graph = schedule.graph
    nodes = {k: found[0] if backward else graph.starts[k] for k, found in graph.places.items()}
    crowd, left = _Crowd(schedule, nodes, backward), [k for k in nodes if not graph.problem.home[k]]
    while free := [body for body in left if crowd.lets_out(body)]:
        left = [body for body in left if body not in free]
        for body in free:
            crowd.remove(body)
    return left


@wp.kernel
def _flood(
    firsts: wp.array[int],
    moves: wp.array[int],
    ends: wp.array[int],
    taken: wp.array[int],
    outside: wp.array[bool],
    seen: wp.array[bool],
    queue: wp.array[int],
    start: int,
) -> None:
    """Leaves in `queue[0]` whether moves that are not `taken` lead from `start` to the outside."""
    queue[0] = start
    seen[start] = True
    head, count = int(0), int(1)
    while head < count and not outside[queue[wp.min(head, count - 1)]]:
        for k in range(firsts[queue[head]], firsts[queue[head] + 1]):
            node = ends[moves[k]]
            if taken[moves[k]] == 0 and not seen[node]:
                seen[node] = True
                queue[count] = node
                count += 1
        head += 1
    for k in range(count):
        seen[queue[k]] = False
    queue[0] = int(head < count)


class _Crowd:
    """Bodies that stand on `nodes`, and are taken away one by one."""

    def __init__(self, schedule: Schedule, nodes: dict[int, int], backward: bool) -> None:
        self._schedule, self._nodes, graph = schedule, nodes, schedule.graph
        schedule.take_only([*nodes.values()])
        begins, ends = (graph.sources, graph.targets)[:: -1 if backward else 1]
        moves = np.argsort(begins, kind="stable")
        firsts = begins[moves].searchsorted(np.arange(len(graph.poses) + 1))
        self._queue, seen = np.zeros(len(graph.poses), np.int32), np.zeros(len(graph.poses), bool)
        indices = (each.astype(np.int32) for each in (firsts, moves, ends))
        arrays = *indices, schedule.taken, self._open_floor(), seen, self._queue
        self._flood = Routine(_flood, *map(shared, arrays))
        self._free: set[int] = set()

    def lets_out(self, key: int) -> bool:
        if key not in self._free:
            self._schedule.take([self._nodes[key]], -1)
            self._flood(int(self._nodes[key]))
            self._schedule.take([self._nodes[key]], 1)
            self._free |= {key} if self._queue[0] else set()
        return key in self._free

    def remove(self, key: int) -> None:
        self._schedule.take([self._nodes[key]], -1)

    def _open_floor(self) -> np.ndarray:
        """The nodes of each kind's largest stretch of floor."""
        graph, free = self._schedule.graph, self._schedule.taken == 0
        ends = graph.sources[free].astype(np.int32), graph.targets[free].astype(np.int32)
        matrix = csr_array((np.ones(free.sum()), ends), (len(graph.poses),) * 2)
        labels = csgraph.connected_components(matrix, connection="strong")[1]
        sizes = np.bincount(labels, free[graph.rests[:-1]])[labels]
        return np.concatenate([sizes[nodes] == sizes[nodes].max() for nodes in graph.kinds])
