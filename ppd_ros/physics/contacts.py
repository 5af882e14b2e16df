"""Finds what is near each body."""

from __future__ import annotations

from dataclasses import dataclass

import torch
import warp as wp

from ppd_ros.physics.drives import planar
from ppd_ros.physics.gaps import WALL, Witness, closest, may_meet, near, separation
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import ABSENT, Geometry, World

wp.set_module_options({"enable_backward": False})

SLOTS = 8  # contacts kept for each body, nearest first
SAME_DIRECTION = 0.8  # cosine; of two such contacts with one thing, only the nearer is kept
REBUILD_EVERY = 40  # updates; in between, the tree is only refitted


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
) -> None:
    i = wp.tid()
    low, high = near(planar(poses_in[i]), g.bodies[i].reach + margins_in[i], g.bodies[i].run)
    low_out[i] = low
    high_out[i] = high


class BodyTree:
    """A search tree over the bodies, so that finding neighbours is not all-pairs."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._low, self._high = world.empty(3), world.empty(3)
        self._updates = 0

    def update(self, poses: torch.Tensor, margins: torch.Tensor) -> int:
        """The tree's id, with each body grown by its margin [m]."""
        world = self._world
        launch(_bound, world.size, world.geometry, poses, margins, self._low, self._high)
        if self._updates % REBUILD_EVERY:
            self._tree.refit()
        else:
            corners = (wp.from_torch(corner, wp.vec3) for corner in (self._low, self._high))
            self._tree: wp.Bvh = wp.Bvh(*corners, constructor="median")
        self._updates += 1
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
    pose: wp.vec3,
    other: int,
    other_part: int,
    other_pose: wp.vec3,
    within: float,
    slots: wp.array[Contact],
    count: int,
) -> int:
    total = int(count)
    b = g.parts[other_part]
    for part in range(g.bodies[i].first_part, g.bodies[i].end_part):
        if may_meet(g.parts[part], pose, b, other_pose, within):
            witness = closest(g, g.parts[part], pose, b, other_pose)
            if witness.gap < within:
                normal = separation(witness, pose, other_pose).normal
                total = _keep(slots, total, Contact(other, normal, witness))
    return total


@wp.kernel
def _collide(
    g: Geometry,
    tree: wp.uint64,
    within: float,
    poses_in: wp.array[wp.vec3],
    counts_out: wp.array[int],
    slots_out: wp.array2d[Contact],
) -> None:
    i = wp.tid()
    body, pose, count = g.bodies[i], poses_in[i], int(0)
    if g.roles[i] != ABSENT:
        low, high = near(planar(pose), body.reach + within, body.room)
        query, wall = wp.bvh_query_aabb(g.walls, low, high), int(0)
        while wp.bvh_query_next(query, wall):
            count = _meet(g, i, pose, WALL, wall, wp.vec3(), within, slots_out[i], count)
        low, high = near(planar(pose), body.reach + within, body.run)
        query, j = wp.bvh_query_aabb(tree, low, high), int(0)
        while wp.bvh_query_next(query, j):
            if j != i and g.roles[j] != ABSENT:
                for part in range(g.bodies[j].first_part, g.bodies[j].end_part):
                    count = _meet(g, i, pose, j, part, poses_in[j], within, slots_out[i], count)
    counts_out[i] = count


class Collider:
    """Finds, for each body, the nearest things that are less than `within` [m] away."""

    def __init__(self, world: World, within: float) -> None:
        self._world, self._within = world, within
        self._tree, self._no_margins = BodyTree(world), world.empty().zero_()

    def __call__(self, poses: torch.Tensor) -> Contacts:
        world = self._world
        slots = wp.empty((world.size, SLOTS), dtype=Contact, device=str(world.device))
        counts = world.empty(dtype=torch.int32)
        tree = self._tree.update(poses, self._no_margins)
        launch(_collide, world.size, world.geometry, tree, self._within, poses, counts, slots)
        return Contacts(counts, slots)
