"""The work that D and its rivals are timed on, and the stopwatch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from benchmarks.product.shipped_rooms import first_example
from benchmarks.store import timed
from ppd_ros.physics.simulator import Simulator, State
from ppd_ros.physics.world import World
from ppd_ros.scene.scene import Response
from ppd_ros.simulation.messes import messes

DT, STEPS = 0.2, 16  # s, and how many: one window of training
BATCHES = (20, 200)  # rooms; the first holds as many bodies as a batch of training does
MARGIN = 0.1  # m below which the loss penalises a gap


@dataclass(frozen=True)
class Workload:
    """Messes of the classroom's 24 boxes, on its bare floor, which drive on until they collide."""

    simulator: Simulator
    start: State
    commands: Tensor  # (bodies, 3), held throughout

    @property
    def world(self) -> World:
        return self.simulator.world

    def roll_out(self, commands: Tensor, steps: int = STEPS) -> tuple[Tensor, Tensor]:
        """D's last poses, and how much they crowded on the way."""
        state, total = self.start, torch.zeros(())
        for _ in range(steps):
            state = self.simulator(state, commands)
            total = total + crowding(state.gaps).sum()
        return state.poses, total


def crowding(gaps: Tensor) -> Tensor:
    return (MARGIN - gaps).relu().square()


def workload(rooms: int, seed: int) -> Workload:
    scene, layout = first_example("classroom")
    sluggish = (Response((1.1, 0.9, 1.05), lag=0.1),) * len(scene.names)
    scene = replace(scene, floor=scene.floor.envelope, responses=sluggish)
    simulator, rng = Simulator(World([scene] * rooms), DT), np.random.default_rng(seed)
    world = simulator.world
    start = simulator.observe(world.local(messes(scene, np.array([layout] * rooms), seed)))
    return Workload(simulator, start, world.tensor(rng.normal(0, 0.2, (world.size, 3))))


def race(entrants: list[Callable[[], object]], rounds: int) -> np.ndarray:
    """Each one's median CPU time [s], after a round to warm up. Taking turns evens out the load."""
    times = [[timed(entrant)[1] for entrant in entrants] for _ in range(rounds + 1)]
    return np.median(times[1:], axis=0)
