"""What the classical rivals share: one object's way to a place, its duration, and the matching."""

from __future__ import annotations

import numpy as np
import torch
import warp as wp
from scipy.optimize import linear_sum_assignment

from benchmarks.playing import SAMPLE_GAP
from ppd_ros.navigation.roadmap import Graph, Roadmap, best_route
from ppd_ros.physics.drives import Base, planar, rotated
from ppd_ros.physics.gaps import FAR, gap_to_all, wrapped
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import Geometry, World
from ppd_ros.scene.scene import Scene

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

STEP = SAMPLE_GAP  # s for which a command is held
BRAKING = 0.85  # share of the acceleration that is counted on; turning takes some of it
ON_SPOT = 0.008  # m from its place at which a differential drive turns to its last heading
LINED_UP = 0.25  # m from its place, inside which it stops bending its approach
MOST_BEND = 1.2  # rad by which it aims beside the place, to come in along its axis
TURNING_LOSS = 0.7  # share of a turn's time that it loses, since it can drive through the rest


@wp.struct
class Route:
    """From somewhere to a place, round the walls."""

    waypoint: wp.vec2
    rest: float  # m from the waypoint to the place; 0 if it is the place


@wp.func
def route_to(
    g: Geometry, graph: Graph, i: int, start: wp.vec2, place: wp.vec2, to_go: wp.array[wp.vec2]
) -> Route:
    found = best_route(g, graph, g.bodies[i], start, place, to_go)
    rest = found.length - wp.length(found.waypoint - start)
    return Route(found.waypoint, wp.where(found.direct == 1, 0.0, rest))


@wp.func
def bearing(offset: wp.vec2) -> float:
    return wp.atan2(offset[1], offset[0])


@wp.func
def stopping_speed(distance: float, accel: float) -> float:
    """The fastest to go after this step, and yet stop within `distance` of the step's middle."""
    change = BRAKING * accel * STEP
    braking = wp.sqrt(change * change + 2.0 * BRAKING * accel * distance) - 0.5 * change
    return wp.min(distance / STEP, wp.max(braking - 0.5 * change, change))


@wp.func
def _closing(error: float, speed: float, accel: float) -> float:
    left = error - 0.5 * STEP * speed
    return wp.sign(left) * stopping_speed(wp.abs(left), accel)


@wp.func
def turning(base: Base, error: float, velocity: wp.vec3) -> float:
    """The turn rate that ends a heading `error` soonest."""
    rate = _closing(error, velocity[2], base.max_turn_accel)
    return wp.clamp(rate, -base.max_turn_rate, base.max_turn_rate)


@wp.func
def sliding(base: Base, pose: wp.vec3, velocity: wp.vec3, route: Route) -> wp.vec2:
    """The room-frame velocity that takes an omnidirectional base along `route` soonest."""
    left = route.waypoint - planar(pose) - rotated(planar(velocity), pose[2]) * (0.5 * STEP)
    speed = stopping_speed(wp.length(left) + route.rest, base.max_accel)
    return wp.normalize(left) * wp.min(speed, base.max_speed)


@wp.func
def aim(
    period: float, pose: wp.vec3, route: Route, place: wp.vec3, gear: float, bend: float
) -> float:
    """The heading that a differential drive wants, with `gear` 1 for forward and -1 for reverse.

    With `bend` 0 it drives straight at the place and turns there. With 1 it comes in on an arc,
    and with more it gets onto the place's axis earlier.
    """
    offset = route.waypoint - planar(pose)
    heading = bearing(offset * gear)
    if route.rest > 0.0:
        return heading
    aside = wp.clamp(bend * wrapped(heading - place[2], period), -MOST_BEND, MOST_BEND)
    return heading + aside * wp.min(wp.length(offset) / LINED_UP, 1.0)


@wp.func
def rolling(
    base: Base,
    period: float,
    pose: wp.vec3,
    velocity: wp.vec3,
    route: Route,
    place: wp.vec3,
    gear: float,
    bend: float,
) -> wp.vec3:
    """A differential drive's command along `route`; see `aim`."""
    offset = route.waypoint - planar(pose)
    distance, ahead = wp.length(offset), rotated(offset, -pose[2])[0]
    if distance + route.rest < ON_SPOT:
        last_turn = turning(base, wrapped(place[2] - pose[2], period), velocity)
        return wp.vec3(_closing(ahead, velocity[0], base.max_accel), 0.0, last_turn)
    error = wrapped(aim(period, pose, route, place, gear, bend) - pose[2], wp.tau)
    top = wp.where(gear > 0.0, base.max_speed, base.max_reverse_speed)
    speed = wp.min(top, _closing(distance + route.rest, gear * velocity[0], base.max_accel))
    # No faster than lets the turn end within half of the way that is left.
    speed = wp.min(speed, 0.5 * distance * base.max_turn_rate / (wp.abs(error) + 1.0e-3))
    speed *= wp.max(wp.cos(error), 0.0)
    return wp.vec3(gear * speed, 0.0, turning(base, error, velocity))


