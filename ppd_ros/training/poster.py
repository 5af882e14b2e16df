"""The poster's recipe: independent pairs, straight lines, one step through D, one network."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ppd_ros.diffusion import algorithms
from ppd_ros.diffusion.messes import fixed
from ppd_ros.diffusion.paths import straight_line
from ppd_ros.model.poster import DT, PosterNetwork
from ppd_ros.physics.simulator import Simulator, State
from ppd_ros.physics.world import World
from ppd_ros.scene.poses import difference
from ppd_ros.scene.scene import Scene
from ppd_ros.simulation.messes import messes

BODIES = 900  # in one batch
MESSES = 40_000  # objects in the pool of messes
LEARNING_RATE = 1e-3


def train_poster(
    scene: Scene, examples: np.ndarray, network: PosterNetwork, rng: np.random.Generator
) -> Iterator[float]:
    """Trains `network` for as long as it is iterated, and yields each update's loss."""
    runs = max(8, BODIES // len(scene.names))
    world = World([scene] * runs, next(network.parameters()).device)
    simulator = Simulator(world, DT)
    pool = messes(scene, rng.choice(examples, MESSES // len(scene.names)), int(rng.integers(2**31)))
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE)

    def M(x: State, t: Tensor) -> Tensor:
        return network(x.poses.view(runs, -1, 3), t).view(-1, 3)

    def D(x: State, v: Tensor) -> State:
        # The poster's state has no velocity, so each base is already doing what it is told.
        return simulator(State(x.poses, v, x.gaps, x.contacts), v)

    def L(due: Tensor, x: State) -> Tensor:
        return ((x.poses - due.view(-1, 3)) / (world.top_speeds * DT)).square().mean()

    for update in itertools.count():
        layouts = rng.choice(examples, runs)
        mess = layouts + difference(rng.choice(pool, runs), layouts)
        x0, q = world.local(layouts).view(runs, -1, 3), fixed(world.local(mess).view(runs, -1, 3))
        path = straight_line(network.steps)
        losses = algorithms.train(
            x0, M, D, q, path, L, enter=lambda x: simulator.observe(x.view(-1, 3))
        )
        loss = next(losses)
        optimizer.zero_grad()
        loss.backward()
        optimizer.param_groups[0]["lr"] = LEARNING_RATE / np.sqrt(1 + update / 500)
        optimizer.step()
        yield loss.item()
