"""Cold diffusion (Bansal et al., 2022) on poses, with its states as waypoints for the bases.

The degradation slides a layout toward the mess that the run starts from, so it is deterministic.
As helps, the network is told which family of layouts to restore, and like objects are matched to
that family's places first. Poses are offsets from those places. Nothing in it knows of contact.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from benchmarks.arena import Room
from benchmarks.playing import Attempt, Entrant
from benchmarks.rivals.cold_following import follow, timetable
from benchmarks.rivals.examples import Families
from benchmarks.rivals.learning import Network, Tuning, descend
from benchmarks.store import timed
from ppd_ros.layouts.arrangements import errors, nearest_order
from ppd_ros.scene.scene import Scene

STEPS = 20
TUNING = Tuning(width=128, depth=2, batch=256, learning_rate=0.005, heavy=True)
LENGTH = 1 / 16  # share of the budget; its layouts are all valid by then
MESSES = 4000  # to train on; each has to be matched

Restore = Callable[[torch.Tensor, float], torch.Tensor]  # from x and its severity, to x₀


def degraded(x0: torch.Tensor, mess: torch.Tensor, severity: torch.Tensor | float) -> torch.Tensor:
    return x0 + severity * (mess - x0)


def improved_sampling(restore: Restore, mess: torch.Tensor) -> torch.Tensor:
    """The paper's Algorithm 2. It gives every state, from `mess` to a layout."""
    states = [mess]
    for s in range(STEPS, 0, -1):
        x0 = restore(states[-1], s / STEPS)
        now, then = degraded(x0, mess, s / STEPS), degraded(x0, mess, (s - 1) / STEPS)
        states.append(states[-1] - now + then)
    return torch.stack(states)


@dataclass(frozen=True)
class Restorer:
    scene: Scene
    families: Families
    network: Network

    def restore(
        self, family: torch.Tensor, x: torch.Tensor, severity: torch.Tensor | float
    ) -> torch.Tensor:
        told = torch.nn.functional.one_hot(family, len(self.families.means))
        return self.network(torch.cat([x, told], dim=-1), torch.as_tensor(severity))

    def matched(self, mess: np.ndarray, family: int) -> tuple[np.ndarray, np.ndarray]:
        """The object that takes each of the family's places, and its offset from there."""
        places = self.families.means[family]
        order = nearest_order(self.scene, places, mess)
        return order, errors(self.scene, mess[order], places)

    @torch.inference_mode()
    def waypoints(self, mess: np.ndarray, family: int) -> np.ndarray:
        """Poses (STEPS + 1, objects, 3)."""
        order, offsets = self.matched(mess, family)
        restore = partial(self.restore, torch.tensor([family]))
        states = improved_sampling(restore, _rows(offsets[None])).reshape(-1, *mess.shape)
        return mess + (states - states[0]).numpy()[:, order.argsort()]


def train(scene: Scene, examples: np.ndarray, seconds: float, seed: int) -> Restorer:
    torch.manual_seed(seed)
    rng, families, size = (
        np.random.default_rng(seed),
        Families.of(scene, examples),
        examples[0].size,
    )
    restorer = Restorer(scene, families, Network(size + len(families.means), size, TUNING))
    low, high = scene.bounds
    anywhere = rng.uniform([*low, -np.pi], [*high, np.pi], (MESSES, *examples[0].shape))
    chosen = rng.integers(len(examples), size=MESSES)
    of_pair = families.of_example[chosen]
    messes = [restorer.matched(*pair)[1] for pair in zip(anywhere, of_pair, strict=True)]
    pairs = torch.tensor(of_pair), _rows(families.offsets[chosen]), _rows(np.array(messes))

    def loss() -> torch.Tensor:
        rows = torch.randint(MESSES, (TUNING.batch,))
        family, x0, mess = (each[rows] for each in pairs)
        severity = torch.randint(1, STEPS + 1, (TUNING.batch, 1)) / STEPS
        guess = restorer.restore(family, degraded(x0, mess, severity), severity)
        return (guess - x0).abs().mean()

    descend(restorer.network, loss, TUNING, seconds)
    return restorer


def enter(room: Room) -> Entrant:
    teach = partial(train, room.scene, room.layouts.poses, LENGTH * room.seconds, room.seed)
    restorer, training = room.store.get("cold", teach)

    def plan(start: np.ndarray, family: int) -> np.ndarray:
        return timetable(room.scene, restorer.waypoints(start, family))

    def tidy(starts: np.ndarray) -> list[Attempt]:
        families = restorer.families.draw(len(starts), np.random.default_rng(room.seed))
        plans = [timed(partial(plan, *each)) for each in zip(starts, families, strict=True)]
        runs = follow(room.scene, [poses for poses, _ in plans])
        return [Attempt(run, wait) for run, (_, wait) in zip(runs, plans, strict=True)]

    return Entrant(tidy, training)


def _rows(poses: np.ndarray) -> torch.Tensor:
    return torch.tensor(poses, dtype=torch.float32).flatten(1)
