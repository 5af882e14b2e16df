"""A* over position and heading for one body, with true footprints. Only recovery uses it.

Paths are made of *hops*. An omnidirectional base slides and turns at once; a differential drive
turns, drives straight, and turns again. Walls and bodies that cannot move bar the way. Others only
cost extra, so that a path shows who has to make room.
"""

from __future__ import annotations

import warp as wp

from ppd_ros.model.roadmap import Graph, way
from ppd_ros.physics.drives import Base, planar, rotated
from ppd_ros.physics.gaps import FAR, gap_between, gap_to_walls, wrapped
from ppd_ros.physics.world import ABSENT, DRIVEN, Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

HEADINGS = 16  # each points at a lattice node, so that straight drives stay on the lattice
LOOK = 0.3  # m; gaps are measured up to here
LEAST_STEP = 0.02  # m between checks along a hop
GREED = 1.6  # weight of the estimate; paths are shortened afterwards anyway
ASIDE = 0.07  # m that a body making room keeps from the way, beyond the margin
JOIN = 0.6  # m from the target within which a hop straight to it is tried
OPEN, CLOSED = 1, 2


@wp.struct
class Query:
    body: int
    root: wp.vec3  # where the search starts; the lattice is aligned with it
    target: wp.vec3
    has_target: int  # otherwise any pose will do that is off `lanes` and leaves room to turn
    backward: int  # 1 if the body will drive from the target to the root
    margin: float  # m
    cell: float  # m
    low: wp.vec2i  # the lattice's first cell, and its size
    size: wp.vec2i
    poses: wp.array[wp.vec3]
    uncertainty: wp.array[float]  # m, of each of those
    tolls: wp.array[float]  # how many times dearer it is to pass through each body
    lanes: wp.array[wp.vec4]  # poses that others will pass, each with that body's index
    to_go: wp.array[wp.vec2]  # from the roadmap's nodes to the target
    end_gaps: wp.vec2  # m at the root and the target; filled in by the search


@wp.struct
class Scratch:
    marks: wp.array[wp.uint8]
    costs: wp.array[float]
    parents: wp.array[int]
    estimates: wp.array[float]  # for each cell; 0 until needed
    keys: wp.array[float]  # a binary heap
    nodes: wp.array[int]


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
def _slack(g: Geometry, q: Query, pose: wp.vec3) -> wp.vec3:
    """The gaps beyond the margin [m], to what cannot move and to what can; and the toll here."""
    margin = wp.min(q.margin, q.end_gaps[0] + 0.1 * wp.length(planar(pose - q.root)))
    margin = wp.min(margin, q.end_gaps[1] + 0.1 * wp.length(planar(pose - q.target)))
    hard, soft, toll = gap_to_walls(g, q.body, pose, LOOK), float(LOOK), float(0.0)
    for j in range(g.bodies[q.body].first, g.bodies[q.body].end):
        if j != q.body and g.roles[j] != ABSENT:
            unsure = q.uncertainty[j]
            gap = gap_between(g, q.body, pose, j, q.poses[j], LOOK + unsure) - unsure
            if g.roles[j] == DRIVEN:
                soft = wp.min(soft, gap)
                toll += wp.where(gap < margin, q.tolls[j], 0.0)
            else:
                hard = wp.min(hard, gap)
    return wp.vec3(hard - margin, soft - margin, toll)


@wp.func
def _span(g: Geometry, q: Query, change: wp.vec3) -> float:
    """How far [m] any point of the outline moves at most. A disc's does not when it turns."""
    body = g.bodies[q.body]
    swing = wp.where(body.reach > body.half_width + 1.0e-4, body.reach, 0.0)
    return wp.length(planar(change)) + swing * wp.abs(change[2])


@wp.func
def _slide(g: Geometry, q: Query, start: wp.vec3, end: wp.vec3) -> float:
    """The greatest toll on the straight line between two poses; FAR if it is barred."""
    span, done, toll = _span(g, q, end - start) + 1.0e-6, float(0.0), float(0.0)
    while done < 2.0 * span:
        slack = _slack(g, q, wp.lerp(start, end, wp.min(done / span, 1.0)))
        if slack[0] < 0.0:
            return FAR
        toll = wp.max(toll, slack[2])
        step = wp.max(wp.min(slack[0], wp.where(toll > 0.0, FAR, slack[1])), LEAST_STEP)
        done = wp.where(done >= span, FAR, wp.min(done + step, span))
    return toll


@wp.func
def _corners(base: Base, start: wp.vec3, end: wp.vec3) -> tuple[wp.vec3, wp.vec3, wp.vec3]:
    """The three poses that a hop passes after `start`, with headings that do not jump."""
    change = end - start
    heading = start[2]
    if base.omni == 0 and wp.length(planar(change)) > 0.004:
        bearing = wp.atan2(change[1], change[0])
        ahead, astern = (
            wrapped(bearing - start[2], wp.tau),
            wrapped(bearing + wp.pi - start[2], wp.tau),
        )
        forward = wp.abs(ahead) + wp.abs(wrapped(end[2] - bearing, wp.tau))
        reverse = wp.abs(astern) + wp.abs(wrapped(end[2] - bearing - wp.pi, wp.tau))
        heading += wp.where(base.max_reverse_speed > 0.0 and reverse < forward, astern, ahead)
    last = wp.vec3(end[0], end[1], heading + wrapped(end[2] - heading, wp.tau))
    second = wp.where(base.omni == 1, last, wp.vec3(end[0], end[1], heading))
    return wp.vec3(start[0], start[1], heading), second, last


