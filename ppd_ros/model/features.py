"""What the steering network sees: each body's own aim, and the things around it.

Vectors are given in the body's *travel frame*, whose x axis is the way that it means to go. One
network then serves every heading, and both ends of a differential drive.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
import warp as wp

from ppd_ros.model.aims import Aims
from ppd_ros.model.guide import Aim, paced
from ppd_ros.model.orbits import Orbit, orbit
from ppd_ros.physics.contacts import Contact
from ppd_ros.physics.drives import planar, rotated
from ppd_ros.physics.gaps import WALL, cross, wrapped
from ppd_ros.physics.launch import launch
from ppd_ros.physics.simulator import SIGHT, State, separation_of
from ppd_ros.physics.world import DRIVEN, PERSON, Geometry, World

wp.set_module_options({"enable_backward": False})

OWN, LINK = 28, 32  # numbers that describe a body, and one of its contacts
AWAKE = 0.6  # s of travel left, for a body or a neighbour, below which the network fades out
Own, Link = wp.types.vector(OWN, float), wp.types.vector(LINK, float)


@dataclass(frozen=True)
class View:
    """A graph with a row for each body, and a link from it for each of its contacts."""

    own: torch.Tensor  # (bodies, OWN)
    plain: torch.Tensor  # (bodies, 3): the guide's velocity
    axes: torch.Tensor  # (bodies, 3, 3): from a correction in the travel frame to a command
    awake: torch.Tensor  # (bodies,) from 0, when all nearby are in place, to 1
    links: torch.Tensor  # (links, LINK)
    geometry: torch.Tensor  # (links, 4): a weight that fades with the gap, the normal, the lever
    bodies: torch.Tensor  # (links,)
    others: torch.Tensor  # (links,); for a wall, the body itself


@wp.func
def _frame(g: Geometry, i: int, aim: Aim, yaw: float) -> float:
    if g.bases[i].omni == 1:
        return wp.atan2(aim.direction[1], aim.direction[0])
    return yaw + wp.where(aim.facing < 0.0, wp.pi, 0.0)


@wp.func
def _squashed(v: wp.vec2) -> wp.vec2:
    return v / (1.0 + 0.5 * wp.length(v))


@wp.kernel
def _describe_bodies(
    g: Geometry,
    aims: wp.array[Aim],
    places: wp.array[wp.vec3],
    reaction: float,
    times_in: wp.array[float],
    poses_in: wp.array[wp.vec3],
    velocities_in: wp.array[wp.vec3],
    own_out: wp.array[Own],
    plain_out: wp.array[wp.vec3],
    axes_out: wp.array[wp.mat33],
) -> None:
    i = wp.tid()
    body, base, aim, pose = g.bodies[i], g.bases[i], aims[i], poses_in[i]
    t, frame = times_in[body.run], _frame(g, i, aim, pose[2])
    plain, skew = paced(base, aim, pose[2], t, reaction), pose[2] - frame
    now, meant = rotated(planar(velocities_in[i]), skew), rotated(planar(plain), skew)
    toward = rotated(aim.direction, -frame)
    place = _squashed(rotated(planar(places[i] - pose), -frame))
    slope = _squashed(rotated(aim.slope, -frame))
    if aim.timetabled == 1:  # its track stands in for its place
        place = _squashed(rotated(planar(aim.due - pose), -frame) * (4.0 / body.half_width))
        slope = _squashed(rotated(aim.ahead, -frame) * (2.0 / base.max_speed))
    axis, slender = 2.0 * (skew + body.long_axis), 2.0 * (body.reach - body.half_width)
    # fmt: off
    own_out[i] = Own(
        3.0 * now[0], 3.0 * now[1], 1.5 * velocities_in[i][2],
        3.0 * meant[0], 1.5 * plain[2], toward[0], toward[1], place[0], place[1],
        wp.min(aim.distance, 4.0) / 2.0, wp.exp(-aim.distance / 0.2), wp.tanh(aim.turn),
        aim.docking, wp.min(aim.need / t, 1.0), wp.min(t, 12.0) / 6.0, 0.5 / wp.max(t, 0.45),
        float(1 - base.omni), float(base.max_reverse_speed > 0.0), 2.0 * wp.min(body.reach, 1.5),
        slender, slender * wp.cos(axis), slender * wp.sin(axis),
        2.0 * wp.min(base.max_speed, 1.0), wp.min(base.max_turn_rate, 2.5) / 2.0,
        slope[0], slope[1], wp.tanh(2.0 * aim.around), float(aim.direct),
    )
    # fmt: on
    plain_out[i] = plain
    speed, rate = wp.min(base.max_speed, 0.6), wp.min(base.max_turn_rate, 1.5)
    cos, sin = wp.cos(skew) * speed, wp.sin(skew) * speed
    if base.omni == 1:
        axes_out[i] = wp.mat33(cos, sin, 0.0, -sin, cos, 0.0, 0.0, 0.0, rate)
    else:  # it goes sideways by turning
        axes_out[i] = wp.mat33(cos, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0 * rate, rate)


@wp.kernel
def _describe_links(
    g: Geometry,
    aims: wp.array[Aim],
    places: wp.array[wp.vec3],
    slots: wp.array2d[Contact],
    filled: wp.array[wp.vec2l],
    slack_in: wp.array[float],
    poses_in: wp.array[wp.vec3],
    velocities_in: wp.array[wp.vec3],
    plain_in: wp.array[wp.vec3],
    links_out: wp.array[Link],
    geometry_out: wp.array[wp.vec4],
    others_out: wp.array[wp.int64],
) -> None:
    row = wp.tid()
    i = int(filled[row][0])
    contact = slots[i, int(filled[row][1])]
    j = wp.where(contact.other == WALL, i, contact.other)
    is_body, drives = float(j != i), float(j != i and g.roles[j] == DRIVEN)
    pose, other = poses_in[i], poses_in[j]
    frame, apart = _frame(g, i, aims[i], pose[2]), separation_of(contact, i, poses_in)
    slack = wp.where(g.roles[j] == PERSON, 0.0, wp.max(slack_in[i], slack_in[j]))
    gap, n = wp.max(apart.gap, -0.05) + slack, rotated(apart.normal, -frame)
    lever = cross(apart.point - planar(pose), apart.normal)
    other_lever = cross(apart.point - planar(other), apart.normal) * is_body
    now = rotated(planar(velocities_in[j]), other[2] - frame) * is_body
    meant = rotated(planar(plain_in[j]), other[2] - frame) * drives
    closing = wp.dot(rotated(planar(velocities_in[i]), pose[2] - frame) - now, n)
    closing += lever * velocities_in[i][2] - other_lever * velocities_in[j][2]
    relative = rotated(planar(plain_in[i]), pose[2] - frame) - meant
    will_close = wp.dot(relative, n) + lever * plain_in[i][2] - other_lever * plain_in[j][2]
    center = wp.where(j != i, planar(other), apart.point) - planar(pose)
    center = rotated(center, -frame)
    miss = cross(relative, center) / (wp.length(relative) + 0.05)
    goal = wp.where(drives > 0.0, planar(places[j]), planar(pose) + rotated(center, frame))
    ends = _squashed(rotated(goal - planar(places[i]), -frame))
    steers = float(1 - g.bases[j].omni) * drives
    axis = 2.0 * wrapped(other[2] - frame, wp.pi)
    round_it = Orbit()
    if j != i and aims[i].direct == 1 and (aims[j].direct == 1 or drives == 0.0):
        round_it = orbit(g, i, contact, poses_in, places)
    slope = rotated(round_it.slope, -frame)
    fading = wp.min(1.0, 2.5 * (1.0 - apart.gap / SIGHT))
    # fmt: off
    links_out[row] = Link(
        2.0 * gap, 2.0 * wp.exp(-gap / 0.15), n[0], n[1], 3.0 * lever, 3.0 * other_lever,
        1.0 - is_body, drives, 3.0 * now[0], 3.0 * now[1], 3.0 * meant[0], 3.0 * meant[1],
        3.0 * closing, 3.0 * will_close, wp.tanh(0.5 * closing / (gap + 0.08)),
        wp.tanh(will_close / (gap + 0.08)), center[0], center[1], wp.tanh(3.0 * miss),
        ends[0], ends[1], wp.min(aims[j].distance, 4.0) / 2.0 * drives,
        wp.exp(-aims[j].distance / 0.2) * drives,
        wp.tanh(0.5 * (aims[j].distance - aims[i].distance)) * drives,
        2.0 * wp.min(g.bodies[j].reach, 1.5) * is_body, steers,
        steers * wp.cos(axis), steers * wp.sin(axis),
        wp.tanh(3.0 * round_it.extra), 0.5 * round_it.angle, wp.dot(slope, n), cross(n, slope),
    )
    # fmt: on
    geometry_out[row] = wp.vec4(fading, n[0], n[1], lever / g.bodies[i].reach)
    others_out[row] = wp.int64(j)


def look(
    world: World,
    state: State,
    aims: Aims,
    places: torch.Tensor,
    reaction: float,
    slack: torch.Tensor,
    timetabled: torch.Tensor,
) -> View:
    """The network's input, with gaps wider by `slack` [m]. No gradient runs through it."""
    fixed, demands = (world.geometry, aims.records, places), aims.demands
    motion = state.poses.detach(), state.velocities.detach()
    own, plain, axes = world.empty(OWN), world.empty(3), world.empty(3, 3)
    launch(
        _describe_bodies, world.size, *fixed, reaction, aims.time_left, *motion, own, plain, axes
    )
    filled = (state.gaps < SIGHT).nonzero().contiguous()
    links, geometry = own.new_empty(len(filled), LINK), own.new_empty(len(filled), 4)
    bodies, others = filled[:, 0].contiguous(), filled.new_empty(len(filled))
    inputs = *fixed, state.contacts.slots, filled, slack, *motion, plain
    launch(_describe_links, len(filled), *inputs, links, geometry, others)
    nearby = demands.scatter_reduce(0, bodies, demands[others] * geometry[:, 0], "amax")
    nearby = torch.where(timetabled, demands, nearby)  # one that has to wait is left to wait
    awake = (nearby / AWAKE).clamp(max=1.0) * (world.roles == DRIVEN)
    return View(own, plain, axes, awake, links, geometry, bodies, others)
