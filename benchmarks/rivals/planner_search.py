"""Hybrid A* in space and time for one object, among the paths that are already reserved.

A node is a pose, a velocity and a time. An edge is a manoeuvre run through the base's own dynamics,
so every path keeps the limits and needs no smoothing. Edges are checked only when they are taken.
From a node, a feedback law also drives a *shot* all the way to the place.
"""

from __future__ import annotations

import warp as wp

from benchmarks.rivals.errands import (
    ON_SPOT,
    STEP,
    Route,
    best_gear,
    duration,
    rolling,
    route_to,
    sliding,
    turning,
)
from benchmarks.rivals.planner_traffic import Traffic, free_from, is_free
from ppd_ros.navigation.heap import Heap, pop, push
from ppd_ros.navigation.roadmap import Graph
from ppd_ros.physics.drives import moved, planar, respond, rotated
from ppd_ros.physics.gaps import wrapped
from ppd_ros.physics.world import Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

EDGE = 5  # steps in a manoeuvre
CELL, HEADINGS = 0.1, 16  # m, and sectors: two nodes in one of each at one time are the same
PRECISION = wp.vec2(0.002, 0.004)  # m and rad from the place, and per step, at which a path ends
GREED = 1.5  # weight of the estimate
TRAVEL_COST = 0.6  # s for a second at top speed, so that objects with time to spare do not wander
REVISIT_COST = 1.0  # s for each node taken in the same cell before; spreads a stuck search
POLISH = 150  # nodes that are still taken once there is a path, unless that one is early enough
SHOT_SPACING = 1.5  # s; a shot that is n times as long is tried from every n-th node
BENDS = wp.vec3(0.0, 1.2, 3.0)  # a differential drive's ways to come in; see `aim`
HOME = 9.0  # in place of a manoeuvre's turn: that of the feedback law
SHOT = 9.0  # in place of its speed: the same


@wp.struct
class Node:
    pose: wp.vec3
    velocity: wp.vec3
    # Shares of the top speed and turn rate, with between them the angle off the route for an
    # omnidirectional base, and the bend for a differential one.
    manoeuvre: wp.vec3
    step: int
    parent: int
    travel: float  # s at top speed
    estimate: float  # s to go


@wp.struct
class Workspace:
    heap: Heap
    nodes: wp.array[Node]
    seen: wp.array[int]  # a hash table; a clash only lets a node be taken twice
    visits: wp.array2d[int]  # for each cell
    routes: wp.array2d[Route]  # for each cell, filled when first needed
    known: wp.array2d[wp.bool]


@wp.struct
class Errand:
    body: int
    place: wp.vec3
    to_go: wp.array[wp.vec2]
    manoeuvres: wp.array[wp.vec3]
    early: int  # a path that ends by this step is good enough
    latest: int  # and one that ends after this is of no use
    most_nodes: int  # that may be taken


@wp.func
def _cell(w: Workspace, pose: wp.vec3) -> wp.vec2i:
    rows, columns = w.known.shape[0], w.known.shape[1]
    row, column = int(pose[0] / CELL + 0.5 * float(rows)), pose[1] / CELL + 0.5 * float(columns)
    return wp.vec2i(wp.clamp(row, 0, rows - 1), wp.clamp(int(column), 0, columns - 1))


@wp.func
def _route(g: Geometry, graph: Graph, e: Errand, w: Workspace, pose: wp.vec3) -> Route:
    cell = _cell(w, pose)
    if not w.known[cell[0], cell[1]]:
        w.known[cell[0], cell[1]] = True
        w.routes[cell[0], cell[1]] = route_to(
            g, graph, e.body, planar(pose), planar(e.place), e.to_go
        )
    route = w.routes[cell[0], cell[1]]
    if route.rest > 0.0 and wp.length(route.waypoint - planar(pose)) < 2.0 * CELL:
        return route_to(g, graph, e.body, planar(pose), planar(e.place), e.to_go)
    return route


