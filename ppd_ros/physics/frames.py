"""Poses with their cosine and sine worked out once, since those cost more than a gap does."""

from __future__ import annotations

from typing import TypeAlias

import warp as wp

Frame: TypeAlias = wp.vec4  # x, y, and the cosine and sine of the heading
ROOM = wp.vec4(0.0, 0.0, 1.0, 0.0)  # the frame of the walls


@wp.func
def frame_of(pose: wp.vec3) -> Frame:
    return Frame(pose[0], pose[1], wp.cos(pose[2]), wp.sin(pose[2]))


@wp.func
def origin_of(frame: Frame) -> wp.vec2:
    return wp.vec2(frame[0], frame[1])


@wp.func
def turned(frame: Frame, v: wp.vec2) -> wp.vec2:
    return wp.vec2(frame[2] * v[0] - frame[3] * v[1], frame[3] * v[0] + frame[2] * v[1])


@wp.func
def turned_back(frame: Frame, v: wp.vec2) -> wp.vec2:
    return wp.vec2(frame[2] * v[0] + frame[3] * v[1], frame[2] * v[1] - frame[3] * v[0])


@wp.func
def placed(frame: Frame, point: wp.vec2) -> wp.vec2:
    return origin_of(frame) + turned(frame, point)


@wp.func
def seen_from(viewer: Frame, frame: Frame) -> Frame:
    origin = turned_back(viewer, origin_of(frame) - origin_of(viewer))
    heading = turned_back(viewer, wp.vec2(frame[2], frame[3]))
    return Frame(origin[0], origin[1], heading[0], heading[1])
