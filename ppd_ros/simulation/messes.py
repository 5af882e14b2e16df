"""q for rooms: ways in which a room may be untidy."""

from __future__ import annotations

import numpy as np
import torch
import warp as wp

from ppd_ros.navigation.places import Places, survey
from ppd_ros.navigation.roadmap import Graph, Roadmap, best_route
from ppd_ros.physics.drives import planar
from ppd_ros.physics.gaps import FAR, gap_to_all
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import Geometry, World
from ppd_ros.scene.scene import Scene

wp.set_module_options({"enable_backward": False})

ATTEMPTS = 2000  # for each body
APART = 0.10  # m between a scattered body and anything else
ASIDE = 1.0e4  # m; where bodies wait that have not been put down yet


@wp.func
def _has_room(g: Geometry, i: int, pose: wp.vec3, poses: wp.array[wp.vec3]) -> bool:
    """Whether body `i` stands clear at `pose`, and can turn there if it has to turn to drive."""
    for turn in range(wp.where(g.bases[i].omni == 1, 1, 8)):
        turned = pose + wp.vec3(0.0, 0.0, float(turn) * wp.pi / 4.0)
        if gap_to_all(g, i, turned, poses, APART) < APART:
            return False
    return True


@wp.kernel
def _scatter(
    g: Geometry,
    graph: Graph,
    seed: int,
    offsets: wp.array[int],
    extents: wp.array[wp.vec2],
    order: wp.array[wp.int64],
    chosen: wp.array[wp.bool],
    ends: wp.array[wp.vec2],
    to_go: wp.array2d[wp.vec2],
    poses: wp.array[wp.vec3],
    failed_out: wp.array[wp.bool],
) -> None:
    run = wp.tid()
    rng = wp.rand_init(seed, run)
    for k in range(offsets[run], offsets[run + 1]):
        i = int(order[k])
        before = wp.vec3(poses[i])
        attempts = int(0)
        while chosen[i] and poses[i] == before and attempts < ATTEMPTS:
            attempts += 1
            x, y = wp.randf(rng, -0.5, 0.5), wp.randf(rng, -0.5, 0.5)
            pose = wp.vec3(x * extents[run][0], y * extents[run][1], wp.randf(rng, -wp.pi, wp.pi))
            if not _has_room(g, i, pose, poses):
                continue
            # A way to its place also shows that it is on the floor, not inside an obstacle.
            if best_route(g, graph, g.bodies[i], planar(pose), ends[i], to_go[i]).cost < FAR:
                poses[i] = pose
        if poses[i][0] == ASIDE:
            failed_out[run] = True
            return


def scatter(
    roadmap: Roadmap, places: Places, chosen: torch.Tensor, rng: np.random.Generator
) -> torch.Tensor:
    """The layout with each `chosen` body anywhere from which it can get back, largest first.

    Where that leaves one no room, the run's bodies are instead moved one by one out of the layout,
    as far as there is room for that.
    """
    world = roadmap.world
    reach = world.reach.cpu().numpy()
    order = world.tensor(np.lexsort([-reach, world.run_of.cpu().numpy()]), torch.int64)
    extents = world.tensor([np.ptp(s.bounds, 0) for s in world.scenes])
    poses = torch.where(chosen[:, None], ASIDE, places.poses)
    failed = torch.zeros(len(world.scenes), dtype=torch.bool, device=world.device)
    rooms = world.tensor(world.offsets, torch.int32), extents
    fixed = world.geometry, roadmap.graph, int(rng.integers(2**31)), *rooms, order
    launch(_scatter, len(failed), *fixed, chosen, places.ends, places.to_go, poses, failed)
    crowded = failed[world.run_of]
    poses = torch.where(crowded[:, None], places.poses, poses)
    launch(
        _scatter, len(failed), *fixed, chosen & crowded, places.ends, places.to_go, poses, failed
    )
    return poses


def pick(world: World, counts: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
    """A mask of `counts[run]` bodies from each run, at random."""
    ranks = [rng.permutation(len(scene.names)) for scene in world.scenes]
    masks = [rank < count for rank, count in zip(ranks, counts, strict=True)]
    return world.tensor(np.concatenate(masks), torch.bool)


def messes(scene: Scene, layouts: np.ndarray, seed: int, count: int | None = None) -> np.ndarray:
    """`layouts` (runs, objects, 3), each with `count` objects put anywhere; all by default."""
    world, rng = World([scene] * len(layouts)), np.random.default_rng(seed)
    roadmap = Roadmap(world)
    chosen = pick(world, np.full(len(layouts), len(scene.names) if count is None else count), rng)
    poses = scatter(roadmap, survey(roadmap, world.local(layouts)), chosen, rng)
    return world.in_frame(poses).reshape(layouts.shape)
