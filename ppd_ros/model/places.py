"""The place that each body is bound for, how to enter it, and which like body takes which."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
import warp as wp
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ppd_ros.model.roadmap import Roadmap
from ppd_ros.physics.drives import planar, rotated
from ppd_ros.physics.gaps import closest, gap_to_all
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import ABSENT, DRIVEN, Geometry, World

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

OPEN = 0.2  # m; a place with this gap all round is not tight in any way
TURNING_MARGIN = 0.04  # m that must be left while turning on the spot
ENTRY_STEP, ENTRY_STEPS = 0.05, 50  # m, and how many, in which a way out of a place is tried
ENTRY_SLACK = 0.2  # m beyond where turning becomes possible, since bodies arrive off the axis
ROUTED_GROUP = 40  # larger groups of like objects are matched by straight distances
TILE = 128  # bodies
LOYALTY = 0.04  # share of its cost by which a body prefers the place that it has
NO_WAY = 1.0e3  # m, in place of an infinite cost


@dataclass(frozen=True)
class Places:
    """One row for each body."""

    poses: torch.Tensor
    entries: torch.Tensor  # (bodies, 2) [m] from the place to where its straight approach starts
    hosts: torch.Tensor  # the body that it tucks under, which must be in place first; or -1
    gaps: torch.Tensor  # m to the nearest thing in the finished layout, up to OPEN
    to_go: torch.Tensor  # (bodies, nodes, 2), from the roadmap

    @property
    def ends(self) -> torch.Tensor:
        """Where the ways on the roadmap end."""
        return self.poses[:, :2] + self.entries

    def reordered(self, order: torch.Tensor) -> Places:
        """Body i takes the place that body `order[i]` had."""
        hosts = self.hosts[order]
        hosts = torch.where(hosts < 0, hosts, order.argsort()[hosts].int())
        return Places(
            self.poses[order], self.entries[order], hosts, self.gaps[order], self.to_go[order]
        )


@wp.func
def _can_turn(g: Geometry, i: int, pose: wp.vec3, places: wp.array[wp.vec3], gap: float) -> bool:
    for k in range(1, 16):
        turned = pose + wp.vec3(0.0, 0.0, float(k) * wp.pi / 8.0)
        if gap_to_all(g, i, turned, places, gap) < gap:
            return False
    return True


@wp.func
def _host(g: Geometry, i: int, places: wp.array[wp.vec3]) -> int:
    """A larger body that overlaps this one when both are seen from above."""
    body = g.bodies[i]
    for j in range(body.first, body.end):
        other = g.bodies[j]
        close = wp.length(planar(places[i] - places[j])) < body.reach + other.reach
        if close and other.reach > body.reach and g.roles[j] != ABSENT:
            for a in range(body.first_part, body.end_part):
                for b in range(other.first_part, other.end_part):
                    if closest(g, g.parts[a], places[i], g.parts[b], places[j]).gap < 0.0:
                        return j
    return -1


@wp.kernel
def _survey(
    g: Geometry,
    places_in: wp.array[wp.vec3],
    entries_out: wp.array[wp.vec2],
    hosts_out: wp.array[int],
    gaps_out: wp.array[float],
) -> None:
    i = wp.tid()
    place, base = places_in[i], g.bases[i]
    gap = gap_to_all(g, i, place, places_in, OPEN)
    margin = wp.min(TURNING_MARGIN, 0.9 * gap)
    host = _host(g, i, places_in)
    entry, steps = wp.vec2(), int(ENTRY_STEPS)
    if host >= 0 or (base.omni == 0 and not _can_turn(g, i, place, places_in, margin)):
        for side in range(
            wp.where(base.omni == 1, 4, wp.where(base.max_reverse_speed > 0.0, 2, 1))
        ):
            quarters = wp.where(side < 2, 2 - 2 * side, 2 * side - 3)  # back, front, left, right
            out = rotated(wp.vec2(1.0, 0.0), place[2] + float(quarters) * wp.half_pi)
            for step in range(1, steps):
                shift = out * (float(step) * ENTRY_STEP)
                pose = place + wp.vec3(shift[0], shift[1], 0.0)
                if gap_to_all(g, i, pose, places_in, margin) < 0.5 * margin:
                    break
                if _can_turn(g, i, pose, places_in, TURNING_MARGIN):
                    spare = gap_to_all(g, i, pose, places_in, 2.0 * ENTRY_SLACK)
                    slack = wp.where(base.omni == 1, ENTRY_STEP, ENTRY_SLACK)
                    beyond = pose + wp.vec3(out[0], out[1], 0.0) * slack
                    roomy = _can_turn(g, i, beyond, places_in, wp.min(spare, TURNING_MARGIN))
                    entry, steps = shift + out * wp.where(roomy, slack, 0.0), step
                    break
    entries_out[i] = entry
    hosts_out[i] = wp.where(steps < ENTRY_STEPS, host, -1)
    gaps_out[i] = gap


def survey(roadmap: Roadmap, poses: torch.Tensor) -> Places:
    """The places of a layout, with `poses` in body order."""
    world = roadmap.world
    entries, hosts, gaps = world.empty(2), world.empty(dtype=torch.int32), world.empty()
    launch(_survey, world.size, world.geometry, poses, entries, hosts, gaps)
    return Places(poses, entries, hosts, gaps, roadmap.to_go(poses[:, :2] + entries))


def match(
    roadmap: Roadmap,
    poses: torch.Tensor,
    places: Places,
    free: torch.Tensor | None = None,
    taken: torch.Tensor | None = None,
    tiled: bool = False,
) -> torch.Tensor:
    """The order in which like bodies take the places, by least squared distance.

    Squares make paths that do not cross, and send the first through a door the deepest.
    Only bodies that are `free` change places, and they avoid places that are `taken`. Bodies that
    are not driven get the places left over. A `tiled` match only mends an earlier one among
    neighbours, in a time that grows no faster than the room.
    """
    world = roadmap.world
    groups, pairs = _groups(world)
    routed = roadmap.costs(pairs, poses, places.ends, places.to_go)
    routed = (routed + places.entries.norm(dim=1)[pairs[:, 1]]).clamp(max=NO_WAY)
    straight = (poses[pairs[:, 0], :2] - places.poses[pairs[:, 1], :2]).norm(dim=1)
    # A body that is already in its approach does not go back to where that starts.
    inside = straight < places.entries.norm(dim=1)[pairs[:, 1]]
    lengths = torch.where(inside, straight, routed).cpu().numpy()
    here, there = poses[:, :2].cpu().numpy(), places.poses[:, :2].cpu().numpy()
    driven = (world.roles == DRIVEN).cpu().numpy()
    may_change = np.ones(world.size, bool) if free is None else free.cpu().numpy()
    avoided = np.zeros(world.size) if taken is None else taken.cpu().numpy() * NO_WAY**2
    order, used = np.arange(world.size), 0
    for members in groups:
        count = len(members)
        used += count**2 * (count <= ROUTED_GROUP)
        chosen = np.flatnonzero(may_change[members])
        if len(chosen) < 2 or not driven[members].any():
            continue
        # The cuts between tiles turn from call to call, as the bodies move.
        tiles = _tiles(here[members], chosen, 1e3 * here[members].sum()) if tiled else [chosen]
        for tile in tiles:
            bodies = members[tile]
            if count <= ROUTED_GROUP:
                table = lengths[used - count**2 : used].reshape(count, count)
                costs = table[np.ix_(tile, tile)].astype(float) ** 2
            else:
                costs = cdist(here[bodies], there[bodies], "sqeuclidean")
            costs[np.diag_indices(len(tile))] *= 1 - LOYALTY
            costs = (costs + avoided[bodies]) * driven[bodies, None]
            order[bodies] = bodies[linear_sum_assignment(costs)[1]]
    return world.tensor(order, torch.int64)


def _tiles(points: np.ndarray, chosen: np.ndarray, angle: float) -> list[np.ndarray]:
    """Halves `chosen` across `angle`, and the halves across that, until each is small."""
    if len(chosen) <= TILE:
        return [chosen]
    halves = np.array_split(chosen[np.argsort(points[chosen] @ [np.cos(angle), np.sin(angle)])], 2)
    return [tile for half in halves for tile in _tiles(points, half, angle + np.pi / 2)]


@lru_cache(maxsize=4)
def _groups(world: World) -> tuple[list[np.ndarray], torch.Tensor]:
    """Each run's groups of like bodies, and every pair within the groups that are routed."""
    groups = [
        members + offset
        for scene, offset in zip(world.scenes, world.offsets, strict=False)
        for members in scene.groups.values()
        if len(members) > 1
    ]
    pairs = [
        np.stack(np.meshgrid(members, members, indexing="ij"), axis=-1).reshape(-1, 2)
        for members in groups
        if len(members) <= ROUTED_GROUP
    ]
    return groups, world.tensor(np.concatenate([np.empty((0, 2), int), *pairs]), torch.int64)
