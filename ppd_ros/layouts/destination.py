"""The destination part of M: from a mess, flies to a layout of one arrangement.

Its state is the arrangement's code for each row of a batch: how the room, with its objects matched
to their places, is shifted and varied. It aims for the examples that the state points to, each
blurred into a small cloud, and learns how wide those clouds should be.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ppd_ros.diffusion import algorithms
from ppd_ros.layouts.arrangements import (
    MOST_COMPONENTS,
    Arrangement,
    nearest_order,
)
from ppd_ros.scene.scene import Scene

STEPS = 12  # T
FIRST_BLUR = 0.3  # the variance about each example, before training
URGENCY = 1.5  # power of its travel time by which an object's weight in the code grows


def free_flight(x: Tensor, v: Tensor) -> Tensor:
    """D for the destination: nothing is in the way."""
    return x + v


def fly(M: Callable[[Tensor, Tensor], Tensor], mess: np.ndarray) -> np.ndarray:
    """Algorithm 2, run ahead from the code of one mess."""
    x = torch.tensor(mess[None], dtype=torch.float32)
    *_, x = algorithms.sample(x, M, free_flight, torch.tensor([STEPS]))
    return x[0].numpy().astype(float)


def encode(scene: Scene, each: Arrangement, poses: np.ndarray) -> np.ndarray:
    """The code (MOST_COMPONENTS,), tidy or not, that best suits the objects with longest to go."""
    order, speeds = nearest_order(scene, poses, each.mean), scene.each("max_speed")[:, None]
    times = np.nan_to_num((poses - each.mean[order])[:, :2]) / speeds
    urgency = np.linalg.norm(times, axis=1, keepdims=True) ** URGENCY + 1e-9
    components = (each.components[:, order, :2] / speeds * urgency).reshape(
        len(each.components), times.size
    )
    code = np.linalg.lstsq(components.T, (times * urgency).ravel(), rcond=0.1)[0]
    return np.pad(code, (0, MOST_COMPONENTS - len(code)))


class DestinationNetwork(nn.Module):
    def __init__(self, arrangements: Sequence[Arrangement], width: int = 32) -> None:
        super().__init__()
        count, most = len(arrangements), max((len(a.codes) for a in arrangements), default=0)
        self.codes = torch.zeros(count, most, MOST_COMPONENTS)
        self.sizes = torch.tensor([len(each.codes) for each in arrangements])
        self.components = torch.tensor([len(each.components) for each in arrangements])
        for row, each in zip(self.codes, arrangements, strict=True):
            row[: len(each.codes), : len(each.components)] = torch.from_numpy(each.codes)
        # Where each arrangement's messes lie, and how widely; set from samples before training.
        self.mess_mean = nn.Parameter(torch.zeros(count, MOST_COMPONENTS), requires_grad=False)
        self.mess_spread = nn.Parameter(torch.ones(count, MOST_COMPONENTS), requires_grad=False)
        self.focus = nn.Sequential(nn.Linear(3, width), nn.SiLU(), nn.Linear(width, 2))
        nn.init.zeros_(self.focus[2].weight)  # type: ignore[arg-type]

    def forward(self, x: Tensor, t: Tensor, which: Tensor, hidden: Tensor | None = None) -> Tensor:
        """Velocities for codes `x` of the arrangements `which`.

        In training each row's own example is `hidden`, so that M learns to blur, not to recall.
        """
        share, sizes, codes = (t / STEPS)[:, None], self.sizes[which, None], self.codes[which]
        clues = torch.broadcast_tensors(
            share, self.components[which, None].log1p(), sizes.log() / 4
        )
        sharpness, blur = self.focus(torch.stack(clues, dim=-1)).exp().unbind(dim=-1)
        blur = FIRST_BLUR * blur
        variance = share.square() / sharpness + blur * (1 - share).square()
        offsets = x[:, None] - (1 - share[..., None]) * codes
        logits = -0.5 * offsets.square().sum(dim=-1) / variance
        rows = torch.arange(codes.shape[1])
        unseen = rows >= sizes
        if hidden is not None:
            unseen |= (rows == hidden[:, None]) & (sizes > 1)
        # What each example, blurred, would have been if the path from it had led to x.
        aims = codes + offsets * (blur * (1 - share) / variance)[..., None]
        aim = (logits.masked_fill(unseen, -torch.inf).softmax(dim=1)[..., None] * aims).sum(dim=1)
        return (aim - x) / t.clamp(min=1)[:, None]

    def standardised(self, which: Tensor, messes: Tensor) -> Tensor:
        """Codes of messes, made to spread as those of the examples do."""
        return (messes - self.mess_mean[which]) / self.mess_spread[which]

    def sample(self, which: int, mess: np.ndarray) -> np.ndarray:
        row = torch.tensor([which])
        return fly(partial(self, which=row), self.standardised(row, torch.tensor(mess))[0].numpy())
