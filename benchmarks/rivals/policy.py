"""Diffusion Policy (Chi et al., 2023): chunks of velocities, denoised, with a receding horizon.

It imitates the planner. As helps, each object is given a place in a tidy layout and its way round
the walls, and one network serves all objects, so that a demonstration counts once for each.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from diffusers import DDIMScheduler

from benchmarks.arena import Room
from benchmarks.playing import Attempt, Entrant, play
from benchmarks.rivals.errands import errand_table, matching
from benchmarks.rivals.examples import Families
from benchmarks.rivals.learning import Network, Tuning, descend
from benchmarks.rivals.policy_demonstrations import HORIZON, chunks, demonstrate
from benchmarks.rivals.policy_sight import Sight, turned
from benchmarks.store import timed
from ppd_ros.layouts.arrangements import errors, tolerances
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.world import World
from ppd_ros.scene.poses import sizes
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import Run

TUNING = Tuning(width=192, depth=3, batch=1024, learning_rate=0.005, heavy=True)
LEVELS, STEPS = 100, 4  # of noise in training, and in sampling
EXECUTED = 2  # actions of a chunk, before the next is drawn
ARRIVED = 0.7  # tolerances within which every object must be for the run to stop


@dataclass(frozen=True)
class Policy:
    scene: Scene
    network: Network

    @torch.inference_mode()
    @torch.autocast("cpu")
    def chunk(self, seen: np.ndarray, generator: torch.Generator) -> np.ndarray:
        """Velocities (HORIZON, runs, objects, 3), in the frames of the observations `seen`."""
        scheduler, condition = _scheduler(), torch.from_numpy(seen).flatten(0, 1)
        x = torch.randn(len(condition), HORIZON * 3, generator=generator)
        for t in scheduler.timesteps:
            guess = self.network(torch.cat([x, condition], dim=1), t / LEVELS)
            x = scheduler.step(guess.float(), t, x).prev_sample
        actions = x.view(*seen.shape[:2], HORIZON, 3).permute(2, 0, 1, 3)
        return actions.numpy() * self.scene.top_speeds

    def drive(self, starts: np.ndarray, places: np.ndarray, seed: int) -> list[Run]:
        scene, generator = self.scene, torch.Generator().manual_seed(seed)
        sight, now = Sight(scene, places), 0
        actions, frames = np.zeros((HORIZON, *starts.shape)), np.zeros(starts.shape[:2])

        def policy(poses: np.ndarray, velocities: np.ndarray, runs: np.ndarray) -> np.ndarray:
            nonlocal now
            step, now = now % EXECUTED, now + 1
            if step == 0:
                seen, frames[runs] = sight(poses, velocities, runs)
                actions[:, runs] = self.chunk(seen, generator)
            return turned(scene, actions[step, runs], frames[runs] - poses[..., 2])

        def done(poses: np.ndarray, runs: np.ndarray) -> np.ndarray:
            left = sizes(errors(scene, poses, places[runs]) / tolerances(scene))
            return left.max(axis=(1, 2)) < ARRIVED

        return play(scene, starts, policy, done=done)


def train(scene: Scene, paths: list[np.ndarray], seconds: float, seed: int) -> Policy:
    torch.manual_seed(seed)
    observations, actions = chunks(scene, paths)
    network = Network(observations.shape[1] + actions.shape[1], actions.shape[1], TUNING)

    def loss() -> torch.Tensor:
        rows, t = (torch.randint(count, (TUNING.batch,)) for count in (len(actions), LEVELS))
        clean = actions[rows].float()
        noisy = _scheduler().add_noise(clean, torch.randn_like(clean), t)
        guess = network(torch.cat([noisy, observations[rows]], dim=1), t / LEVELS)
        return (guess - clean).square().mean()

    descend(network, loss, TUNING, seconds)
    return Policy(scene, network)


def enter(room: Room) -> Entrant:
    """Its training time includes the demonstrations, which have a budget of their own."""
    scene, families = room.scene, Families.of(room.scene, room.layouts.poses)
    paths, showing = room.store.get("demonstrations", partial(demonstrate, room, families))
    teach = partial(train, scene, paths, room.seconds, room.seed)
    policy, training = room.store.get("policy", teach)
    roadmap = Roadmap(World([scene]))

    def tidy(starts: np.ndarray) -> list[Attempt]:
        layouts = families.means[families.draw(len(starts), np.random.default_rng(room.seed))]
        pairs = zip(starts, layouts, strict=True)
        matches = [timed(partial(_places, roadmap, *pair)) for pair in pairs]
        runs = policy.drive(starts, np.array([places for places, _ in matches]), room.seed)
        waits = [
            seconds + _first_chunk(policy, start, places)
            for start, (places, seconds) in zip(starts, matches, strict=True)
        ]
        return [Attempt(run, wait) for run, wait in zip(runs, waits, strict=True)]

    return Entrant(tidy, showing + training)


def _places(roadmap: Roadmap, start: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """`layout`, matched to the objects by least squared duration, much as the planner does it."""
    world = roadmap.world
    places = world.local(layout)
    to_go = roadmap.to_go(places[:, :2].contiguous())
    durations = errand_table(roadmap, world.local(start), places, to_go)[1]
    return layout[matching(world.scenes[0], durations**2)]


def _first_chunk(policy: Policy, start: np.ndarray, places: np.ndarray) -> float:
    """The CPU time [s] that it takes for one run alone."""
    sight, poses = Sight(policy.scene, places[None]), start[None]
    look = partial(sight, poses, np.zeros_like(poses), np.arange(1))
    return timed(lambda: policy.chunk(look()[0], torch.Generator()))[1]


@cache
def _scheduler() -> DDIMScheduler:
    scheduler = DDIMScheduler(
        LEVELS,
        beta_schedule="squaredcos_cap_v2",
        prediction_type="sample",
        timestep_spacing="trailing",
    )
    scheduler.set_timesteps(STEPS)
    return scheduler
