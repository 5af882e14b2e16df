"""Which of several like bodies takes which place."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ppd_ros.navigation.places import Places
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.world import DRIVEN, World

ROUTED_GROUP = 40  # larger groups of like objects are matched by straight distances
TILE = 128  # bodies
LOYALTY = 0.04  # share of its cost by which a body prefers the place that it has
OVERTIME = 4.0  # what a trip as long as the run's longest costs beyond its square, in squares
NO_WAY = 1.0e3  # m, in place of an infinite cost


def match(
    roadmap: Roadmap,
    poses: torch.Tensor,
    places: Places,
    free: torch.Tensor | None = None,
    taken: torch.Tensor | None = None,
    tiled: bool = False,
) -> torch.Tensor:
    """The order in which like bodies take the places, by least squared distance.

    Squares make paths that do not cross, and send the first through a door the deepest. A trip
    that would set the length of the run costs more.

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
    avoided = np.zeros(world.size) if taken is None else taken.cpu().numpy() * NO_WAY**3
    allowed = _longest_trips(roadmap, poses, places)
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
            costs *= 1 + OVERTIME * (costs / allowed[bodies, None] ** 2).clip(max=2) ** 4
            costs[np.diag_indices(len(tile))] *= 1 - LOYALTY
            costs = (costs + avoided[bodies]) * driven[bodies, None]
            order[bodies] = bodies[linear_sum_assignment(costs)[1]]
    return world.tensor(order, torch.int64)


def _longest_trips(roadmap: Roadmap, poses: torch.Tensor, places: Places) -> np.ndarray:
    """How far [m] each body gets in the time that the slowest of its run needs now."""
    world, speeds = roadmap.world, roadmap.world.top_speeds[:, 0]
    own = torch.arange(world.size, device=world.device)[:, None].repeat(1, 2)
    lengths = roadmap.costs(own, poses, places.ends, places.to_go) + places.entries.norm(dim=1)
    seconds = world.most(lengths.clamp(max=NO_WAY) / speeds).clamp(min=1.0)
    return (seconds[world.run_of] * speeds).cpu().numpy()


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
