"""Strides: short pieces of one body's motion, and whether the floor that they cover is shared."""

from __future__ import annotations

import warp as wp

from ppd_ros.physics.frames import ROOM, Frame, frame_of, origin_of, placed, turned_back
from ppd_ros.physics.gaps import FAR, cross, near, nearest_on_segment, separation, witness_of
from ppd_ros.physics.world import Convex, Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

WIDEST_TURN = 0.27  # rad in one stride


@wp.struct
class Stride:
    """It covers the convex hull of each part at two poses, grown by `pad`."""

    first: Frame
    last: Frame
    pad: float  # m
    body: int  # whose footprint it has


@wp.struct
class Site:
    """What no order of moves can change."""

    g: Geometry
    fixed: wp.array[Stride]  # the bodies that stay where they are


@wp.func
def stride_of(g: Geometry, body: int, first: wp.vec3, last: wp.vec3, pad: float) -> Stride:
    turn = last[2] - first[2]
    bulge = g.bodies[body].reach * turn * turn / 8.0  # of a corner's arc, beyond its chord
    part = g.parts[g.bodies[body].first_part]
    centred = part.inner == g.bodies[body].reach
    return Stride(frame_of(first), frame_of(last), pad + wp.where(centred, 0.0, bulge), body)


@wp.func
def between_segments(a: wp.vec2, b: wp.vec2, c: wp.vec2, d: wp.vec2) -> float:
    """The distance [m] from the segment ab to cd."""
    straddles = cross(b - a, c - a) * cross(b - a, d - a) < 0.0
    if straddles and cross(d - c, a - c) * cross(d - c, b - c) < 0.0:
        return 0.0
    ours = wp.min(
        wp.length_sq(a - nearest_on_segment(a, c, d)), wp.length_sq(b - nearest_on_segment(b, c, d))
    )
    theirs = wp.min(
        wp.length_sq(c - nearest_on_segment(c, a, b)), wp.length_sq(d - nearest_on_segment(d, a, b))
    )
    return wp.sqrt(wp.min(ours, theirs))


@wp.func
def _extent(g: Geometry, part: Convex, stride: Stride, axis: wp.vec2) -> float:
    first, last = turned_back(stride.first, axis), turned_back(stride.last, axis)
    before, after = wp.dot(origin_of(stride.first), axis), wp.dot(origin_of(stride.last), axis)
    most = float(-FAR)
    for v in range(part.first, part.first + part.count):
        corner = g.vertices[v]
        most = wp.max(most, wp.max(before + wp.dot(corner, first), after + wp.dot(corner, last)))
    return most + part.radius + stride.pad


@wp.func
def _divides(g: Geometry, a: Convex, one: Stride, b: Convex, other: Stride, axis: wp.vec2) -> bool:
    return _extent(g, a, one, axis) + _extent(g, b, other, -axis) < 0.0


@wp.func
def _parts_meet(g: Geometry, a: Convex, one: Stride, b: Convex, other: Stride) -> bool:
    """True unless a separating axis is found: across the gap at their ends, or their motion."""
    for ends in range(4):
        here = wp.where(ends % 2 == 0, one.first, one.last)
        there = wp.where(ends == 0 or ends == 3, other.first, other.last)
        witness = witness_of(g, a, here, b, there)
        if witness.gap < one.pad + other.pad:
            return True
        if _divides(g, a, one, b, other, separation(witness, here, there).normal):
            return False
    for mover in range(2):
        along = origin_of(wp.where(mover == 0, one.last - one.first, other.last - other.first))
        axis = wp.normalize(wp.vec2(-along[1], along[0]))
        aside = _divides(g, a, one, b, other, axis) or _divides(g, a, one, b, other, -axis)
        if aside and wp.length_sq(along) > 0.0:
            return False
    return True


@wp.func
def meet(g: Geometry, one: Stride, other: Stride) -> bool:
    """Whether two strides share any floor, at a height that both take up."""
    for own in range(g.bodies[one.body].first_part, g.bodies[one.body].end_part):
        for theirs in range(g.bodies[other.body].first_part, g.bodies[other.body].end_part):
            a, b = g.parts[own], g.parts[theirs]
            if a.low < b.high and b.low < a.high:
                apart = between_segments(
                    placed(one.first, a.center),
                    placed(one.last, a.center),
                    placed(other.first, b.center),
                    placed(other.last, b.center),
                )
                apart -= one.pad + other.pad
                if apart < a.inner + b.inner:
                    return True
                if apart < a.bound + b.bound and _parts_meet(g, a, one, b, other):
                    return True
    return False


@wp.func
def is_free(site: Site, stride: Stride) -> bool:
    """Whether a stride keeps its pad from the walls and the fixed bodies."""
    body, start, end = site.g.bodies[stride.body], origin_of(stride.first), origin_of(stride.last)
    reach = body.reach + stride.pad
    low, high = near(0.5 * (start + end), reach + 0.5 * wp.length(end - start), body.room)
    query, wall = wp.bvh_query_aabb(site.g.walls, low, high), int(0)
    while wp.bvh_query_next(query, wall):
        ends = site.g.vertices[2 * wall], site.g.vertices[2 * wall + 1]
        if between_segments(start, end, ends[0], ends[1]) >= reach:
            continue
        for part in range(body.first_part, body.end_part):
            still = Stride(ROOM, ROOM, 0.0, 0)
            if _parts_meet(site.g, site.g.parts[part], stride, site.g.parts[wall], still):
                return False
    for k in range(site.fixed.shape[0]):
        if meet(site.g, stride, site.fixed[k]):
            return False
    return True


@wp.func
def can_move(site: Site, body: int, first: wp.vec3, last: wp.vec3, gap: float) -> bool:
    """Whether a body keeps `gap` [m] from all that is fixed, on a straight move or a turn."""
    count = 1 + int(wp.abs(last[2] - first[2]) / WIDEST_TURN)
    step = (last - first) / float(count)
    for k in range(count):
        before = first + step * float(k)
        if not is_free(site, stride_of(site.g, body, before, before + step, gap)):
            return False
    return True
