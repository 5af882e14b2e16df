"""D in plain PyTorch, as fast as we could write it, for copies of one room of like polygons.

It is spared some of D's work: it knows no discs, heights or pinned bodies, and does not sort each
body's nearest gaps into slots. Pairs are culled by their bounding circles and measured once, and
only the nearest features carry a gradient. Pairs lie along the last axis, where they vectorise.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ppd_ros.physics.gaps import FAR
from ppd_ros.physics.simulator import RESPONSE_PASSES, SIGHT
from ppd_ros.physics.world import World

LIMITS = ("max_speed", "max_reverse_speed", "max_turn_rate", "max_accel", "max_turn_accel")


class Step(NamedTuple):
    poses: Tensor  # (bodies, 3)
    velocities: Tensor
    gaps: Tensor  # (pairs,) [m]
    sides: Tensor  # (pairs,): 1 for a body and a wall, 2 for two bodies


class TorchPhysics:
    def __init__(self, world: World, dt: float, compiled: bool) -> None:
        (scene,), (walls,) = world.rooms, world.walls
        self._dt, self._size, self._reach = dt, world.size, world.reach
        rows = [
            [*(getattr(kind, limit) for limit in LIMITS), kind.drive == "omni", *own.gain, own.lag]
            for kind, own in zip(scene.types, scene.responses, strict=True)
        ]
        self._bases = world.tensor(rows * len(world.scenes)).T.contiguous()
        self._shapes = _outlines(world.tensor([t.footprint.parts[0].vertices for t in world.types]))
        self._walls = _outlines(world.tensor(walls))
        pairs = np.triu_indices(len(scene.names), 1) + world.offsets[:-1, None, None]
        self._pairs = world.tensor(np.concatenate(pairs, axis=1), torch.int64)
        self._limits = (world.reach[self._pairs].sum(dim=0) + SIGHT).square()
        self._drive, self._cull, self._choose, self._separate, self._push = (
            torch.compile(part, dynamic=True, fullgraph=True) if compiled else part
            for part in (_drive, _cull, _choose, _separate, _push)
        )

    def __call__(self, poses: Tensor, velocities: Tensor, commands: Tensor) -> Step:
        poses, velocities = self._drive(self._bases, self._dt, poses, velocities, commands)
        frames = torch.nn.functional.pad(poses.T, (0, 1))  # the last column is the walls' pose
        with torch.no_grad():
            ends, features = self._witnesses(frames.detach())
        sides = (ends < self._size).sum(dim=0)
        gaps = self._separate(frames, ends, features)[0]
        (overlaps,) = (gaps < 0).nonzero(as_tuple=True)
        if len(overlaps):
            overlapping = ends[:, overlaps], features[:, overlaps], sides[overlaps]
            poses = self._push(frames, *overlapping)[:, :-1].T.contiguous()
        return Step(poses, velocities, gaps, sides)

    def _witnesses(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        close, walled = self._cull(frames, self._pairs, self._limits, self._walls, self._reach)
        (a, b), (wall, body) = self._pairs[:, close], walled.nonzero(as_tuple=True)
        shapes, room = self._shapes, torch.full_like(body, self._size)
        between = self._choose(frames, a, shapes[..., a], b, shapes[..., b])
        beside = self._choose(frames, body, shapes[..., body], room, self._walls[..., wall])
        return torch.cat([between[0], beside[0]], 1), torch.cat([between[1], beside[1]], 1)


def _outlines(vertices: Tensor) -> Tensor:
    """(5, corners, shapes): each corner, and the direction and length of the edge from it."""
    along = vertices.roll(-1, dims=1) - vertices
    lengths = along.norm(dim=2, keepdim=True)
    return torch.cat([vertices, along / lengths, lengths], dim=2).permute(2, 1, 0).contiguous()


def _turn(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    return cos * x - sin * y, sin * x + cos * y


def _capped(v: Tensor, planar: Tensor, turn: Tensor) -> Tensor:
    scale = planar * v[:2].square().sum(dim=0).clamp(min=planar.square()).rsqrt()
    return torch.cat([v[:2] * scale, v[2:].clamp(-turn, turn)])


def _drive(
    bases: Tensor, dt: float, poses: Tensor, velocities: Tensor, commands: Tensor
) -> tuple[Tensor, Tensor]:
    speed, reverse, rate, accel, turn_accel, omni = bases[:6]
    forward, left, turn = commands.T
    wanted = _capped(torch.stack([forward.clamp(min=-reverse), left * omni, turn]), speed, rate)
    change = (wanted * bases[6:9] - velocities.T) * (1 - torch.exp(-dt / bases[9].clamp(min=1e-6)))
    after = velocities.T + _capped(change, accel * dt, turn_accel * dt)
    x, y, yaw = (velocities.T + after) * (0.5 * dt)
    heading = poses[:, 2] + 0.5 * yaw
    step = torch.stack([*_turn(x, y, heading.cos(), heading.sin()), yaw], dim=1)
    return poses + step, after.T.contiguous()


def _cull(
    frames: Tensor, pairs: Tensor, limits: Tensor, walls: Tensor, reach: Tensor
) -> tuple[Tensor, Tensor]:
    """The pairs of bodies, and of a wall and a body, that may be in sight of each other."""
    x, y, _ = frames
    close = (x[pairs[0]] - x[pairs[1]]).square() + (y[pairs[0]] - y[pairs[1]]).square() < limits
    wall_x, wall_y, cos, sin, length = walls[:, 0, :, None]
    along, across = _turn(x[:-1] - wall_x, y[:-1] - wall_y, cos, -sin)
    beyond = along - along.clamp(min=0).minimum(length)
    return close, beyond.square() + across.square() < (reach + SIGHT).square()


def _against_edges(pose_a: Tensor, a: Tensor, pose_b: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """a's vertices against b's edges: the nearest pair, and the edge of least overlap.

    Each is (7, pairs): a gap, then a vertex, an anchor and a face, as in D's `Witness`.
    """
    x, y, yaw = pose_a - pose_b
    origin, turned = (
        _turn(x, y, pose_b[2].cos(), -pose_b[2].sin()),
        _turn(*a[:2], yaw.cos(), yaw.sin()),
    )
    start_x, start_y, cos, sin, length = b[:, :, None]  # (edges, 1, pairs)
    along, depth = _turn(
        origin[0] + turned[0] - start_x, origin[1] + turned[1] - start_y, cos, -sin
    )
    foot = along.clamp(min=0).minimum(length)
    outside = torch.where(depth > 0, FAR, (along - foot).square() + depth.square())
    squares, pair = outside.flatten(0, 1).min(dim=0)
    deepest, corners = depth.max(dim=1)
    shallowest, edge = deepest.min(dim=0)

    def pick(shape: Tensor, index: Tensor) -> Tensor:
        return shape.gather(1, index.expand(len(shape), 1, -1))[:, 0]

    vertex, side = pick(a[:2], pair % a.shape[1]), pick(b, pair // a.shape[1])
    at = foot.flatten(0, 1).gather(0, pair[None])
    face = torch.stack([side[3], -side[2]]) * ((at > 0) & (at < side[4]))
    nearest = torch.cat([squares.sqrt()[None], vertex, side[:2] + at * side[2:4], face])
    vertex, side = pick(a[:2], corners.gather(0, edge[None])[0]), pick(b, edge)
    return nearest, torch.cat([-shallowest[None], vertex, side[:2], side[3:4], -side[2:3]])


def _choose(frames: Tensor, i: Tensor, a: Tensor, j: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The bodies (2, pairs) of the vertex and of the anchor, and those features (6, pairs)."""
    pose_a, pose_b = frames[:, i], frames[:, j]
    nearest, shallowest = _against_edges(pose_a, a, pose_b, b)
    other_nearest, other_shallowest = _against_edges(pose_b, b, pose_a, a)
    overlap = torch.maximum(shallowest[0], other_shallowest[0]) < 0
    own = torch.where(overlap, shallowest, nearest)
    other = torch.where(overlap, other_shallowest, other_nearest)
    flipped = other[0].abs() < own[0].abs()
    ends = torch.where(flipped, torch.stack([j, i]), torch.stack([i, j]))
    return ends, torch.where(flipped, other[1:], own[1:])


