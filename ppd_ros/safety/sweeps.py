"""Sweeps: where a body goes if it follows a command for one period, and then brakes."""

from __future__ import annotations

import warp as wp

from ppd_ros.physics.drives import Base, moved, planar, respond, rotated
from ppd_ros.physics.gaps import cross
from ppd_ros.physics.world import Convex, Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

SAMPLES = 9  # poses along a sweep
FINEST_TURN = 0.05  # rad in one step of integrating it
BULGE = 0.15  # a little over the 1/8 of an arc at constant speed
Sweep = wp.types.matrix((SAMPLES, 3), float)  # poses in the frame of the body's present pose


@wp.struct
class Limits:
    period: float  # s for which a command acts before the next can replace it
    gain_error: float
    delay_error: float  # s


@wp.func
def stopping_time(base: Base, v: wp.vec3) -> float:
    return wp.max(wp.length(planar(v)) / base.max_accel, wp.abs(v[2]) / base.max_turn_accel)


@wp.func
def sweep_of(base: Base, limits: Limits, velocity: wp.vec3, command: wp.vec3) -> Sweep:
    sweep = Sweep()
    after = respond(base, velocity, command, limits.period)
    pose = moved(wp.vec3(), velocity, after, limits.period)
    sweep[0] = pose
    pose = moved(pose, after, after, limits.delay_error)
    # Even steps of velocity overstate the distance, since real braking is steepest at first.
    dt = (stopping_time(base, after) + 3.0 * base.lag) / float(SAMPLES - 2)
    for k in range(1, SAMPLES - 1):
        steps = wp.min(1 + int(wp.abs(after[2]) * dt / FINEST_TURN), 64)
        for _ in range(steps):
            before = after
            after = respond(base, before, wp.vec3(), dt / float(steps))
            pose = moved(pose, before, after, dt / float(steps))
        sweep[k] = pose
    sweep[SAMPLES - 1] = moved(pose, after, after, base.lag)
    return sweep


@wp.func
def sweep_error(limits: Limits) -> float:
    """The share by which a sweep may be off: braking distances go with the square of the gain."""
    return (1.0 + limits.gain_error) * (1.0 + limits.gain_error) - 1.0


@wp.func
def spread_of(limits: Limits, reach: float, sweep: Sweep) -> float:
    most = float(0.0)
    for k in range(SAMPLES):
        most = wp.max(most, wp.length(planar(sweep[k])) + reach * wp.abs(sweep[k][2]))
    return most * (1.0 + 1.5 * sweep_error(limits))


@wp.func
def support_of(g: Geometry, part: Convex, normal: wp.vec2) -> float:
    most = float(-1.0e9)
    for v in range(part.first, part.first + part.count):
        most = wp.max(most, wp.dot(g.vertices[v], normal))
    return most


@wp.func
def advance(g: Geometry, limits: Limits, part: Convex, normal: wp.vec2, sweep: Sweep) -> float:
    """How far [m] a part may get along `normal`, in the body frame, during a sweep."""
    support, error, most = support_of(g, part, normal), sweep_error(limits), float(0.0)
    for k in range(SAMPLES):
        pose = sweep[k]
        before = pose - sweep[wp.max(k - 1, 0)] * float(k > 0)
        step = wp.max(wp.abs(before), wp.abs(sweep[wp.min(k + 1, SAMPLES - 1)] - pose))
        shift = wp.cw_mul(planar(pose), normal)
        along = shift[0] + shift[1] + error * (wp.abs(shift[0]) + wp.abs(shift[1]))
        turned = rotated(normal, -pose[2])
        for v in range(part.first, part.first + part.count):
            corner = g.vertices[v]
            swing = wp.dot(corner, turned) + error * wp.abs(cross(corner, turned) * pose[2])
            # Between samples a corner follows an arc, which bulges beyond them.
            bulge = BULGE * step[2] * (wp.length(corner) * step[2] + 2.0 * wp.length(planar(step)))
            most = wp.max(most, along + swing + bulge - support)
    return most
