"""Algorithm 1 for the destination part of M, with free flight as D."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch

from ppd_ros.diffusion import algorithms
from ppd_ros.diffusion.messes import fixed
from ppd_ros.diffusion.paths import straight_line
from ppd_ros.model.arrangements import Arrangement
from ppd_ros.model.destination import STEPS, DestinationNetwork, encode, free_flight
from ppd_ros.scene.scene import Scene

UPDATES, BATCH, LEARNING_RATE = 150, 128, 0.01


def train_destination(
    scene: Scene,
    arrangements: Sequence[Arrangement],
    network: DestinationNetwork,
    messes: np.ndarray,
) -> Iterator[float]:
    """Trains `network` on `messes` (messes, objects, 3), and yields each update's loss."""
    varied = torch.tensor([k for k, each in enumerate(arrangements) if len(each.ways)])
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
        q = fixed(mess_codes[rows, torch.randint(len(messes), (BATCH,))])
        x0, M = network.codes[which, example], partial(network, which=which, hidden=example)
        loss = next(algorithms.train(x0, M, free_flight, q, straight_line(STEPS), _distance))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def _distance(due: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return (due - x).square().sum(dim=1).mean()