@wp.func
def _command(g: Geometry, e: Errand, node: Node, route: Route, manoeuvre: wp.vec3) -> wp.vec3:
    base, period = g.bases[e.body], g.bodies[e.body].period
    pose, velocity = node.pose, node.velocity
    speed, turn = float(manoeuvre[0] * base.max_speed), float(manoeuvre[2] * base.max_turn_rate)
    if base.omni == 0:
        if manoeuvre[2] == HOME:
            return rolling(base, period, pose, velocity, route, e.place, manoeuvre[0], manoeuvre[1])
        return wp.vec3(speed, 0.0, turn)
    if manoeuvre[2] == HOME:
        turn = turning(base, wrapped(e.place[2] - pose[2], period), velocity)
    wanted = wp.normalize(route.waypoint - planar(pose)) * speed
    if manoeuvre[0] == SHOT:
        wanted = sliding(base, pose, velocity, route)
    own = rotated(wanted, manoeuvre[1] - pose[2] - 0.5 * STEP * (velocity[2] + turn))
    return wp.vec3(own[0], own[1], turn)


@wp.func
def _has_arrived(g: Geometry, e: Errand, node: Node) -> bool:
    near = wp.where(g.bases[e.body].omni == 1, PRECISION[0], ON_SPOT)
    turn = wrapped(e.place[2] - node.pose[2], g.bodies[e.body].period)
    return (
        wp.length(planar(e.place - node.pose)) < near
        and wp.length(planar(node.velocity)) * STEP < PRECISION[0]
        and wp.max(wp.abs(turn), 2.0 * wp.abs(node.velocity[2]) * STEP) < PRECISION[1]
    )


@wp.func
def _run(
    g: Geometry, graph: Graph, traffic: Traffic, e: Errand, w: Workspace, start: Node, how: wp.vec3
) -> Node:
    """The node after one manoeuvre. Its poses are written into the object's own path."""
    base, node, route = g.bases[e.body], Node(), _route(g, graph, e, w, start.pose)
    node.pose = start.pose
    node.velocity = start.velocity
    node.manoeuvre = how
    node.step = start.step + EDGE
    node.travel = start.travel
    traffic.paths[e.body, start.step] = start.pose
    for step in range(start.step, start.step + EDGE):
        velocity = respond(base, node.velocity, _command(g, e, node, route, how), STEP)
        node.pose = moved(node.pose, node.velocity, velocity, STEP)
        node.velocity = velocity
        node.travel += STEP * wp.length(planar(velocity)) / base.max_speed
        traffic.paths[e.body, step + 1] = node.pose
    route = _route(g, graph, e, w, node.pose)
    node.estimate = duration(base, g.bodies[e.body].period, node.pose, route, e.place)
    return node


@wp.func
def _soonest(node: Node) -> int:
    return node.step + int(node.estimate / STEP)


@wp.func
def _shoot(
    g: Geometry,
    graph: Graph,
    traffic: Traffic,
    e: Errand,
    w: Workspace,
    start: Node,
    how: wp.vec3,
    latest: int,
) -> int:
    """The step at which the feedback law has brought the object to rest in its place, or -1."""
    node = start
    last = wp.min(latest, start.step + 2 * int(start.estimate / STEP) + 6 * EDGE)
    while _soonest(node) <= last:
        node = _run(g, graph, traffic, e, w, node, how)
        if not is_free(g, traffic, e.body, node.step - EDGE, node.step):
            return -1
        if _has_arrived(g, e, node):
            return node.step
    return -1


@wp.func
def _settled(traffic: Traffic, i: int, end: int) -> int:
    """The first step from which a path that ends at `end` barely moves."""
    step = int(end)
    while step > 0 and wp.length(traffic.paths[i, step - 1] - traffic.paths[i, end]) < PRECISION[1]:
        step -= 1
    return step


