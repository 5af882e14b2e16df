"""Tells at a glance which runs M alone is likely to jam in, so that they get a timetable at once.

A wrong guess costs only time: a run that stalls gets a timetable then.
"""

from __future__ import annotations

import numpy as np
import torch
import warp as wp

from ppd_ros.navigation.places import Places, can_turn
from ppd_ros.navigation.roadmap import Graph, Roadmap, best_route, leg, room_at
from ppd_ros.physics.drives import planar, rotated
from ppd_ros.physics.gaps import FAR, gap_to_all
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import DRIVEN, LAYER, Body, Geometry, World
from ppd_ros.scene.kd_tree import KDTree

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

PASSING = 2.4  # half widths to one side at which another body could pass
BURIED = (3, 0.1)  # bodies, and their share of those that move, from which a room is packed
NECKS = 24  # points on one route that are remembered


@wp.func
def _is_buried(g: Geometry, i: int, poses: wp.array[wp.vec3]) -> bool:
    """Whether it cannot drive its own length in any direction, among bodies at `poses`."""
    body, pose = g.bodies[i], poses[i]
    gap = 0.5 * gap_to_all(g, i, pose, poses, 0.1 * body.half_width)
    turns = g.bases[i].omni == 1 or can_turn(g, i, pose, poses, gap)
    for k in range(wp.where(turns, 8, 2)):
        side = wp.where(turns, 0.25 * float(k), float(k)) * wp.pi
        step, free = rotated(wp.vec2(0.5 * body.reach, 0.0), pose[2] + side), int(0)
        while free < 3:
            shift = step * float(free + 1)
            there = pose + wp.vec3(
                shift[0], shift[1], side * float(1 - g.bases[i].omni) * float(turns)
            )
            if gap_to_all(g, i, there, poses, gap) < gap:
                break
            free += 1
        if free == 3:
            return False
    return True


@wp.func
def _is_neck(g: Geometry, body: Body, point: wp.vec2, along: wp.vec2) -> bool:
    sight = (PASSING + 1.0) * body.half_width
    if room_at(g, body.room, point, sight) == sight:
        return False
    for sign in range(-1, 2, 2):
        beside = point + wp.vec2(-along[1], along[0]) * (PASSING * body.half_width * float(sign))
        roomy = room_at(g, body.room, beside, body.half_width) == body.half_width
        if roomy and leg(g, body, point, beside).cost < FAR:
            return False
    return True


@wp.kernel
def _scout(
    g: Geometry,
    graph: Graph,
    places: wp.array[wp.vec3],
    ends: wp.array[wp.vec2],
    to_go: wp.array2d[wp.vec2],
    away_in: wp.array[wp.bool],
    poses_in: wp.array[wp.vec3],
    scouted_out: wp.array[wp.vec3],
    necks_out: wp.array2d[wp.vec4],
) -> None:
    """Whether it is buried at its start and at its place, whether it has to go round a wall, and
    its necks: the points of its route, with their directions, that have no room beside them."""
    i = wp.tid()
    if not away_in[i]:  # M would wedge wheels that are packed in, in trying to trim their poses
        if g.roles[i] == DRIVEN and g.bases[i].omni == 0:
            scouted_out[i] = wp.vec3(float(_is_buried(g, i, poses_in)), 0.0, 0.0)
        return
    body, here, count = g.bodies[i], planar(poses_in[i]), int(0)
    scouted = wp.vec3(float(_is_buried(g, i, poses_in)), float(_is_buried(g, i, places)), 0.0)
    for _ in range(graph.counts[body.size] + 1):
        there = best_route(g, graph, body, here, ends[i], to_go[i]).waypoint
        along, steps = (
            wp.normalize(there - here),
            1 + int(wp.length(there - here) / body.half_width),
        )
        for step in range(steps):
            point = wp.lerp(here, there, float(step) / float(steps))
            if count < NECKS and _is_neck(g, body, point, along):
                necks_out[i, count] = wp.vec4(point[0], point[1], along[0], along[1])
                count += 1
        if there == ends[i]:
            break
        here = there
        scouted[2] = 1.0
    scouted_out[i] = scouted


def needs_order(
    roadmap: Roadmap, poses: torch.Tensor, places: Places, away: np.ndarray
) -> np.ndarray:
    """For each run, given which bodies (runs, bodies) are `away` from their places.

    M alone fails where bodies are packed in, and where they meet head on in a neck. It is slow
    where unlike bodies have to give way to each other: round walls, or with different drives.
    """
    world = roadmap.world
    scouted, necks = world.empty(3).zero_(), world.empty(NECKS, 4).zero_()
    fixed = world.geometry, roadmap.graph, places.poses, places.ends, places.to_go
    launch(_scout, world.size, *fixed, torch.from_numpy(away.ravel()), poses, scouted, necks)
    *buried, detours = scouted.numpy().T.reshape(3, *away.shape) > 0
    most_buried = np.sum(buried, axis=2).max(axis=0)
    packed = most_buried >= np.maximum(BURIED[0], BURIED[1] * away.sum(axis=1))
    kinds, omni = world.kind_of.reshape(away.shape), world.omni.numpy().reshape(away.shape)
    return packed | _opposed(world, necks.numpy()) | _unlike(kinds, detours) | _unlike(omni, away)


def _unlike(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    first = np.take_along_axis(values, among.argmax(axis=1)[:, None], axis=1)
    return ((values != first) & among).any(axis=1)


def _opposed(world: World, necks: np.ndarray) -> np.ndarray:
    bodies, slots = np.nonzero(necks[..., 2:].any(axis=2))
    runs, necks = world.run_of.numpy()[bodies], necks[bodies, slots]
    tree = KDTree(np.column_stack([necks[:, :2], LAYER * runs]))
    one, other = tree.query_pairs(
        world.reach.numpy()[bodies].max(initial=0), output_type="ndarray"
    ).T
    head_on = ((necks[one, 2:] * necks[other, 2:]).sum(axis=1) < -0.5) & (
        bodies[one] != bodies[other]
    )
    return np.isin(np.arange(len(world.scenes)), runs[one[head_on]])
