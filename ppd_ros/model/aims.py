"""Every body's aim in a batch of runs, and the clock that follows from them."""

from __future__ import annotations

from dataclasses import dataclass

import torch
import warp as wp

from ppd_ros.model.guide import Aim, dock, in_funnel, in_place, travel
from ppd_ros.model.orbits import orbit
from ppd_ros.model.pursuit import pursue
from ppd_ros.navigation.places import Places
from ppd_ros.navigation.roadmap import Graph, Roadmap
from ppd_ros.navigation.signals import Board, Signals, is_timetabled
from ppd_ros.physics.contacts import Contact
from ppd_ros.physics.drives import Base, is_car
from ppd_ros.physics.gaps import WALL, cross
from ppd_ros.physics.launch import launch
from ppd_ros.physics.simulator import State
from ppd_ros.physics.world import DRIVEN, Body, Geometry

wp.set_module_options({"enable_backward": False})

PARKING, CLEAR = 0.3, 0.1  # m from its place, and m to spare while turning
LAST_STRETCH = 1.0  # s at top speed before a stop
LAST_MOMENT = 0.15  # s, the least time left, so that no pace is infinite


@wp.kernel
def _take_aim(
    g: Geometry,
    graph: Graph,
    places: wp.array[wp.vec3],
    entries: wp.array[wp.vec2],
    hosts: wp.array[int],
    to_go: wp.array2d[wp.vec2],
    board: Board,
    reaction: float,
    poses_in: wp.array[wp.vec3],
    aims_out: wp.array[Aim],
) -> None:
    i = wp.tid()
    body, base, pose, place = g.bodies[i], g.bases[i], poses_in[i], places[i]
    aim = Aim()
    if g.roles[i] == DRIVEN and is_timetabled(board, i):
        aim = pursue(base, body, board, i, pose, reaction)
    elif g.roles[i] == DRIVEN:
        host = wp.max(hosts[i], 0)
        open_to_it = hosts[i] < 0 or in_place(g.bodies[host], poses_in[host], places[host])
        if open_to_it and in_funnel(base, body, pose, place, entries[i]):
            aim = dock(base, body, pose, place, wp.normalize(entries[i]))
        else:
            aim = travel(g, graph, i, pose, place, entries[i], to_go[i])
        driving = aim.distance / base.max_speed
        aim.need = wp.max(driving + aim.turning, wp.abs(aim.turn) / base.max_turn_rate)
        # Its approach stays open when all the others are in place.
        aim.eager = wp.where(base.omni == 0 and wp.length(entries[i]) > 0.0, 1, 0)
    aims_out[i] = aim


@wp.func
def _demand(base: Base, body: Body, aim: Aim, slots: wp.array[Contact], count: int) -> float:
    """The part of its need [s] for which a body may want steering.

    A differential drive that is parking in the clear wants none: the guide turns, drives and turns,
    where the network would shuffle to and fro.
    """
    crowded = float(base.omni)
    for slot in range(count):
        wanted = body.reach - body.half_width + CLEAR
        crowded = wp.max(crowded, wp.min((wanted - slots[slot].witness.gap) / CLEAR * 2.0, 1.0))
    driving = (wp.max(aim.distance - PARKING, 0.0) + aim.around) / base.max_speed
    return wp.max(crowded * aim.need, driving)


@wp.kernel
def _add_orbits(
    g: Geometry,
    places: wp.array[wp.vec3],
    counts: wp.array[int],
    slots: wp.array2d[Contact],
    poses_in: wp.array[wp.vec3],
    aims: wp.array[Aim],
    needs_out: wp.array[float],
    demands_out: wp.array[float],
    residuals_out: wp.array[wp.vec4],
) -> None:
    i = wp.tid()
    aim = aims[i]
    for slot in range(counts[i] * aim.direct):
        j = slots[i, slot].other
        repeats = int(0)
        for earlier in range(slot):
            repeats += int(slots[i, earlier].other == j)
        if j != WALL and repeats == 0 and (aims[j].direct == 1 or g.roles[j] != DRIVEN):
            round_it = orbit(g, i, slots[i, slot], poses_in, places)
            aim.around += round_it.extra * wp.where(g.roles[j] == DRIVEN, 0.5, 1.0)
            aim.slope += round_it.slope
    aim.need += aim.around / g.bases[i].max_speed
    aims[i] = aim
    needs_out[i] = aim.need
    demands_out[i] = _demand(g.bases[i], g.bodies[i], aim, slots[i], counts[i])
    if aim.timetabled == 1:
        ahead = aim.need - aim.barred
        # One that could not trim its pose later is brought to each stop by the guide alone.
        if is_car(g.bases[i]) or g.bases[i].max_reverse_speed == 0.0:
            ahead = aim.distance / g.bases[i].max_speed - LAST_STRETCH
        demands_out[i] = wp.max(wp.min(3.0 * ahead, 1.0 - 1.5 * aim.astray), 0.0)
    downhill = aim.direction - aim.slope
    turn = aim.turn
    if g.bases[i].omni == 0 and aim.docking == 0.0:  # it can only go downhill by facing that way
        turn += wp.atan2(
            cross(aim.direction, downhill), wp.max(wp.dot(aim.direction, downhill), 0.2)
        )
    residuals_out[i] = wp.vec4(downhill[0], downhill[1], aim.distance + aim.around, turn)


@dataclass(frozen=True)
class Aims:
    records: wp.array  # (bodies,) of Aim
    needs: torch.Tensor  # (bodies,) s
    demands: torch.Tensor  # (bodies,) s: the part of those needs that calls for steering
    residuals: torch.Tensor  # (bodies, 4): the way downhill, and the distance and turn to go
    time_left: torch.Tensor  # (runs,) s: what the slowest body needs at top speed


def take_aim(
    roadmap: Roadmap, places: Places, signals: Signals, reaction: float, state: State
) -> Aims:
    world, poses, contacts = roadmap.world, state.poses.detach(), state.contacts
    records = wp.empty(world.size, dtype=Aim, device=str(world.device))
    needs, demands, residuals = world.empty(), world.empty(), world.empty(4)
    fixed = world.geometry, roadmap.graph, places.poses, places.entries, places.hosts, places.to_go
    launch(_take_aim, world.size, *fixed, signals.board, reaction, poses, records)
    inputs = places.poses, contacts.counts, contacts.slots, poses
    launch(_add_orbits, world.size, world.geometry, *inputs, records, needs, demands, residuals)
    return Aims(records, needs, demands, residuals, world.most(needs).clamp(min=LAST_MOMENT))
