"""Signed gaps between convex parts, as Warp functions.

`closest` picks the vertex and the edge that decide a gap. It branches and takes minima, which Warp
differentiates wrongly, so no gradient runs through it. `separation` then computes the gap from
that choice alone, smoothly.
"""

from __future__ import annotations

import warp as wp

from ppd_ros.physics.drives import planar, rotated
from ppd_ros.physics.world import ABSENT, LAYER, Geometry, Part

FAR = 1.0e9  # m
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
def placed(pose: wp.vec3, point: wp.vec2) -> wp.vec2:
    return planar(pose) + rotated(point, pose[2])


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
    g: Geometry, a: Part, pose_a: wp.vec3, b: Part, pose_b: wp.vec3
) -> tuple[Witness, Witness]:
    """a's vertices against b's edges: the nearest pair, and the edge of least overlap."""
    origin = rotated(planar(pose_a - pose_b), -pose_b[2])
    cos, sin = wp.cos(pose_a[2] - pose_b[2]), wp.sin(pose_a[2] - pose_b[2])
    nearest, shallowest = Witness(), Witness()
    nearest.gap = FAR
    shallowest.gap = -FAR
    for edge in range(b.count):
        start = g.vertices[b.first + edge]
        along = g.vertices[b.first + wp.where(edge + 1 == b.count, 0, edge + 1)] - start
        normal = g.normals[b.first + edge]
        lowest, deepest = float(FAR), wp.vec2()
        for k in range(a.count):
            own = g.vertices[a.first + k]
            turned = wp.vec2(cos * own[0] - sin * own[1], sin * own[0] + cos * own[1])
            offset = origin + turned - start
            height = wp.dot(offset, normal)
            if height < lowest:
                lowest, deepest = height, own
            if height >= 0.0 and height < nearest.gap:
                share = wp.dot(offset, along) / wp.max(wp.length_sq(along), 1.0e-12)
                foot = along * wp.clamp(share, 0.0, 1.0)
                distance = wp.length(offset - foot)
                if distance < nearest.gap:
                    nearest.gap = distance
                    nearest.vertex = own
                    nearest.anchor = start + foot
                    nearest.face = wp.where(share > 0.0 and share < 1.0, normal, wp.vec2())
        if b.count > 1 and lowest > shallowest.gap:
            shallowest.gap = lowest
            shallowest.vertex = deepest
            shallowest.anchor = start
            shallowest.face = normal
    return nearest, shallowest


@wp.func
def closest(g: Geometry, a: Part, pose_a: wp.vec3, b: Part, pose_b: wp.vec3) -> Witness:
    nearest, shallowest = _against_edges(g, a, pose_a, b, pose_b)
    other_nearest, other_shallowest = _against_edges(g, b, pose_b, a, pose_a)
    other_nearest.flipped = 1
    other_shallowest.flipped = 1
    if other_nearest.gap < nearest.gap:
        nearest = other_nearest
    if other_shallowest.gap > shallowest.gap:
        shallowest = other_shallowest
    if shallowest.gap < 0.0 and shallowest.gap > -FAR:  # no edge separates them
        nearest = shallowest
    nearest.radius = a.radius + b.radius
    nearest.gap -= nearest.radius
    return nearest


@wp.func
def separation(witness: Witness, pose_a: wp.vec3, pose_b: wp.vec3) -> Separation:
    own = wp.where(witness.flipped == 0, pose_a, pose_b)
    other = wp.where(witness.flipped == 0, pose_b, pose_a)
    vertex = placed(own, witness.vertex)
    offset = vertex - placed(other, witness.anchor)
    from_corner = offset / wp.sqrt(wp.length_sq(offset) + 1.0e-14)
    on_face = wp.length_sq(witness.face) > 0.5
    outward = wp.where(on_face, rotated(witness.face, other[2]), from_corner)
    normal = outward * wp.where(witness.flipped == 0, -1.0, 1.0)
    return Separation(wp.dot(offset, outward) - witness.radius, normal, vertex)


@wp.func
def may_meet(a: Part, pose_a: wp.vec3, b: Part, pose_b: wp.vec3, within: float) -> bool:
    """Whether two parts share a height and their bounding circles come `within` each other."""
    if a.low >= b.high or b.low >= a.high:
        return False
    apart = wp.length(placed(pose_a, a.center) - placed(pose_b, b.center))
    return apart < a.bound + b.bound + within


@wp.func
def gap_to_walls(g: Geometry, i: int, pose: wp.vec3, within: float) -> float:
    """The gap between body `i` at `pose` and the walls, or `within` if that is less."""
    body = g.bodies[i]
    least = float(within)
    low, high = near(planar(pose), body.reach + within, body.room)
    query, wall = wp.bvh_query_aabb(g.walls, low, high), int(0)
    while wp.bvh_query_next(query, wall):
        for part in range(body.first_part, body.end_part):
            least = wp.min(least, closest(g, g.parts[part], pose, g.parts[wall], wp.vec3()).gap)
    return least


@wp.func
def gap_between(
    g: Geometry, i: int, pose_i: wp.vec3, j: int, pose_j: wp.vec3, within: float
) -> float:
    """The gap between two bodies, or `within` if that is less."""
    least = float(within)
    if wp.length(planar(pose_i - pose_j)) < g.bodies[i].reach + g.bodies[j].reach + within:
        for own in range(g.bodies[i].first_part, g.bodies[i].end_part):
            for other in range(g.bodies[j].first_part, g.bodies[j].end_part):
                a, b = g.parts[own], g.parts[other]
                if may_meet(a, pose_i, b, pose_j, least):
                    least = wp.min(least, closest(g, a, pose_i, b, pose_j).gap)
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
