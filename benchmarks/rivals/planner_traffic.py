"""The planner's reservations: whether a timed path keeps clear of the walls and the other paths."""

from __future__ import annotations

import warp as wp

from benchmarks.rivals.errands import STEP
from ppd_ros.physics.drives import planar
from ppd_ros.physics.gaps import WALL, gap_between, gap_to_walls
from ppd_ros.physics.world import Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

UNPLANNED = -1  # in place of a path's last step


@wp.struct
class Traffic:
    paths: wp.array2d[wp.vec3]  # (objects, steps); headings are not wrapped
    ends: wp.array[int]  # the step from which each stays in its place
    margins: wp.array[float]  # m; two objects keep the lesser of theirs
    flight: float  # share of its top speed at which an unplanned object is expected to make way


@wp.func
def _pose_at(traffic: Traffic, j: int, last: int, step: float) -> wp.vec3:
    before = int(step)
    start, end = traffic.paths[j, wp.min(before, last)], traffic.paths[j, wp.min(before + 1, last)]
    return wp.lerp(start, end, step - float(before))


@wp.func
def _pace(g: Geometry, traffic: Traffic, j: int, first: int, last: int) -> float:
    """The farthest [m] that any point of `j` moves in one of these steps."""
    most = float(0.0)
    for step in range(first, last):
        move = traffic.paths[j, step + 1] - traffic.paths[j, step]
        most = wp.max(most, wp.length(planar(move)) + g.bodies[j].reach * wp.abs(move[2]))
    return most


@wp.func
def _given_way(g: Geometry, traffic: Traffic, j: int, step: float) -> float:
    """How far [m] a path may cut into the start of `j`, which must then be gone in time."""
    if traffic.ends[j] != UNPLANNED:
        return 0.0
    base = g.bases[j]
    delay = 0.5 * base.max_speed / base.max_accel
    if base.omni == 0:
        delay += 1.0 / base.max_turn_rate
    return traffic.flight * base.max_speed * wp.max(step * STEP - delay, 0.0)


@wp.func
def _keeps_apart(
    g: Geometry, traffic: Traffic, i: int, j: int, first: int, last: int, own_pace: float
) -> bool:
    """Conservative advancement, so that nothing touches between two samples either."""
    margin, pace, end = float(traffic.margins[i]), float(own_pace + 1.0e-6), int(0)
    if j != WALL:
        end = wp.clamp(traffic.ends[j], 0, last)
        margin = wp.min(margin, traffic.margins[j])
        pace += _pace(g, traffic, j, first, end)
    step = float(last)
    while step > float(first):
        pose, gap = _pose_at(traffic, i, last, step), float(0.0)
        within = pace * (step - float(first)) + 1.01 * margin
        if j == WALL:
            gap = gap_to_walls(g, i, pose, within)
        else:
            gap = gap_between(g, i, pose, j, _pose_at(traffic, j, end, step), within)
            gap += _given_way(g, traffic, j, step)
        if gap < margin:
            return False
        step -= gap / pace
    return True


@wp.func
def is_free(g: Geometry, traffic: Traffic, i: int, first: int, last: int) -> bool:
    """Whether the path of `i` is clear from step `first` to step `last`."""
    pace, steps = _pace(g, traffic, i, first, last), float(last - first)
    here = planar(traffic.paths[i, last])
    own = g.bodies[i].reach + traffic.margins[i] + steps * STEP * g.bases[i].max_speed
    for j in range(traffic.ends.shape[0]):
        there = planar(traffic.paths[j, wp.clamp(traffic.ends[j], 0, last)])
        within = own + g.bodies[j].reach + steps * STEP * g.bases[j].max_speed
        if j == i or wp.length_sq(there - here) > within * within:
            continue
        if not _keeps_apart(g, traffic, i, j, first, last, pace):
            return False
    return _keeps_apart(g, traffic, i, WALL, first, last, pace)


@wp.func
def free_from(g: Geometry, traffic: Traffic, i: int, place: wp.vec3) -> int:
    """The step from which no planned path comes near `i` in its `place` any more."""
    latest = int(0)
    for j in range(traffic.ends.shape[0]):
        margin = wp.min(traffic.margins[i], traffic.margins[j])
        step = float(traffic.ends[j])
        if j != i and step > float(latest):
            pace = _pace(g, traffic, j, 0, traffic.ends[j]) + 1.0e-6
            while step > float(latest):
                there = _pose_at(traffic, j, traffic.ends[j], step)
                apart = wp.length(planar(there - place)) - g.bodies[i].reach - g.bodies[j].reach
                gap = gap_between(g, i, place, j, there, wp.max(apart, 4.0 * margin))
                if gap < margin:
                    latest = int(step) + 1
                step -= gap / pace
                if gap < margin:
                    break
    return latest
