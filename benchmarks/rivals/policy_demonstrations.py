"""The planner's demonstrations, cut into observations and the chunks of actions that follow."""

from __future__ import annotations

import numpy as np
import torch

from benchmarks.arena import Room
from benchmarks.playing import SAMPLE_GAP
from benchmarks.rivals.examples import Families
from benchmarks.rivals.planner import Planner
from benchmarks.rivals.policy_sight import Sight, turned
from benchmarks.store import for_seconds
from ppd_ros.scene.poses import relative
from ppd_ros.scene.scene import Scene

HORIZON = 8  # actions in a chunk, one for each SAMPLE_GAP
MOST_CHUNKS = 500_000  # a training has time to see each of these about ten times
BODIES = 5000  # observed at once


def demonstrate(room: Room, families: Families) -> list[np.ndarray]:
    """As many paths (samples, objects, 3) as the planner finds within the room's budget,
    or as give MOST_CHUNKS."""
    planner, rng, paths = Planner(room.scene), np.random.default_rng([room.seed, 3]), []
    planner.plan(families.means[0], families.means[0])  # loads the kernels
    for _ in for_seconds(room.seconds):
        start, family = room.starts(1, rng.integers(2**31, 2**32))[0], families.draw(1, rng)[0]
        paths.append(planner.plan(start, families.means[family]).poses.astype(np.float32))
        if sum(map(len, paths)) * len(start) >= MOST_CHUNKS:
            break
    return [path for path in paths if len(path) > 2]


def chunks(scene: Scene, paths: list[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor]:
    """Observations (chunks, numbers) and actions (chunks, HORIZON * 3), of one object each."""
    objects, observations, actions = len(scene.names), [], []
    moments = [(k, sample) for k, path in enumerate(paths) for sample in range(len(path))]
    moments = np.array(moments)
    for batch in np.array_split(moments, -(-len(moments) * objects // BODIES)):
        window = np.arange(-1, HORIZON + 2)
        poses = np.stack([paths[k].take(at + window, 0, mode="clip") for k, at in batch], axis=1)
        # The velocity at a sample lies between those of the periods on its two sides.
        middle = poses[1:-1]
        velocities = (relative(middle, poses[2:]) - relative(middle, poses[:-2])) / (2 * SAMPLE_GAP)
        velocities[0, batch[:, 1] == 0] = 0
        sight = Sight(scene, np.array([paths[k][-1] for k, _ in batch], float))
        seen, frame = sight(middle[0], velocities[0], np.arange(len(batch)))
        chunk = turned(scene, velocities[1:], middle[:-1, ..., 2] - frame) / scene.top_speeds
        observations.append(torch.tensor(seen).flatten(0, 1).half())
        actions.append(torch.tensor(chunk).permute(1, 2, 0, 3).reshape(-1, HORIZON * 3).half())
    return torch.cat(observations), torch.cat(actions)
