"""Algorithm 1 for the destination part of M, with free flight as D."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from ppd_ros.diffusion import algorithms
from ppd_ros.diffusion.messes import fixed
from ppd_ros.diffusion.paths import straight_line
from ppd_ros.layouts.arrangements import Arrangement
from ppd_ros.layouts.destination import STEPS, DestinationNetwork, encode, free_flight
from ppd_ros.layouts.free_arrangements import FreeArrangement
from ppd_ros.layouts.placement import PlacementNetwork
from ppd_ros.scene.poses import difference
from ppd_ros.scene.scene import Scene

UPDATES, BATCH, LEARNING_RATE = 40, 128, 0.01
PLACEMENT_UPDATES, PLACEMENTS = 1500, 384  # and the clusters in one batch
JITTER = np.array([0.15, 0.15, 0.5])  # m, m and rad; makes many messes of few


def train_destination(
    scene: Scene,
    arrangements: Sequence[Arrangement],
    network: DestinationNetwork,
    messes: np.ndarray,
) -> Iterator[float]:
    """Trains `network` on `messes` (messes, objects, 3), and yields each update's loss."""
    varied = torch.tensor([k for k, each in enumerate(arrangements) if len(each.components)])
    if not len(varied):  # each arrangement is one layout, and there is nothing to learn
        return
    codes = np.array([[encode(scene, arrangements[k], mess) for mess in messes] for k in varied])
    mess_codes = torch.tensor(codes, dtype=torch.float32)
    network.mess_mean[varied] = mess_codes.mean(dim=1)
    network.mess_spread[varied] = mess_codes.std(dim=1).clamp(min=0.05)
    optimizer = torch.optim.Adam(network.focus.parameters(), LEARNING_RATE)
    for _ in range(UPDATES):
        rows = torch.randint(len(varied), (BATCH,))
        which = varied[rows]
        example = (torch.rand(BATCH) * network.sizes[which]).long()
        drawn = mess_codes[rows, torch.randint(len(messes), (BATCH,))]
        q = fixed(network.standardised(which, drawn))
        x0, M = network.codes[which, example], partial(network, which=which, hidden=example)
        loss = next(algorithms.train(x0, M, free_flight, q, straight_line(STEPS), _distance))
        yield _descend(optimizer, loss)


def train_placement(
    scene: Scene,
    each: FreeArrangement,
    network: PlacementNetwork,
    messes: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[float]:
    """The same for a free arrangement. Like clusters are matched, so that none flies far."""
    pool = np.concatenate([each.guesses(scene, mess) for mess in messes])
    periods, unlike = each.clusters.periods, each.kinds[:, None] != each.kinds
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    batch = max(8, PLACEMENTS // len(periods))
    for update in range(PLACEMENT_UPDATES):
        examples = rng.choice(each.codes, batch) - network.origin
        mess = rng.normal(rng.choice(pool, batch), JITTER) - network.origin
        costs = np.square(examples[:, :, None, :2] - mess[:, None, :, :2]).sum(axis=-1)
        order = np.array([linear_sum_assignment(c)[1] for c in np.where(unlike, np.inf, costs)])
        mess = np.take_along_axis(mess, order[..., None], axis=1)
        mess = examples + difference(mess, examples, np.maximum(periods, 1e-9))
        x0, q = torch.tensor(examples).float(), fixed(torch.tensor(mess).float())
        loss = next(algorithms.train(x0, network, free_flight, q, straight_line(STEPS), _distance))
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / PLACEMENT_UPDATES)
        yield _descend(optimizer, loss)


def _descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> float:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def _distance(due: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return (due - x).square().sum(dim=-1).mean()