@wp.func
def _is_new(w: Workspace, node: Node) -> bool:
    cell = _cell(w, node.pose)
    sector = int((wrapped(node.pose[2], wp.tau) / wp.tau + 0.5) * float(HEADINGS)) % HEADINGS
    place = cell[0] * w.known.shape[1] + cell[1]
    key = (node.step // EDGE * w.known.shape[0] * w.known.shape[1] + place) * HEADINGS + sector + 1
    slot = wp.abs(key) % w.seen.shape[0]
    fresh = w.seen[slot] != key
    w.seen[slot] = key
    return fresh


@wp.func
def _priority(w: Workspace, node: Node, opens: int) -> float:
    cell, now = _cell(w, node.pose), float(node.step) * STEP
    to_go = wp.max(node.estimate, float(opens) * STEP - now)
    spent = now + TRAVEL_COST * (node.travel + 1.5 * node.estimate)
    return spent + GREED * to_go + REVISIT_COST * float(w.visits[cell[0], cell[1]])


@wp.kernel
def search(
    g: Geometry, graph: Graph, traffic: Traffic, e: Errand, w: Workspace, result_out: wp.array[int]
) -> None:
    """Reserves a path if it finds one. The result is its arrival (or -1), and the nodes taken."""
    i, base, period = e.body, g.bases[e.body], g.bodies[e.body].period
    opens = free_from(g, traffic, i, e.place)
    root = Node()
    root.pose = traffic.paths[i, 0]
    root.parent = -1
    root.estimate = duration(base, period, root.pose, _route(g, graph, e, w, root.pose), e.place)
    w.nodes[0] = root
    made, waiting, taken = int(1), push(w.heap, 0, 0.0, 0), int(0)
    latest, most_nodes = int(e.latest), int(e.most_nodes)
    best, best_shot, arrival = int(-1), wp.vec3(), int(-1)

    while waiting > 0 and taken < most_nodes and latest >= opens:
        index = w.heap.nodes[0]
        waiting = pop(w.heap, waiting)
        node = w.nodes[index]
        if _soonest(node) > latest:
            continue
        if index > 0:
            _run(g, graph, traffic, e, w, w.nodes[node.parent], node.manoeuvre)
            if not is_free(g, traffic, i, node.step - EDGE, node.step):
                continue
        # A node that only waits at the start is the sole one that keeps every later option open.
        if not _is_new(w, node) and node.travel > 0.0:
            continue
        cell = _cell(w, node.pose)
        w.visits[cell[0], cell[1]] += 1

        due = taken % (1 + int(node.estimate / SHOT_SPACING)) == 0 or node.travel == 0.0
        if due and _soonest(node) + 2 * EDGE >= opens:
            gear = best_gear(base, period, node.pose, _route(g, graph, e, w, node.pose), e.place)
            for k in range(wp.where(base.omni == 1, 1, 3)):
                how = wp.vec3(wp.where(base.omni == 1, SHOT, gear), BENDS[k], HOME)
                end = _shoot(g, graph, traffic, e, w, node, how, latest)
                if end >= opens and _settled(traffic, i, wp.max(end, 0)) <= latest:
                    best = index
                    best_shot = how
                    arrival = _settled(traffic, i, end)
                    latest = arrival - 1
                    most_nodes = wp.min(most_nodes, taken + POLISH * int(arrival > e.early))
        taken += 1

        for k in range(e.manoeuvres.shape[0] * int(taken < most_nodes)):
            child = _run(g, graph, traffic, e, w, node, e.manoeuvres[k])
            child.parent = index
            if _soonest(child) <= latest:
                w.nodes[made] = child
                waiting = push(w.heap, waiting, _priority(w, child, opens), made)
                made += 1

    result_out[0] = arrival
    result_out[1] = taken
    if best >= 0:
        last = _shoot(g, graph, traffic, e, w, w.nodes[best], best_shot, e.latest)
        while best > 0:
            _run(g, graph, traffic, e, w, w.nodes[w.nodes[best].parent], w.nodes[best].manoeuvre)
            best = w.nodes[best].parent
        traffic.ends[i] = last
