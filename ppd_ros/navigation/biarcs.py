"""Biarcs: how a car gets from one pose to another in one gear, by two arcs with equal chords.

If the pose turns by Δ, and its mean heading is δ off the line between the two points, the arcs
turn by Δ/2 - 2δ and Δ/2 + 2δ. A biarc driven backward is the biarc of the reverse motion.
"""

from __future__ import annotations

import numpy as np
import warp as wp

from ppd_ros.physics.drives import Base, planar, rotated
from ppd_ros.physics.gaps import wrapped
from ppd_ros.physics.launch import launch, shared

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

RESERVE = 1.15  # a plan's least radius over the car's, which leaves steering to correct errors with
BOW_SAMPLES = 8


@wp.struct
class Biarc:
    chord: float  # m, of each arc; negative in reverse
    first: float  # rad that each arc turns by
    second: float


@wp.func
def biarc_of(heading: float, motion: wp.vec3) -> Biarc:
    chord = rotated(planar(motion), -heading - 0.5 * motion[2])
    off = wrapped(-wp.atan2(chord[1], chord[0]), wp.pi)
    each = wp.sign(chord[0]) * wp.length(chord) / (2.0 * wp.cos(0.25 * motion[2]))
    biarc = Biarc()
    biarc.chord = each
    biarc.first = 0.5 * motion[2] - 2.0 * off
    biarc.second = 0.5 * motion[2] + 2.0 * off
    return biarc


@wp.func
def _sinc(angle: float) -> float:
    return wp.where(wp.abs(angle) < 1.0e-3, 1.0, wp.sin(angle) / angle)


@wp.func
def length_of(biarc: Biarc) -> float:
    return wp.abs(biarc.chord) * (1.0 / _sinc(0.5 * biarc.first) + 1.0 / _sinc(0.5 * biarc.second))


@wp.func
def can_steer(base: Base, chord: float, turn: float) -> bool:
    """Whether a plan may hold an arc with this chord [m] and turn [rad]."""
    least_chord = (
        2.0 * RESERVE * base.min_turning_radius * wp.sin(0.5 * wp.min(wp.abs(turn), wp.pi))
    )
    return least_chord <= 1.01 * wp.abs(chord)


@wp.func
def _on_arc(pose: wp.vec3, chord: float, turn: float, share: float) -> wp.vec3:
    ahead = chord * share * _sinc(0.5 * share * turn) / _sinc(0.5 * turn)
    shift = rotated(wp.vec2(ahead, 0.0), pose[2] + 0.5 * share * turn)
    return pose + wp.vec3(shift[0], shift[1], share * turn)


@wp.func
def on_biarc(pose: wp.vec3, motion: wp.vec3, share: float) -> wp.vec3:
    """The pose after a `share` of the way."""
    biarc = biarc_of(pose[2], motion)
    if share <= 0.5:
        return _on_arc(pose, biarc.chord, biarc.first, 2.0 * share)
    return _on_arc(pose + motion, -biarc.chord, -biarc.second, 2.0 - 2.0 * share)


@wp.func
def bow_of(pose: wp.vec3, motion: wp.vec3, reach: float) -> float:
    """How far [m] any point within `reach` strays from the line between its two ends."""
    most, ahead = float(0.0), wp.vec2(reach, 0.0)
    first, last = rotated(ahead, pose[2]), rotated(ahead, pose[2] + motion[2])
    for k in range(1, BOW_SAMPLES):
        share = float(k) / float(BOW_SAMPLES)
        there = on_biarc(pose, motion, share)
        swing = wp.length(rotated(ahead, there[2]) - wp.lerp(first, last, share))
        most = wp.max(most, wp.length(planar(there - pose - share * motion)) + swing)
    return 1.1 * most  # for what lies between the samples


@wp.kernel
def _place(
    poses_in: wp.array[wp.vec3],
    motions_in: wp.array[wp.vec3],
    shares_in: wp.array[float],
    poses_out: wp.array[wp.vec3],
) -> None:
    k = wp.tid()
    poses_out[k] = on_biarc(poses_in[k], motions_in[k], shares_in[k])


def on_biarcs(poses: np.ndarray, motions: np.ndarray, shares: np.ndarray) -> np.ndarray:
    result = np.empty(poses.shape, np.float32)
    inputs = (shared(each.astype(np.float32), wp.vec3) for each in (poses, motions))
    launch(_place, len(poses), *inputs, shared(shares.astype(np.float32)), shared(result, wp.vec3))
    return result
