"""How far two bodies have to go round each other.

A desk and a chair that stand on each other's places gain nothing by any small move, if progress is
measured body by body. Measured on the *offset* between them, which has to circle to its final
value, there is a way downhill. Steering sees that way, and is trained with it.
"""

from __future__ import annotations

import warp as wp

from ppd_ros.physics.contacts import Contact
from ppd_ros.physics.drives import planar
from ppd_ros.physics.gaps import cross
from ppd_ros.physics.world import DRIVEN, Geometry

wp.set_module_options({"enable_backward": False})

PASSING_GAP = 0.1  # m
GIRTH = 0.6  # m, the typical radius of two bodies together
SIDE_ANGLE = 0.3  # rad; an offset that turns less than this stays on its side


@wp.struct
class Orbit:
    extra: float  # m by which the way round is longer than the straight one
    slope: wp.vec2  # of `extra`, in the first body's position
    angle: float  # rad through which the offset still has to turn


@wp.func
def orbit(
    g: Geometry, i: int, contact: Contact, poses: wp.array[wp.vec3], places: wp.array[wp.vec3]
) -> Orbit:
    """Bends the offset's straight way until it clears the true outline of the other body."""
    j = contact.other
    now = planar(poses[i] - poses[j])
    final = planar(places[i] - wp.where(g.roles[j] == DRIVEN, places[j], poses[j]))
    straight, length = wp.normalize(final - now), wp.length(final - now)
    normal, gap = contact.normal, contact.witness.gap
    result = Orbit()
    result.angle = wp.atan2(cross(now, final), wp.dot(now, final))
    tangent = wp.vec2(normal[1], -normal[0]) * wp.sign(result.angle)
    clears = wp.asin(GIRTH / (GIRTH + wp.max(gap - PASSING_GAP, 0.0)))
    bend = clears - wp.atan2(wp.dot(straight, tangent), wp.dot(straight, normal))
    # It matters only if the final offset lies beyond the gap, and round to another side.
    beyond = wp.clamp((length * wp.dot(straight, normal) - gap + 0.05) / 0.1, 0.0, 1.0)
    weight = beyond * wp.clamp(wp.abs(result.angle) / SIDE_ANGLE - 1.0, 0.0, 1.0)
    if bend > 0.0:
        result.slope = (straight - normal * wp.cos(clears) - tangent * wp.sin(clears)) * weight
        result.extra = 0.6 * wp.min(length, 2.0) * (1.0 - wp.cos(bend)) * weight
    return result