def _separate(frames: Tensor, ends: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The gaps, and their normals from the anchor toward the vertex."""
    x, y, yaw = frames.index_select(1, ends.flatten()).unflatten(1, (2, -1))
    cos, sin = yaw.cos(), yaw.sin()
    turned_x, turned_y = _turn(features[0:4:2], features[1:4:2], cos, sin)
    (own_x, other_x), (own_y, other_y) = x + turned_x, y + turned_y
    dx, dy = own_x - other_x, own_y - other_y
    inverse, on_face = (dx * dx + dy * dy + 1e-14).rsqrt(), features[4:].any(dim=0)
    face_x, face_y = _turn(features[4], features[5], cos[1], sin[1])
    nx, ny = torch.where(on_face, face_x, dx * inverse), torch.where(on_face, face_y, dy * inverse)
    return dx * nx + dy * ny, nx, ny


def _push(frames: Tensor, ends: Tensor, features: Tensor, sides: Tensor) -> Tensor:
    shares = torch.stack([-1 / sides, 1 / sides]) * (ends < frames.shape[1] - 1)
    for _ in range(RESPONSE_PASSES):
        gaps, nx, ny = _separate(frames, ends, features)
        normals = torch.stack([nx, ny, torch.zeros_like(nx)])
        pushes = normals[:, None] * (gaps.clamp(max=0) * shares)
        frames = frames.index_add(1, ends.flatten(), pushes.flatten(1))
    return frames
