"""Hops, the pieces of a recovery path, and what lies in their way.

An omnidirectional base slides and turns at once; a differential drive turns, drives straight, and
turns again. Walls and bodies that cannot move bar the way. Others only charge a toll, so that a
path shows who has to make room.
"""

from __future__ import annotations

import warp as wp

from ppd_ros.physics.drives import Base, planar
from ppd_ros.physics.gaps import FAR, gap_between, gap_to_walls, wrapped
from ppd_ros.physics.world import ABSENT, DRIVEN, Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

LOOK = 0.3  # m; gaps are measured up to here
LEAST_STEP = 0.02  # m between checks along a hop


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


@wp.func
def slack_at(g: Geometry, q: Query, pose: wp.vec3) -> wp.vec3:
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
def span_of(g: Geometry, q: Query, change: wp.vec3) -> float:
    """How far [m] any point of the outline moves at most. A disc's does not when it turns."""
    body = g.bodies[q.body]
    swing = wp.where(body.reach > body.half_width + 1.0e-4, body.reach, 0.0)
    return wp.length(planar(change)) + swing * wp.abs(change[2])


@wp.func
def slide(g: Geometry, q: Query, start: wp.vec3, end: wp.vec3) -> float:
    """The greatest toll on the straight line between two poses; FAR if it is barred."""
    span, done, toll = span_of(g, q, end - start) + 1.0e-6, float(0.0), float(0.0)
    while done < 2.0 * span:
        slack = slack_at(g, q, wp.lerp(start, end, wp.min(done / span, 1.0)))
        if slack[0] < 0.0:
            return FAR
        toll = wp.max(toll, slack[2])
        step = wp.max(wp.min(slack[0], wp.where(toll > 0.0, FAR, slack[1])), LEAST_STEP)
        done = wp.where(done >= span, FAR, wp.min(done + step, span))
    return toll


@wp.func
def corners_of(base: Base, start: wp.vec3, end: wp.vec3) -> tuple[wp.vec3, wp.vec3, wp.vec3]:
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
def hop(g: Geometry, q: Query, near_root: wp.vec3, far: wp.vec3) -> float:
    start = wp.where(q.backward == 1, far, near_root)
    first, second, last = corners_of(
        g.bases[q.body], start, wp.where(q.backward == 1, near_root, far)
    )
    toll = slide(g, q, first, second)
    if toll < FAR and first[2] != start[2]:
        toll = wp.max(toll, slide(g, q, start, first))
    if toll < FAR and last[2] != second[2]:
        toll = wp.max(toll, slide(g, q, second, last))
    return toll


@wp.kernel
def measure_lane(
    g: Geometry,
    body: int,
    lane: wp.array[wp.vec3],
    poses_in: wp.array[wp.vec3],
    roles_in: wp.array[int],
    uncertainty_in: wp.array[float],
    gaps_out: wp.array2d[float],
) -> None:
    """The gap between `body` at each pose of `lane` and every other body."""
    k, j = wp.tid()
    gaps_out[k, j] = LOOK
    if j != body and roles_in[j] != ABSENT:
        unsure = uncertainty_in[j]
        gaps_out[k, j] = gap_between(g, body, lane[k], j, poses_in[j], LOOK + unsure) - unsure