@wp.func
def _hop(g: Geometry, q: Query, near_root: wp.vec3, far: wp.vec3) -> float:
    start = wp.where(q.backward == 1, far, near_root)
    first, second, last = _corners(
        g.bases[q.body], start, wp.where(q.backward == 1, near_root, far)
    )
    toll = _slide(g, q, first, second)
    if toll < FAR and first[2] != start[2]:
        toll = wp.max(toll, _slide(g, q, start, first))
    if toll < FAR and last[2] != second[2]:
        toll = wp.max(toll, _slide(g, q, second, last))
    return toll


@wp.func
def _is_refuge(g: Geometry, q: Query, pose: wp.vec3) -> bool:
    for k in range(q.lanes.shape[0]):
        lane, wanted = q.lanes[k], q.margin + ASIDE
        passing = wp.vec3(lane[0], lane[1], lane[2])
        if gap_between(g, q.body, pose, int(lane[3]), passing, wanted) < wanted:
            return False
    if q.lanes.shape[0] == 0:
        return _slide(g, q, pose, pose + wp.vec3(0.0, 0.0, wp.tau)) < FAR
    return True


@wp.func
def _push(s: Scratch, count: int, key: float, node: int) -> int:
    k = int(count)
    while k > 0 and s.keys[wp.max(k - 1, 0) // 2] > key:
        s.keys[k] = s.keys[(k - 1) // 2]
        s.nodes[k] = s.nodes[(k - 1) // 2]
        k = (k - 1) // 2
    s.keys[k] = key
    s.nodes[k] = node
    return count + 1


@wp.func
def _pop(s: Scratch, count: int) -> int:
    """Drops the least entry; returns the new count."""
    last, k = count - 1, int(0)
    while 2 * k + 1 < last:
        child = 2 * k + 1 + int(2 * k + 2 < last and s.keys[2 * k + 2] < s.keys[2 * k + 1])
        if s.keys[child] >= s.keys[last]:
            break
        s.keys[k] = s.keys[child]
        s.nodes[k] = s.nodes[child]
        k = child
    s.keys[k] = s.keys[last]
    s.nodes[k] = s.nodes[last]
    return last


@wp.func
def _estimate(g: Geometry, graph: Graph, q: Query, s: Scratch, node: int, pose: wp.vec3) -> float:
    cell = node // HEADINGS
    if q.has_target == 1 and s.estimates[cell] == 0.0:
        cost = way(g, graph, g.bodies[q.body], planar(pose), planar(q.target), q.to_go).length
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
    count, best, least = _push(s, 0, 0.0, root), int(-1), float(FAR)
    while count > 0 and count < s.keys.shape[0] - 10 and s.keys[0] < least:
        node = s.nodes[0]
        count = _pop(s, count)
        if int(s.marks[node]) == CLOSED:
            continue
        s.marks[node] = wp.uint8(CLOSED)
        pose = _pose(q, node)
        if q.has_target == 0:
            if _is_refuge(g, q, pose):
                return node
        elif wp.length(planar(pose - q.target)) < JOIN:
            toll = _hop(g, q, pose, q.target)
            if toll == 0.0:
                return node
            total = s.costs[node] + (1.0 + toll) * JOIN
            if total < least:
                least = total
                best = node
        slack = _slack(g, q, pose)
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
            if wp.min(slack[0], slack[1]) < _span(g, q, change):
                toll = _slide(g, q, pose, pose + change)
            cost = s.costs[node] + length * (1.0 + toll)
            if toll < FAR and (not seen or cost < s.costs[following]):
                s.marks[following] = wp.uint8(OPEN)
                s.costs[following] = cost
                s.parents[following] = node
                count = _push(
                    s, count, cost + _estimate(g, graph, q, s, following, there), following
                )
    return best


@wp.func
def _tight_gap(g: Geometry, q: Query, pose: wp.vec3) -> float:
    """The margin near an end of the path, which may be tighter than the rest has to be."""
    slack = _slack(g, q, pose)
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
        while to != at + direction and _hop(g, q, here, nodes[to]) > 0.0:
            to -= direction
        first, second, third = _corners(g.bases[q.body], here, nodes[to])
        path_out[count] = first
        path_out[count + 1] = second
        path_out[count + 2] = third
        here = third
        count += 3
        at = to
    count_out[0] = wp.where(at == last and node < 0, count, 0)


@wp.kernel
def measure_lane(
    g: Geometry,
    body: int,
    lane: wp.array[wp.vec3],
    poses_in: wp.array[wp.vec3],
    uncertainty_in: wp.array[float],
    gaps_out: wp.array2d[float],
) -> None:
    """The gap between `body` at each pose of `lane` and every other body."""
    k, j = wp.tid()
    gaps_out[k, j] = LOOK
    if j != body and g.roles[j] != ABSENT:
        unsure = uncertainty_in[j]
        gaps_out[k, j] = gap_between(g, body, lane[k], j, poses_in[j], LOOK + unsure) - unsure
