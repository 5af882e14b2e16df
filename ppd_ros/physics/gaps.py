"""Signed gaps between convex parts, as Warp functions.

`witness_of` picks the vertex and the edge that decide a gap. It branches and takes minima, which
Warp differentiates wrongly, so no gradient runs through it. `separation` then computes the gap from
that choice alone, smoothly.
"""

from __future__ import annotations

import warp as wp

from ppd_ros.physics.drives import planar
from ppd_ros.physics.frames import (
    ROOM,
    Frame,
    frame_of,
    origin_of,
    placed,
    seen_from,
    turned,
    turned_back,
)
from ppd_ros.physics.world import ABSENT, LAYER, Convex, Geometry

FAR = 1.0e9  # m
TIE = 2.0e-5  # m; rounding may hide which of two features is the nearer by this much
WALL = -1  # in place of a body's index


@wp.struct
class Witness:
    """The features of two parts, a and b, that are nearest or deepest."""

    gap: float
    flipped: int  # 0: `vertex` is a's and `anchor` is b's. 1: the other way round
    vertex: wp.vec2  # in its own body's frame
    anchor: wp.vec2  # in the other's frame: a corner, or a point of a face
    face: wp.vec2  # that face's outward normal; zero for a corner
    radius: float  # both parts' together


@wp.struct
class Separation:
    gap: float  # m; negative where the parts overlap
    normal: wp.vec2  # from a toward b
    point: wp.vec2  # on the line along which they would touch


@wp.func
def cross(a: wp.vec2, b: wp.vec2) -> float:
    return a[0] * b[1] - a[1] * b[0]


@wp.func
def wrapped(angle: float, period: float) -> float:
    """The shortest turn that equals `angle`, for headings that repeat every `period` (0: any)."""
    if period == 0.0:
        return 0.0
    return angle - period * wp.round(angle / period)


@wp.func
def nearest_on_segment(point: wp.vec2, start: wp.vec2, end: wp.vec2) -> wp.vec2:
    along = end - start
    share = wp.dot(point - start, along) / wp.max(wp.length_sq(along), 1.0e-12)
    return start + along * wp.clamp(share, 0.0, 1.0)


@wp.func
def near(center: wp.vec2, radius: float, layer: int) -> tuple[wp.vec3, wp.vec3]:
    """The corners of a box for a tree search."""
    middle = wp.vec3(center[0], center[1], float(layer) * LAYER)
    return middle - wp.vec3(radius, radius, 1.0), middle + wp.vec3(radius, radius, 1.0)


@wp.func
def _against_edges(
    g: Geometry, a: Convex, b: Convex, seen: Frame, flipped: int, nearest: Witness, widest: Witness
) -> tuple[Witness, Witness]:
    """Improves on two witnesses with a's vertices, `seen` from b, and b's edges.

    The `widest` is the edge whose line leaves the greatest gap. Between convex parts the `nearest`
    pair lies on that edge too, so few others need a closer look.
    """
    pair, line = nearest, widest
    for edge in range(b.first, b.first + b.count):
        start, normal = g.vertices[edge], g.normals[edge]
        across, lowest, deepest = turned_back(seen, normal), float(FAR), int(0)
        for k in range(a.first, a.first + a.count):
            height = wp.dot(g.vertices[k], across)
            deepest = wp.where(height < lowest, k, deepest)
            lowest = wp.where(height < lowest, height, lowest)
        gap = lowest + wp.dot(origin_of(seen) - start, normal)
        if gap < line.gap - TIE:
            continue
        if b.count > 1 and gap > line.gap:
            line = Witness(gap, flipped, g.vertices[deepest], start, normal, 0.0)
        if gap < -TIE:
            continue
        along = g.vertices[wp.where(edge + 1 == b.first + b.count, b.first, edge + 1)] - start
        for k in range(a.first, a.first + a.count):
            if wp.dot(g.vertices[k], across) < lowest + TIE:
                offset = placed(seen, g.vertices[k]) - start
                share = wp.dot(offset, along) / wp.max(wp.length_sq(along), 1.0e-12)
                foot = along * wp.clamp(share, 0.0, 1.0)
                distance = wp.length(offset - foot)
                if distance < pair.gap:
                    face = wp.where(share > 0.0 and share < 1.0, normal, wp.vec2())
                    pair = Witness(distance, flipped, g.vertices[k], start + foot, face, 0.0)
    return pair, line


