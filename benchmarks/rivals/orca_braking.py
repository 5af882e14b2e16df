"""ORCA knows nothing of turning or inertia, so a last check keeps every object able to stop."""

from __future__ import annotations

import math

import torch
import warp as wp

from benchmarks.rivals.errands import STEP
from ppd_ros.physics.drives import Base, moved, planar, respond
from ppd_ros.physics.gaps import gap_to_all
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import Geometry, World

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

LOOKS = 2  # at the gaps in each step; with one, corners that pass each other can graze unseen
ROUNDING = 1.0e-5  # m by which a gap may seem to shrink in single precision
CREEP = 0.2  # m/s at which a differential drive shuffles, to make room for a turn
IDLE = 0.05  # m/s below which a move matters less than the turn that goes with it
FALLBACKS = 6  # that `_fallback` knows


@wp.func
def _least_gap(
    g: Geometry,
    i: int,
    pose: wp.vec3,
    velocity: wp.vec3,
    command: wp.vec3,
    paths: wp.array2d[wp.vec3],
    within: float,
) -> float:
    """Writes body i's path if it follows `command` for a step and then brakes.

    Returns its least gap on that path to the walls and the other `paths`, up to `within` [m].
    """
    x, v, least = wp.vec3(pose), wp.vec3(velocity), float(within)
    for step in range(paths.shape[0] // LOOKS):
        after = respond(g.bases[i], v, command * float(step == 0), STEP)
        end = moved(x, v, after, STEP)
        for look in range(LOOKS):
            k = step * LOOKS + look
            paths[k, i] = wp.lerp(x, end, float(look + 1) / float(LOOKS))
            if least > 0.0:
                least = gap_to_all(g, i, paths[k, i], paths[k], least)
        x = end
        v = after
    return least


@wp.func
def _fallback(base: Base, wanted: wp.vec3, k: int) -> wp.vec3:
    """What to try in order: `wanted`, its move (last if idle), its turn, that with a shuffle."""
    if k == 0:
        return wanted
    if k == wp.where(wp.length(planar(wanted)) > IDLE, 1, FALLBACKS - 1):
        return wp.vec3(wanted[0], wanted[1], 0.0)
    shuffle = wp.where(k == 3, CREEP, wp.where(k == 4, -CREEP, 0.0))
    return wp.vec3(shuffle * float(1 - base.omni), 0.0, wanted[2])


@wp.kernel
def _hold_back(
    g: Geometry,
    poses_in: wp.array[wp.vec3],
    velocities_in: wp.array[wp.vec3],
    gaps_in: wp.array[float],
    paths: wp.array2d[wp.vec3],
    commands: wp.array[wp.vec3],
) -> None:
    for i in range(commands.shape[0]):
        _least_gap(g, i, poses_in[i], velocities_in[i], wp.vec3(), paths, 0.0)
    for i in range(commands.shape[0]):
        pose, velocity, wanted = poses_in[i], velocities_in[i], wp.vec3(commands[i])
        if _least_gap(g, i, pose, velocity, wanted, paths, gaps_in[i]) >= gaps_in[i]:
            continue
        # A gap that is too small already must only not shrink.
        least = _least_gap(g, i, pose, velocity, wp.vec3(), paths, gaps_in[i]) - ROUNDING
        command = wp.vec3()
        for k in range(FALLBACKS):
            trial = _fallback(g.bases[i], wanted, k)
            if _least_gap(g, i, pose, velocity, trial, paths, gaps_in[i]) >= least:
                command = trial
                break
        _least_gap(g, i, pose, velocity, command, paths, 0.0)
        commands[i] = command


def hold_back(
    world: World,
    poses: torch.Tensor,
    velocities: torch.Tensor,
    gaps: torch.Tensor,
    commands: torch.Tensor,
) -> None:
    """Drops from `commands` each turn or move after which braking would leave less than `gaps`.

    Objects decide in turn, each knowing how the others would brake.
    """
    kinds = world.scenes[0].groups
    seconds = max(max(k.max_speed / k.max_accel, k.max_turn_rate / k.max_turn_accel) for k in kinds)
    paths = torch.empty(LOOKS * (1 + math.ceil(seconds / STEP)), world.size, 3)
    launch(_hold_back, 1, world.geometry, poses, velocities, gaps, paths, commands)
