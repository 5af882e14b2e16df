"""Hybrid A*: a way for one body through a spot that is too tight for its graph's straight moves."""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp

from ppd_ros.navigation.car_moves import car_steps
from ppd_ros.navigation.heap import Heap, new_heap, pop, push
from ppd_ros.navigation.problem import COMFORT, FINENESSES, Kind
from ppd_ros.navigation.strides import Site, can_move
from ppd_ros.navigation.waypoints import Waypoints
from ppd_ros.navigation.work import Work
from ppd_ros.physics.drives import is_car, planar, rotated
from ppd_ros.physics.gaps import FAR, cross, near
from ppd_ros.physics.launch import Routine, shared

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

STEP, TURN = 0.2, np.radians(5.0)  # widths and rad of one step, at the coarsest
MOST_STATES = 60_000  # at the coarsest
SNUG_CELL = 0.15  # of the usual size
GREED = 2.0  # the weight of the way still to go
CHANGE_COST, SNUG_COST = 1.5, 3.0  # in steps: for a change of motion, and for passing closely
CUSP_COST = 6.0  # in steps, for a car's change of gear


@wp.struct
class Manoeuvre:
    body: int
    start: wp.vec3
    steps: wp.array[wp.vec3]  # that it may take, in its own frame
    cell: wp.vec3  # poses within one of these count as the same
    gap: float  # m to keep
    comfort: float  # m to keep where it can
    facing: wp.vec2  # the way that a car which turns round is to end up; else zero
    sight: float  # m within which it looks at waypoints
    tree: wp.uint64  # over the waypoints
    waypoints: wp.array[wp.vec3]  # x, y, and the distance from there to the nearest aim


@wp.struct
class States:
    poses: wp.array[wp.vec3]
    costs: wp.array[float]  # m
    parents: wp.array[int]
    steps: wp.array[int]  # the one that led there
    cells: wp.array[wp.vec3i]  # a hash table of those that were expanded
    taken: wp.array[wp.bool]
    result: wp.array[int]  # the last state, or -1; and how many there were


@wp.func
def _is_new(site: Site, m: Manoeuvre, states: States, pose: wp.vec3, take: bool) -> bool:
    """Where it is snug, a step gains little to the side, and the cells must tell that apart."""
    snug = not can_move(site, m.body, pose, pose, m.comfort)
    size = wp.cw_mul(m.cell, wp.where(snug, wp.vec3(SNUG_CELL, SNUG_CELL, 1.0), wp.vec3(1.0)))
    at = wp.cw_div(wp.vec3(pose[0], pose[1], pose[2] - wp.tau * wp.floor(pose[2] / wp.tau)), size)
    cell = wp.vec3i(int(wp.round(at[0])), int(wp.round(at[1])), 2 * int(wp.round(at[2])))
    cell[2] += int(snug)
    slot = wp.abs(cell[0] * 92821 + cell[1] * 68917 + cell[2] * 12007) % states.cells.shape[0]
    while states.taken[slot]:
        if states.cells[slot] == cell:
            return False
        slot = (slot + 1) % states.cells.shape[0]
    states.cells[slot] = cell
    states.taken[slot] = take
    return True


@wp.func
def _look(m: Manoeuvre, point: wp.vec2) -> tuple[float, int]:
    """The distance still to go, and the waypoint that it goes by."""
    low, high = near(point, m.sight, 0)
    query, k = wp.bvh_query_aabb(m.tree, low, high), int(0)
    least, best = float(0.5 * FAR), int(-1)
    while wp.bvh_query_next(query, k):
        distance = wp.length(planar(m.waypoints[k]) - point) + m.waypoints[k][2]
        if distance < least:
            least = distance
            best = k
    return least, best


@wp.func
def _turn_to_go(m: Manoeuvre, pose: wp.vec3) -> float:
    left = rotated(m.facing, -pose[2])
    return wp.where(m.facing == wp.vec2(), 0.0, wp.abs(wp.atan2(left[1], left[0])))


@wp.func
def _has_arrived(site: Site, m: Manoeuvre, pose: wp.vec3) -> bool:
    """Whether it can turn freely here, and drive straight on to an aim."""
    distance, k = _look(m, planar(pose))
    if wp.length_sq(m.facing) > 0.0:
        aside = wp.abs(cross(m.facing, planar(pose - m.start)))
        return _turn_to_go(m, pose) < m.cell[2] and aside < 2.0 * m.cell[0]
    if distance > m.sight or m.waypoints[wp.max(k, 0)][2] > 0.0:
        return False
    if not can_move(site, m.body, pose, pose + wp.vec3(0.0, 0.0, wp.tau), m.gap):
        return False
    aim = m.waypoints[k]
    heading = wp.atan2(aim[1] - pose[1], aim[0] - pose[0])
    here, there = wp.vec3(pose[0], pose[1], heading), wp.vec3(aim[0], aim[1], heading)
    return can_move(site, m.body, here, there, m.gap)