@wp.func
def witness_of(g: Geometry, a: Convex, frame_a: Frame, b: Convex, frame_b: Frame) -> Witness:
    nearest, widest = Witness(), Witness()
    nearest.gap = FAR
    widest.gap = -FAR
    nearest, widest = _against_edges(g, a, b, seen_from(frame_b, frame_a), 0, nearest, widest)
    if nearest.gap > widest.gap + 0.1 * TIE:  # or else nothing can be nearer
        nearest, widest = _against_edges(g, b, a, seen_from(frame_a, frame_b), 1, nearest, widest)
    if widest.gap < 0.0 and widest.gap > -FAR:  # no edge separates them
        nearest = widest
    nearest.radius = a.radius + b.radius
    nearest.gap -= nearest.radius
    return nearest


@wp.func
def closest(g: Geometry, a: Convex, pose_a: wp.vec3, b: Convex, pose_b: wp.vec3) -> Witness:
    return witness_of(g, a, frame_of(pose_a), b, frame_of(pose_b))


@wp.func
def separation(witness: Witness, frame_a: Frame, frame_b: Frame) -> Separation:
    own = wp.where(witness.flipped == 0, frame_a, frame_b)
    other = wp.where(witness.flipped == 0, frame_b, frame_a)
    vertex = placed(own, witness.vertex)
    offset = vertex - placed(other, witness.anchor)
    from_corner = offset / wp.sqrt(wp.length_sq(offset) + 1.0e-14)
    on_face = wp.length_sq(witness.face) > 0.5
    outward = wp.where(on_face, turned(other, witness.face), from_corner)
    normal = outward * wp.where(witness.flipped == 0, -1.0, 1.0)
    return Separation(wp.dot(offset, outward) - witness.radius, normal, vertex)


@wp.func
def may_meet(a: Convex, frame_a: Frame, b: Convex, frame_b: Frame, within: float) -> bool:
    """Whether two parts share a height and their bounding circles come `within` each other."""
    if a.low >= b.high or b.low >= a.high:
        return False
    apart = wp.length(placed(frame_a, a.center) - placed(frame_b, b.center))
    return apart < a.bound + b.bound + within


@wp.func
def gap_to_walls(g: Geometry, i: int, pose: wp.vec3, within: float) -> float:
    """The gap between body `i` at `pose` and the walls, or `within` if that is less."""
    body, frame = g.bodies[i], frame_of(pose)
    least = float(within)
    low, high = near(planar(pose), body.reach + within, body.room)
    query, wall = wp.bvh_query_aabb(g.walls, low, high), int(0)
    while wp.bvh_query_next(query, wall):
        for part in range(body.first_part, body.end_part):
            least = wp.min(least, witness_of(g, g.parts[part], frame, g.parts[wall], ROOM).gap)
    return least


@wp.func
def gap_between(
    g: Geometry, i: int, pose_i: wp.vec3, j: int, pose_j: wp.vec3, within: float
) -> float:
    """The gap between two bodies, or `within` if that is less."""
    least = float(within)
    if wp.length(planar(pose_i - pose_j)) < g.bodies[i].reach + g.bodies[j].reach + within:
        frame_i, frame_j = frame_of(pose_i), frame_of(pose_j)
        for own in range(g.bodies[i].first_part, g.bodies[i].end_part):
            for other in range(g.bodies[j].first_part, g.bodies[j].end_part):
                a, b = g.parts[own], g.parts[other]
                if may_meet(a, frame_i, b, frame_j, least):
                    least = wp.min(least, witness_of(g, a, frame_i, b, frame_j).gap)
    return least


@wp.func
def gap_to_all(
    g: Geometry, i: int, pose: wp.vec3, poses: wp.array[wp.vec3], within: float
) -> float:
    """The gap between body `i`, tried at `pose`, and everything else in its run."""
    least = gap_to_walls(g, i, pose, within)
    for j in range(g.bodies[i].first, g.bodies[i].end):
        if j != i and g.roles[j] != ABSENT:
            least = gap_between(g, i, pose, j, poses[j], least)
    return least
