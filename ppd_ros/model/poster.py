"""M as the poster has it: one network from every pose and t to every velocity."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ppd_ros.scene.scene import Scene

DT = 0.2  # s, one step of t
WIDTH, MESSAGE, ROUNDS = 64, 48, 3  # of an object's state and of a message; rounds of messages


class PosterNetwork(nn.Module):
    """Every object hears from every other. Poses are measured from the middle of the room."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.size = float(np.ptp(scene.bounds, axis=0).max())
        speed, _, turn_rate = scene.top_speeds.min(axis=0)
        self.steps = round(max(0.75 * self.size / speed, np.pi / turn_rate) / DT)
        self.limits = nn.Buffer(torch.tensor(scene.top_speeds).float(), persistent=False)
        self._add_layers(scene)

    def forward(self, poses: Tensor, t: Tensor) -> Tensor:
        """Body-frame velocities (runs, objects, 3) for `poses` of that shape and t (runs,)."""
        cos, sin = poses[..., 2].cos(), poses[..., 2].sin()
        t = t.clamp(min=1)[:, None].expand_as(cos)
        east, north, turn = self._in_room_frame(poses, cos, sin, t).unbind(dim=-1)
        body = [cos * east + sin * north, cos * north - sin * east, turn]
        return torch.stack(body, dim=-1) * self.limits

    def _add_layers(self, scene: Scene) -> None:
        self.unit = 2.5 * float(scene.reach.mean())  # m; about the distance between neighbours
        kinds = np.unique(scene.kinds, return_inverse=True)[1]
        self.kinds = nn.Buffer(torch.tensor(kinds), persistent=False)
        self.of_kind = nn.Parameter(0.5 * torch.randn(len(scene.groups), WIDTH))
        self.embed, self.relate = nn.Linear(10, WIDTH), nn.Linear(9, ROUNDS * MESSAGE)
        self.rounds = nn.ModuleList(_Round() for _ in range(ROUNDS))
        self.output = nn.Linear(WIDTH, 3)
        for weights in self.output.parameters():
            nn.init.zeros_(weights)

    def _in_room_frame(self, poses: Tensor, cos: Tensor, sin: Tensor, t: Tensor) -> Tensor:
        points, yaw = poses[..., :2] / self.unit, poses[..., 2:]
        clock = 3 * t / self.steps - 1.5, 2 * t.rsqrt()
        rest = torch.stack([cos, sin, cos * cos - sin * sin, 2 * cos * sin, *clock], dim=-1)
        own = 4 * poses[..., :2] / self.size, points - points.mean(dim=1, keepdim=True), rest
        hidden = self.embed(torch.cat(own, dim=-1)) + self.of_kind[self.kinds]
        offset, twist = (each[:, None] - each[:, :, None] for each in (points, yaw))
        apart = offset.norm(dim=-1, keepdim=True)
        near, close = 4 * (-apart).exp(), 3 * (-4 * apart.square()).exp()
        pairs = offset, offset * near, apart, near, close, twist.cos(), twist.sin()
        relations = self.relate(torch.cat(pairs, dim=-1)).split(MESSAGE, dim=-1)
        for layer, relation in zip(self.rounds, relations, strict=True):
            hidden = layer(hidden, relation)
        # The same distance calls for more speed as time runs out.
        return self.output(hidden) * (10 / (t[..., None] + 2)).sqrt()


class _Round(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.speak = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * MESSAGE)
        self.update = nn.Sequential(
            nn.Linear(WIDTH + MESSAGE, 2 * WIDTH), nn.SiLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, hidden: Tensor, relation: Tensor) -> Tensor:
        state = self.norm(hidden)
        own, other = self.speak(state).chunk(2, dim=-1)
        heard = (own[:, :, None] + other[:, None] + relation).relu_().sum(dim=2)
        return hidden + self.update(torch.cat([state, heard / hidden.shape[1] ** 0.5], dim=-1))


class PosterTransformer(PosterNetwork):
    """The network in the files of the first release. It is only read, and no longer trained."""

    def _add_layers(self, scene: Scene) -> None:
        self.identity = nn.Parameter(torch.zeros(len(scene.names), 96))
        self.embed, self.output = nn.Linear(6, 96), nn.Linear(96, 3)
        layer = nn.TransformerEncoderLayer(96, 4, 192, 0.0, batch_first=True, norm_first=True)
        self.mix = nn.TransformerEncoder(layer, 3, enable_nested_tensor=False)

    def _in_room_frame(self, poses: Tensor, cos: Tensor, sin: Tensor, t: Tensor) -> Tensor:
        clues = [*(4 * poses[..., :2] / self.size).unbind(-1), cos, sin, t / self.steps, t.rsqrt()]
        return self.output(self.mix(self.embed(torch.stack(clues, dim=-1)) + self.identity))