@wp.kernel
def _search(site: Site, m: Manoeuvre, states: States, heap: Heap) -> None:
    states.poses[0] = m.start
    waiting, count, unit = push(heap, 0, 0.0, 0), int(1), 2.0 * m.cell[0]
    while waiting > 0 and count + m.steps.shape[0] < states.poses.shape[0]:
        state = heap.nodes[0]
        waiting = pop(heap, waiting)
        pose = states.poses[state]
        if not _is_new(site, m, states, pose, True):
            continue
        if _has_arrived(site, m, pose):
            states.result[0] = state
            break
        for k in range(m.steps.shape[0]):
            shift = rotated(planar(m.steps[k]), pose[2])
            after = pose + wp.vec3(shift[0], shift[1], m.steps[k][2])
            if not _is_new(site, m, states, after, False):
                continue
            cost = wp.where(planar(m.steps[k]) == wp.vec2(), 0.4, 1.0)
            cost += wp.where(k == states.steps[state], 0.0, CHANGE_COST)
            cusp = state > 0 and m.steps[k][0] * m.steps[wp.max(states.steps[state], 0)][0] < 0.0
            cost += wp.where(cusp and is_car(site.g.bases[m.body]), CUSP_COST, 0.0)
            if not can_move(site, m.body, pose, after, m.comfort):
                if not can_move(site, m.body, pose, after, m.gap):
                    continue
                halfway = can_move(site, m.body, pose, after, 0.5 * (m.gap + m.comfort))
                cost += SNUG_COST * wp.where(halfway, 0.3, 1.0)
            states.poses[count] = after
            states.costs[count] = states.costs[state] + cost * unit
            states.parents[count] = state
            states.steps[count] = k
            distance, _ = _look(m, planar(after))
            distance += 2.0 * site.g.bases[m.body].min_turning_radius * _turn_to_go(m, after)
            waiting = push(heap, waiting, states.costs[count] + GREED * distance, count)
            count += 1
    states.result[1] = count


def manoeuvre(
    waypoints: Waypoints,
    site: Any,
    stop: tuple[int, float],
    to_go: np.ndarray,
    backward: bool,
    work: Work,
    share: float = 1.0,
    facing: float | None = None,
) -> bool:
    """Adds a way from a point and heading to `waypoints`, if it finds one in a `share` of its time.

    It ends near a waypoint whose distance `to_go` [m] is 0. A `backward` way is driven to `stop`.
    A car that is to end up `facing` another way [rad] ends in line with `stop`.
    """
    problem, kind, point = waypoints.problem, waypoints.kind, stop[0]
    points = waypoints.points[: len(to_go)]
    corners = shared(np.column_stack([points, np.zeros(len(points))]).astype(np.float32), wp.vec3)
    tree = wp.Bvh(corners, corners)
    m: Any = Manoeuvre()
    m.body, m.start = int(kind.members[0]), wp.vec3(*waypoints.points[point], stop[1])
    m.sight, m.tree = 1.4 * waypoints.spacing, tree.id
    m.facing = wp.vec2() if facing is None else wp.vec2(np.cos(facing), np.sin(facing))
    m.waypoints = shared(np.column_stack([points, to_go.clip(max=FAR)]).astype(np.float32), wp.vec3)
    states_left = int(share * MOST_STATES * 3**waypoints.fineness)
    # Where it runs out of steps to take before it runs out of time, it tries finer ones.
    for fineness in range(waypoints.fineness, FINENESSES):
        steps, m.cell = _steps(kind, 0.5**fineness, backward)
        m.steps = shared(steps.astype(np.float32), wp.vec3)
        m.gap = gap = float(min(waypoints.wall_gaps[point], problem.least_gap(kind, fineness)))
        m.comfort = max(gap, COMFORT * kind.width)
        poses, states = _run(site, m, states_left, kind.steers)
        work.steps["manoeuvre"] += states
        if len(poses):
            waypoints.add_chain(
                point, poses, gap - np.clip(gap - problem.clearance, 0, kind.rounding)
            )
            return True
        if (states_left := states_left - states) <= 2 * len(steps):
            break
    return False


def _steps(kind: Kind, scale: float, backward: bool) -> tuple[np.ndarray, wp.vec3]:
    """The steps that it may take, in its own frame, and the cell that suits them."""
    step, turn = STEP * kind.width * scale, TURN * scale
    if kind.steers:
        steps = car_steps(kind, step, turn, backward)
        turn, step = abs(steps[0][2]), abs(steps[2][0])
    else:
        reverses = kind.type.max_reverse_speed > 0
        sides = np.arange(8) / 4 if kind.slides else np.arange(1 + reverses) + backward
        shifts = [(step * np.cos(side), step * np.sin(side), 0) for side in sides * np.pi]
        steps = np.array(shifts + [(0, 0, turn), (0, 0, -turn)] * bool(kind.period))
    return steps, wp.vec3(step / 2, step / 2, turn)


def _run(site: Any, m: Any, size: int, arcs: bool) -> tuple[np.ndarray, int]:
    """The poses at which the way changes its motion, if there is one; and the count of states."""
    states: Any = States()
    for name, field in States.vars.items():  # type: ignore[attr-defined]
        length = 2 * size if name in ("cells", "taken") else size
        setattr(states, name, wp.zeros(length, field.type.dtype, device="cpu"))
    result, parents, taken = (
        each.numpy() for each in (states.result, states.parents, states.steps)
    )
    result[0] = taken[0] = -1
    Routine(_search, site, m, states, new_heap(size))()
    way, state, following, poses = list[int](), result[0], -1, states.poses.numpy()
    while state >= 0:
        bent = arcs and way and abs(poses[state, 2] - poses[way[-1], 2]) > np.pi / 2
        if taken[state] != following or state == 0 or bent:
            way.append(state)
        state, following = parents[state] if state else -1, taken[state]
    return poses[way[::-1]].astype(float), int(result[1])
