"""A* over position and heading for one body, with true footprints. Only recovery uses it."""

from __future__ import annotations

import warp as wp

from ppd_ros.control.hops import Query, corners_of, hop, slack_at, slide, span_of
from ppd_ros.navigation.heap import Heap, pop, push
from ppd_ros.navigation.roadmap import Graph, best_route
from ppd_ros.physics.drives import Base, planar, rotated
from ppd_ros.physics.gaps import FAR, gap_between, wrapped
from ppd_ros.physics.world import Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

HEADINGS = 16  # each points at a lattice node, so that straight drives stay on the lattice
GREED = 1.6  # weight of the estimate; paths are shortened afterwards anyway
ASIDE = 0.07  # m that a body making room keeps from the way, beyond the margin
JOIN = 0.6  # m from the target within which a hop straight to it is tried
OPEN, CLOSED = 1, 2


@wp.struct
class Scratch:
    marks: wp.array[wp.uint8]
    costs: wp.array[float]
    parents: wp.array[int]
    estimates: wp.array[float]  # for each cell; 0 until needed
    heap: Heap  # of the open nodes


@wp.func
def _stride(heading: int) -> wp.vec2i:
    k = heading % 4
    step = wp.vec2i(wp.where(k == 1, 2, 1), wp.where(k == 3, 2, wp.min(k, 1)))
    for _ in range(heading // 4):
        step = wp.vec2i(-step[1], step[0])
    return step


@wp.func
def _cell(q: Query, node: int) -> wp.vec2i:
    return wp.vec2i(node // HEADINGS // q.size[1], node // HEADINGS % q.size[1])


@wp.func
def _pose(q: Query, node: int) -> wp.vec3:
    cell, stride = _cell(q, node) + q.low, _stride(node % HEADINGS)
    shift = rotated(wp.vec2(float(cell[0]), float(cell[1])) * q.cell, q.root[2])
    return q.root + wp.vec3(shift[0], shift[1], wp.atan2(float(stride[1]), float(stride[0])))


@wp.func
def _is_refuge(g: Geometry, q: Query, pose: wp.vec3) -> bool:
    for k in range(q.lanes.shape[0]):
        lane, wanted = q.lanes[k], q.margin + ASIDE
        passing = wp.vec3(lane[0], lane[1], lane[2])
        if gap_between(g, q.body, pose, int(lane[3]), passing, wanted) < wanted:
            return False
    if q.lanes.shape[0] == 0:
        return slide(g, q, pose, pose + wp.vec3(0.0, 0.0, wp.tau)) < FAR
    return True


@wp.func
def _estimate(g: Geometry, graph: Graph, q: Query, s: Scratch, node: int, pose: wp.vec3) -> float:
    cell = node // HEADINGS
    if q.has_target == 1 and s.estimates[cell] == 0.0:
        cost = best_route(
            g, graph, g.bodies[q.body], planar(pose), planar(q.target), q.to_go
        ).length
        s.estimates[cell] = cost + 1.0e-3
    return GREED * s.estimates[cell]


@wp.func
def _neighbour(base: Base, q: Query, node: int, move: int) -> int:
    """Moves 0 and 1 turn; the rest drive. -1 where the base cannot, or the lattice ends."""
    heading = node % HEADINGS
    if move < 2:
        return node - heading + (heading + HEADINGS + 2 * move - 1) % HEADINGS
    step = _stride(2 * (move - 2))
    if base.omni == 0:
        if move > wp.where(base.max_reverse_speed > 0.0, 3, 2):
            return -1
        step = _stride(heading) * (5 - 2 * move) * (1 - 2 * q.backward)
    cell = _cell(q, node) + step
    if wp.min(cell) < 0 or cell[0] >= q.size[0] or cell[1] >= q.size[1]:
        return -1
    return (cell[0] * q.size[1] + cell[1]) * HEADINGS + heading


@wp.func
def _explore(g: Geometry, graph: Graph, q: Query, s: Scratch) -> int:
    """The last node of the cheapest path, or -1."""
    base, lever = g.bases[q.body], 0.6 * g.bodies[q.body].reach
    root = -(q.low[0] * q.size[1] + q.low[1]) * HEADINGS
    s.parents[root] = -1
    count, best, least = push(s.heap, 0, 0.0, root), int(-1), float(FAR)
    while count > 0 and count < s.heap.keys.shape[0] - 10 and s.heap.keys[0] < least:
        node = s.heap.nodes[0]
        count = pop(s.heap, count)
        if int(s.marks[node]) == CLOSED:
            continue
        s.marks[node] = wp.uint8(CLOSED)
        pose = _pose(q, node)
        if q.has_target == 0:
            if _is_refuge(g, q, pose):
                return node
        elif wp.length(planar(pose - q.target)) < JOIN:
            toll = hop(g, q, pose, q.target)
            if toll == 0.0:
                return node
            total = s.costs[node] + (1.0 + toll) * JOIN
            if total < least:
                least = total
                best = node
        slack = slack_at(g, q, pose)
        for move in range(10):
            following = _neighbour(base, q, node, move)
            if following < 0 or int(s.marks[wp.max(following, 0)]) == CLOSED:
                continue
            there = _pose(q, following)
            change = wp.vec3(
                there[0] - pose[0], there[1] - pose[1], wrapped(there[2] - pose[2], wp.tau)
            )
            length = wp.length(planar(change)) + lever * wp.abs(change[2])
            seen = int(s.marks[following]) == OPEN
            if seen and s.costs[following] <= s.costs[node] + length:
                continue
            toll = 0.0
            if wp.min(slack[0], slack[1]) < span_of(g, q, change):
                toll = slide(g, q, pose, pose + change)
            cost = s.costs[node] + length * (1.0 + toll)
            if toll < FAR and (not seen or cost < s.costs[following]):
                s.marks[following] = wp.uint8(OPEN)
                s.costs[following] = cost
                s.parents[following] = node
                count = push(
                    s.heap, count, cost + _estimate(g, graph, q, s, following, there), following
                )
    return best


@wp.func
def _tight_gap(g: Geometry, q: Query, pose: wp.vec3) -> float:
    """The margin near an end of the path, which may be tighter than the rest has to be."""
    slack = slack_at(g, q, pose)
    soft = wp.where(slack[1] > -q.margin, slack[1], 0.0)  # an overlap is someone in the way
    return wp.max(wp.min(slack[0], soft) + q.margin - 0.002, 0.002)


@wp.kernel
def search(
    g: Geometry,
    graph: Graph,
    query: Query,
    s: Scratch,
    nodes: wp.array[wp.vec3],
    path_out: wp.array[wp.vec3],
    count_out: wp.array[int],
) -> None:
    """Writes the corners of the hops, in the order of driving. No path leaves a count of 0."""
    q = query
    q.end_gaps = wp.vec2(FAR)
    q.end_gaps = wp.vec2(_tight_gap(g, q, q.root), _tight_gap(g, q, q.target))
    node, total = _explore(g, graph, q, s), int(0)
    if node < 0:
        return
    if q.has_target == 1:
        nodes[0] = q.target
        total = 1
    while node >= 0 and total < nodes.shape[0]:
        nodes[total] = _pose(q, node)
        node = s.parents[node]
        total += 1
    # `nodes` runs from the far end to the root. Hop as far along it as is free.
    direction = 2 * q.backward - 1
    at, last = wp.where(q.backward == 1, 0, total - 1), wp.where(q.backward == 1, total - 1, 0)
    here, count = wp.vec3(nodes[at]), int(1)
    path_out[0] = here
    q.backward = 0
    while at != last and count + 3 <= path_out.shape[0]:
        to = int(last)
        while to != at + direction and hop(g, q, here, nodes[to]) > 0.0:
            to -= direction
        first, second, third = corners_of(g.bases[q.body], here, nodes[to])
        path_out[count] = first
        path_out[count + 1] = second
        path_out[count + 2] = third
        here = third
        count += 3
        at = to
    count_out[0] = wp.where(at == last and node < 0, count, 0)
