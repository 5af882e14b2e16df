"""The destination part of M for a free arrangement: flies its clusters from a mess to new places.

Like clusters share all weights, and each sees its nearest neighbours, so every cluster of every
example teaches the same few things: where one may stand, and how to keep apart.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ppd_ros.layouts.destination import STEPS, fly
from ppd_ros.layouts.free_arrangements import FreeArrangement

NEIGHBOURS = 4


class PlacementNetwork(nn.Module):
    """Its state is the placements (batch, clusters, 3), measured from `origin`."""

    def __init__(self, each: FreeArrangement, width: int = 48) -> None:
        super().__init__()
        periods, points = each.clusters.periods, each.codes[..., :2].reshape(-1, 2)
        self.origin = np.append(points.mean(axis=0), 0.0)
        self.size = max(float(points.std(axis=0).max()), 1.0)  # m
        self.kinds = torch.from_numpy(each.kinds)
        self.repeats = torch.tensor(2 * np.pi / np.where(periods > 0, periods, np.inf)).float()
        self.kind = nn.Embedding(int(each.kinds.max()) + 1, width)
        self.own = nn.Sequential(nn.Linear(7, width), nn.SiLU(), nn.Linear(width, width))
        self.link, self.ends = nn.Linear(4, width), nn.Linear(width, 2 * width)
        self.message = nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU())
        self.output = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU(), nn.Linear(width, 3))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        points, phase = x[..., :2] / self.size, x[..., 2] * self.repeats
        share = (t / STEPS)[:, None].expand_as(phase)
        clues = [phase.cos(), phase.sin(), (2 * phase).cos(), (2 * phase).sin(), 4 * share - 2]
        own = self.own(torch.cat([2 * points, torch.stack(clues, dim=-1)], dim=-1))
        own = own + self.kind(self.kinds)
        count = min(NEIGHBOURS + 1, x.shape[1])
        distance, others = (
            found[..., 1:] for found in torch.cdist(points, points).topk(count, largest=False)
        )
        rows, distance = torch.arange(len(x))[:, None, None], distance[..., None]
        toward = (points[rows, others] - points[:, :, None]) / (distance + 0.05)
        near, far = self.ends(own).chunk(2, dim=-1)
        link = self.link(torch.cat([2 * toward, 2 * distance, 4 * (-distance).exp()], dim=-1))
        heard = self.message(link + near[:, :, None] + far[rows, others]).sum(dim=2)
        return self.output(torch.cat([own, heard], dim=-1)) / STEPS

    def sample(self, mess: np.ndarray) -> np.ndarray:
        return fly(self, mess - self.origin) + self.origin
