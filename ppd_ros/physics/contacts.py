"""Finds what is near each body."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
import warp as wp

from ppd_ros.physics.drives import planar
from ppd_ros.physics.frames import ROOM, Frame, frame_of, origin_of
from ppd_ros.physics.gaps import FAR, WALL, Witness, may_meet, near, separation, witness_of
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import ABSENT, Geometry, World

wp.set_module_options({"enable_backward": False})

SLOTS = 8  # contacts kept for each body, nearest first
SAME_DIRECTION = 0.8  # cosine; of two such contacts with one thing, only the nearer is kept
FEW = 150  # bodies in a run; trying them all is quicker than searching a tree
STALE = 2.0  # m that a body may move before the tree is built anew, and not only refitted


@wp.struct
class Contact:
    other: int  # a body, or WALL
    normal: wp.vec2  # toward it
    witness: Witness


@dataclass(frozen=True)
class Contacts:
    counts: torch.Tensor  # (bodies,)
    slots: wp.array  # (bodies, SLOTS) of Contact


@wp.kernel
def _bound(
    g: Geometry,
    poses_in: wp.array[wp.vec3],
    margins_in: wp.array[float],
    low_out: wp.array[wp.vec3],
    high_out: wp.array[wp.vec3],
    frames_out: wp.array[Frame],
) -> None:
    i = wp.tid()
    low, high = near(planar(poses_in[i]), g.bodies[i].reach + margins_in[i], g.bodies[i].run)
    low_out[i] = low
    high_out[i] = high
    frames_out[i] = frame_of(poses_in[i])


class BodyTree:
    """A search tree over the bodies, so that finding neighbours is not all-pairs."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._corners = [wp.from_torch(world.empty(3), wp.vec3) for _ in range(2)]
        self.frames = wp.from_torch(world.empty(4), Frame)  # of the bodies, at the last update
        self._built_for = world.empty(2).fill_(FAR)

    def update(self, poses: torch.Tensor, margins: torch.Tensor) -> int:
        """The tree's id, with each body grown by its margin [m]."""
        world = self._world
        launch(_bound, world.size, world.geometry, poses, margins, *self._corners, self.frames)
        if torch.dist(poses[:, :2], self._built_for, torch.inf) < STALE:
            self._tree.refit()
        else:
            self._tree: wp.Bvh = wp.Bvh(*self._corners, constructor="median")
            self._built_for = poses[:, :2].detach().clone()
        return self._tree.id


@wp.func
def _keep(slots: wp.array[Contact], count: int, contact: Contact) -> int:
    """Adds `contact` to a body's slots if it is new and near enough; returns their new count."""
    farthest = int(0)
    for slot in range(count):
        kept = slots[slot]
        if kept.other == contact.other and wp.dot(kept.normal, contact.normal) > SAME_DIRECTION:
            if contact.witness.gap < kept.witness.gap:
                slots[slot] = contact
            return count
        if kept.witness.gap > slots[farthest].witness.gap:
            farthest = slot
    if count < SLOTS:
        slots[count] = contact
        return count + 1
    if contact.witness.gap < slots[farthest].witness.gap:
        slots[farthest] = contact
    return count


@wp.func
def _meet(
    g: Geometry,
    i: int,
    frame: Frame,
    other: int,
    other_part: int,
    other_frame: Frame,
    within: float,
    slots: wp.array[Contact],
    count: int,
) -> int:
    total = int(count)
    b = g.parts[other_part]
    for part in range(g.bodies[i].first_part, g.bodies[i].end_part):
        if may_meet(g.parts[part], frame, b, other_frame, within):
            witness = witness_of(g, g.parts[part], frame, b, other_frame)
            if witness.gap < within:
                normal = separation(witness, frame, other_frame).normal
                total = _keep(slots, total, Contact(other, normal, witness))
    return total


@wp.func
def _meet_body(
    g: Geometry,
    i: int,
    frame: Frame,
    j: int,
    pose: wp.vec3,
    within: float,
    slots: wp.array[Contact],
    count: int,
) -> int:
    total, sight = int(count), g.bodies[i].reach + g.bodies[j].reach + within
    close = wp.length_sq(planar(pose) - origin_of(frame)) < sight * sight
    if close and j != i and g.roles[j] != ABSENT:
        other_frame = frame_of(pose)
        for part in range(g.bodies[j].first_part, g.bodies[j].end_part):
            total = _meet(g, i, frame, j, part, other_frame, within, slots, total)
    return total


@wp.kernel
def _collide(
    g: Geometry,
    within: float,
    tree: wp.uint64,
    poses_in: wp.array[wp.vec3],
    counts_out: wp.array[int],
    slots_out: wp.array2d[Contact],
    gaps_out: wp.array2d[float],
) -> None:
    i = wp.tid()
    body, frame, slots, count = g.bodies[i], frame_of(poses_in[i]), slots_out[i], int(0)
    if g.roles[i] != ABSENT:
        low, high = near(origin_of(frame), body.reach + within, body.room)
        query, wall = wp.bvh_query_aabb(g.walls, low, high), int(0)
        while wp.bvh_query_next(query, wall):
            count = _meet(g, i, frame, WALL, wall, ROOM, within, slots, count)
        if body.end - body.first <= FEW:
            for k in range(body.first, body.end):
                count = _meet_body(g, i, frame, k, poses_in[k], within, slots, count)
        else:
            low, high = near(origin_of(frame), body.reach + within, body.run)
            query, j = wp.bvh_query_aabb(tree, low, high), int(0)
            while wp.bvh_query_next(query, j):
                count = _meet_body(g, i, frame, j, poses_in[j], within, slots, count)
    counts_out[i] = count
    for slot in range(SLOTS):
        gaps_out[i, slot] = within
    for slot in range(count):
        gaps_out[i, slot] = slots[slot].witness.gap


class Collider:
    """Finds, for each body, the nearest things that are less than `within` [m] away."""

    def __init__(self, world: World, within: float) -> None:
        self._world, self._within = world, within
        self._tree = BodyTree(world) if np.diff(world.offsets).max() > FEW else None
        self._no_margins = world.empty().zero_()

    def __call__(self, poses: torch.Tensor) -> tuple[torch.Tensor, Contacts]:
        """The gaps (bodies, SLOTS) [m], with `within` in empty slots, and what each is to."""
        world = self._world
        slots = wp.empty((world.size, SLOTS), dtype=Contact, device=str(world.device))
        counts, gaps = world.empty(dtype=torch.int32), world.empty(SLOTS)
        tree = self._tree.update(poses, self._no_margins) if self._tree else 0
        launch(_collide, world.size, world.geometry, self._within, tree, poses, counts, slots, gaps)
        return gaps, Contacts(counts, slots)
