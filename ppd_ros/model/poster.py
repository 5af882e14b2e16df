"""M as the poster has it: one network from every pose and t to every velocity."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ppd_ros.scene.scene import Scene

DT = 0.2  # s, one step of t


class PosterNetwork(nn.Module):
    """A transformer over the objects. Poses are measured from the middle of the room."""

    def __init__(self, scene: Scene, width: int = 96, layers: int = 3) -> None:
        super().__init__()
        self.size = float(np.ptp(scene.bounds, axis=0).max())
        speed, _, turn_rate = scene.top_speeds.min(axis=0)
        self.steps = round(max(0.75 * self.size / speed, np.pi / turn_rate) / DT)
        self.limits = nn.Buffer(torch.tensor(scene.top_speeds).float(), persistent=False)
        self.identity = nn.Parameter(0.1 * torch.randn(len(scene.names), width))
        self.embed = nn.Linear(6, width)
        layer = nn.TransformerEncoderLayer(
            width, 4, 2 * width, 0.0, batch_first=True, norm_first=True
        )
        self.mix = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        self.output = nn.Linear(width, 3)

    def forward(self, poses: Tensor, t: Tensor) -> Tensor:
        """Body-frame velocities (runs, objects, 3) for `poses` of that shape and t (runs,)."""
        x, y, yaw = poses.unbind(dim=-1)
        cos, sin = yaw.cos(), yaw.sin()
        t = t.clamp(min=1)[:, None].expand_as(x)
        clues = [4 * x / self.size, 4 * y / self.size, cos, sin, t / self.steps, t.rsqrt()]
        hidden = self.mix(self.embed(torch.stack(clues, dim=-1)) + self.identity)
        east, north, turn = self.output(hidden).unbind(dim=-1)
        body = [cos * east + sin * north, cos * north - sin * east, turn]
        return torch.stack(body, dim=-1) * self.limits
