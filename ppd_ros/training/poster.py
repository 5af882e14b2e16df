"""The poster's recipe: independent pairs, straight lines, one step through D, one network."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ppd_ros.diffusion import algorithms
from ppd_ros.diffusion.messes import fixed
from ppd_ros.diffusion.paths import straight_line
from ppd_ros.model.poster import DT, PosterNetwork
from ppd_ros.physics.simulator import Simulator
from ppd_ros.physics.world import World
from ppd_ros.scene.poses import difference
from ppd_ros.scene.scene import Scene
from ppd_ros.simulation.messes import messes
from ppd_ros.training.trainer import Trainer

BODIES = 700  # in one batch
MESSES = 40_000  # objects in the pool of messes
LEARNING_RATE, WARM_UP = 5e-3, 20  # at its peak; and updates until then
TURNING = 0.7  # share of its top turn rate that a body may need on the straight line


class Recipe:
    """M, D and L for a batch of one room. A state is the poses (runs, objects, 3)."""

    def __init__(
        self, scene: Scene, network: PosterNetwork, runs: int, contact_response: bool = True
    ) -> None:
        self.world = World([scene] * runs, next(network.parameters()).device)
        self.M = network
        self._simulator = Simulator(self.world, DT, contact_response=contact_response)
        self._blank = self._simulator.observe(self.world.empty(3).zero_())  # a step reads no gaps

    def D(self, x: Tensor, v: Tensor) -> Tensor:
        """The poster's state has no velocity, so each base is already doing what it is told."""
        state = replace(self._blank, poses=x.view(-1, 3), velocities=v.view(-1, 3))
        return self._simulator(state, state.velocities).poses.view_as(x)

    def L(self, due: Tensor, x: Tensor) -> Tensor:
        """The straight line runs through other bodies, and D pushes them off it whatever M does.

        So x is compared with where D would push the bodies that are `due`.
        """
        error = (x - self.D(due, torch.zeros_like(due))).view(-1, 3) / (self.world.top_speeds * DT)
        return (error.square().sum(dim=1) + 0.01).sqrt().mean()


class _Pairs:
    """Independent examples and messes, in the form that `Trainer` takes."""

    def __init__(
        self, scene: Scene, examples: np.ndarray, network: PosterNetwork, rng: np.random.Generator
    ) -> None:
        self._examples, self._rng, self._steps = examples, rng, network.steps
        self._runs = max(1, BODIES // len(scene.names))
        self._recipe = Recipe(scene, network, self._runs)
        layouts = rng.choice(examples, MESSES // len(scene.names))
        self._pool = messes(scene, layouts, int(rng.integers(2**31)))
        half_turns = TURNING * scene.top_speeds[:, 2] * network.steps * DT / np.pi
        self._windings = np.maximum((half_turns - 1) // 2, 0).astype(int)

    def episode(self, caution: Callable[[], float]) -> Iterator[Tensor]:
        """A mess's headings get whole turns added, which leaves it the same mess.

        A heading then tells nothing until late on the line. Otherwise it would commit a chair to
        the far side of a table, where contact does not let it go.
        """
        recipe, rng = self._recipe, self._rng
        layouts = rng.choice(self._examples, self._runs)
        mess = layouts + difference(rng.choice(self._pool, self._runs), layouts)
        mess[..., 2] += (
            2 * np.pi * rng.integers(-self._windings, self._windings + 1, mess.shape[:2])
        )
        x0, noise = (recipe.world.local(each).view(layouts.shape) for each in (layouts, mess))
        path = straight_line(self._steps)
        yield next(algorithms.train(x0, recipe.M, recipe.D, fixed(noise), path, recipe.L))


def train_poster(
    scene: Scene,
    examples: np.ndarray,
    network: PosterNetwork,
    rng: np.random.Generator,
    progress: Iterable[float],
) -> Iterator[float]:
    """Yields the loss of one update for each share of the training in `progress`."""
    pairs = _Pairs(scene, examples, network, rng)
    trainer = Trainer(network, lambda: pairs, rng, streams=1)
    for update, share in enumerate(progress, 1):
        yield trainer.update(LEARNING_RATE * min(update / WARM_UP, 1 - share))
