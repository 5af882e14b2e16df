"""Between ORCA's discs, which slide any way, and objects that have a footprint and a drive."""

from __future__ import annotations

import warp as wp

from benchmarks.rivals.errands import (
    STEP,
    bearing,
    best_gear,
    rolling,
    route_to,
    sliding,
    turning,
)
from ppd_ros.navigation.roadmap import Graph
from ppd_ros.physics.drives import planar, rotated
from ppd_ros.physics.frames import frame_of
from ppd_ros.physics.gaps import FAR, gap_to_walls, may_meet, separation, witness_of, wrapped
from ppd_ros.physics.world import Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

UNHINDERED = 0.1  # m/s off the preferred velocity, within which a differential drive keeps its way
TRACKING = 1.3  # rad off ORCA's direction beyond which it only turns; it slows from half of that


@wp.kernel
def prefer(
    g: Geometry,
    graph: Graph,
    poses_in: wp.array[wp.vec3],
    velocities_in: wp.array[wp.vec3],
    places_in: wp.array[wp.vec3],
    to_go_in: wp.array2d[wp.vec2],
    preferred_out: wp.array[wp.vec2],
    commands_out: wp.array[wp.vec3],
) -> None:
    """The room-frame velocity that each would like, and the command that `obey` starts from."""
    i = wp.tid()
    base, period = g.bases[i], g.bodies[i].period
    pose, velocity, place = poses_in[i], velocities_in[i], places_in[i]
    route = route_to(g, graph, i, planar(pose), planar(place), to_go_in[i])
    preferred_out[i] = sliding(base, pose, velocity, route)
    if base.omni == 1:
        turn = turning(base, wrapped(place[2] - pose[2], period), velocity)
        commands_out[i] = wp.vec3(0.0, 0.0, turn)
    else:
        gear = best_gear(base, period, pose, route, place)
        preferred_out[i] = wp.normalize(route.waypoint - planar(pose)) * wp.length(preferred_out[i])
        commands_out[i] = rolling(base, period, pose, velocity, route, place, gear, 0.0)


@wp.kernel
def surround(
    g: Geometry,
    poses_in: wp.array[wp.vec3],
    within: float,
    gaps_out: wp.array2d[wp.vec3],
    walls_out: wp.array[float],
) -> None:
    """The direction and size of the gap from i to j, and the size of i's gap to the walls."""
    i, j = wp.tid()
    least, reach = wp.vec3(0.0, 0.0, FAR), g.bodies[i].reach + g.bodies[j].reach + within
    if i != j and wp.length(planar(poses_in[i] - poses_in[j])) < reach:
        own, other = frame_of(poses_in[i]), frame_of(poses_in[j])
        for a in range(g.bodies[i].first_part, g.bodies[i].end_part):
            for b in range(g.bodies[j].first_part, g.bodies[j].end_part):
                if may_meet(g.parts[a], own, g.parts[b], other, within):
                    witness = witness_of(g, g.parts[a], own, g.parts[b], other)
                    found = separation(witness, own, other)
                    if found.gap < least[2]:
                        least = wp.vec3(found.normal[0], found.normal[1], found.gap)
    gaps_out[i, j] = least
    if i == j:
        walls_out[i] = gap_to_walls(g, i, poses_in[i], within)


@wp.kernel
def obey(
    g: Geometry,
    poses_in: wp.array[wp.vec3],
    velocities_in: wp.array[wp.vec3],
    preferred_in: wp.array[wp.vec2],
    chosen_in: wp.array[wp.vec2],
    commands: wp.array[wp.vec3],
) -> None:
    """Turns ORCA's choice into a command. A differential drive steers toward it, as in NH-ORCA."""
    i = wp.tid()
    base, pose, velocity, command = g.bases[i], poses_in[i], velocities_in[i], wp.vec3(commands[i])
    own = rotated(chosen_in[i], -pose[2] - STEP * velocity[2])
    if base.omni == 1:
        command = wp.vec3(own[0], own[1], command[2])
    elif wp.length(chosen_in[i] - preferred_in[i]) > UNHINDERED:
        gear = wp.where(own[0] < 0.0 and base.max_reverse_speed > 0.0, -1.0, 1.0)
        error = wrapped(bearing(chosen_in[i] * gear) - pose[2], wp.tau)
        speed = own[0] * wp.clamp(2.0 - 2.0 * wp.abs(error) / TRACKING, 0.0, 1.0)
        command = wp.vec3(speed, 0.0, turning(base, error, velocity))
    commands[i] = command