@wp.func
def duration_in_gear(
    base: Base, period: float, pose: wp.vec3, route: Route, place: wp.vec3, gear: float
) -> float:
    offset = route.waypoint - planar(pose)
    length = wp.length(offset) + route.rest
    top = wp.where(gear > 0.0, base.max_speed, base.max_reverse_speed)
    if length < ON_SPOT:
        return wp.abs(wrapped(place[2] - pose[2], period)) / base.max_turn_rate
    if top == 0.0:
        return FAR
    first = wrapped(bearing(offset * gear) - pose[2], wp.tau)
    last = wrapped(bearing(planar(place - pose) * gear) - place[2], period)
    return length / top + TURNING_LOSS * (wp.abs(first) + wp.abs(last)) / base.max_turn_rate


@wp.func
def best_gear(base: Base, period: float, pose: wp.vec3, route: Route, place: wp.vec3) -> float:
    forward = duration_in_gear(base, period, pose, route, place, 1.0)
    reverse = duration_in_gear(base, period, pose, route, place, -1.0)
    return wp.where(forward <= reverse, 1.0, -1.0)


@wp.func
def duration(base: Base, period: float, pose: wp.vec3, route: Route, place: wp.vec3) -> float:
    """About how long [s] the errand takes at top speed, with nobody in the way."""
    if base.omni == 0:
        forward = duration_in_gear(base, period, pose, route, place, 1.0)
        return wp.min(forward, duration_in_gear(base, period, pose, route, place, -1.0))
    length = wp.length(route.waypoint - planar(pose)) + route.rest
    turn = wp.abs(wrapped(place[2] - pose[2], period))
    return wp.max(length / base.max_speed, turn / base.max_turn_rate)


@wp.kernel
def _time_errands(
    g: Geometry,
    graph: Graph,
    poses_in: wp.array[wp.vec3],
    places_in: wp.array[wp.vec3],
    to_go_in: wp.array2d[wp.vec2],
    table_out: wp.array2d[wp.vec2],
) -> None:
    i, k = wp.tid()
    body, pose = g.bodies[i], poses_in[i]
    j = body.first + k
    table_out[i, k] = wp.vec2(FAR)
    if g.bodies[j].kind == body.kind:
        route = route_to(g, graph, i, planar(pose), planar(places_in[j]), to_go_in[j])
        length = wp.length(route.waypoint - planar(pose)) + route.rest
        seconds = duration(g.bases[i], body.period, pose, route, places_in[j])
        table_out[i, k] = wp.vec2(length, seconds)


def errand_table(
    roadmap: Roadmap, poses: torch.Tensor, places: torch.Tensor, to_go: torch.Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """The length [m] and duration [s] from each body to each place of its run."""
    world = roadmap.world
    table = world.empty(len(world.scenes[0].names), 2)
    launch(
        _time_errands, table.shape[:2], world.geometry, roadmap.graph, poses, places, to_go, table
    )
    return table[..., 0].double().numpy(), table[..., 1].double().numpy()


def matching(scene: Scene, costs: np.ndarray) -> np.ndarray:
    """The place of each object that makes the sum of `costs` (objects, places) least."""
    order = np.arange(len(scene.names))
    for members in scene.groups.values():
        order[members] = members[linear_sum_assignment(costs[np.ix_(members, members)])[1]]
    return order


@wp.kernel
def _narrow(g: Geometry, poses_in: wp.array[wp.vec3], margins: wp.array[float]) -> None:
    i = wp.tid()
    margins[i] = 0.5 * gap_to_all(g, i, poses_in[i], poses_in, 2.0 * margins[i])


def margins_at(world: World, poses: torch.Tensor, wanted: float) -> torch.Tensor:
    """The `wanted` margin [m] for each body, or half its gap where `poses` are tighter."""
    margins = world.empty().fill_(wanted)
    launch(_narrow, world.size, world.geometry, poses, margins)
    return margins
