"""The set network: from any number of objects, as they stand, to the tidy layout that they suggest.

Messages pass between near objects, and from near walls. Each is worked out in the frame of the line
between its two ends, and moves its receiver along and across that line, so what is learned of a
group holds wherever it stands and however it is turned (Satorras et al., 2021). The network is not
told t. It has to see how untidy each object is, so a tidy room is one that it leaves as it is.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely
import torch
from torch import Tensor, nn

from ppd_ros.scene.scene import Scene

NEIGHBOURS, WALLS = 15, 3  # that each object hears from
ROUNDS, WIDTH = 4, 48
RANGES = (0.4, 0.8, 1.6, 3.2)  # units, at which a message can tell near from far
CLUES = 14 + len(RANGES)  # that a message has of its two ends
UNIT = 2.5  # mean reaches of the types: about a metre for furniture


@dataclass(frozen=True)
class Context:
    """All that the network knows of a batch of rooms but their poses."""

    label: Tensor  # (rooms,)
    kinds: Tensor  # (objects,): the number of each one's type
    symmetry: Tensor  # (objects,)
    present: Tensor  # (rooms, objects)
    pinned: Tensor  # (rooms, objects)
    walls: Tensor  # (rooms, walls, 2), complex: the ends of each, with the floor on its left

    @property
    def movable(self) -> Tensor:
        """Which numbers of a state may change. What looks the same all round has no heading."""
        return ~self.pinned[..., None] & (self.symmetry[:, None] >= torch.tensor([0, 0, 1, 1]))


@dataclass(frozen=True)
class Coordinates:
    """The network's state (..., objects, 4): a position in units, and a heading as a unit vector.

    That vector turns `symmetry` times as fast as its object, so like headings are equal.
    """

    origin: np.ndarray  # (2,) [m]
    unit: float  # m
    symmetry: np.ndarray  # (objects,)

    def state(self, poses: np.ndarray) -> Tensor:
        poses = np.nan_to_num(poses - [*self.origin, 0])
        phase = poses[..., 2:] * self.symmetry[:, None]
        heading = np.concatenate([np.cos(phase), np.sin(phase)], -1) * (self.symmetry > 0)[:, None]
        return torch.tensor(np.concatenate([poses[..., :2] / self.unit, heading], -1)).float()

    def poses(self, state: Tensor) -> np.ndarray:
        x = state.numpy(force=True).astype(float)
        yaw = np.arctan2(x[..., 3:], x[..., 2:3]) / np.maximum(self.symmetry, 1)[:, None]
        return np.concatenate([x[..., :2] * self.unit + self.origin, yaw], axis=-1)

    def walls(self, floor: shapely.Geometry) -> Tensor:
        outline = shapely.orient_polygons(floor.simplify(0.05 * self.unit))
        rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(outline)))
        ends = np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])
        return torch.view_as_complex(torch.tensor((ends - self.origin) / self.unit).float())


class SetNetwork(nn.Module):
    def __init__(self, scene: Scene, labels: tuple[str, ...], kinds: tuple[str, ...]) -> None:
        super().__init__()
        self.labels, self.kinds = labels, kinds
        self.unit = nn.Buffer(
            torch.tensor(UNIT * np.mean([k.footprint.reach for k in scene.groups])).float()
        )
        self.label, self.pinned = nn.Embedding(len(labels), WIDTH), nn.Embedding(2, WIDTH)
        self.kind = nn.Embedding(len(kinds), WIDTH)
        self.rounds = nn.ModuleList(Round() for _ in range(ROUNDS))
        self.doubt = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 1)
        )
        for table in (self.label, self.pinned):
            nn.init.normal_(table.weight, std=0.1)

    def coordinates(self, scene: Scene) -> Coordinates:
        return Coordinates(scene.bounds.mean(axis=0), float(self.unit), scene.each("symmetry"))

    def context(
        self, scene: Scene, labels: list[str], present: np.ndarray, pinned: np.ndarray
    ) -> Context:
        return Context(
            torch.tensor([self.labels.index(label) for label in labels]),
            torch.tensor([self.kinds.index(kind.name) for kind in scene.types]),
            torch.tensor(scene.each("symmetry")),
            torch.tensor(present),
            torch.tensor(pinned),
            self.coordinates(scene).walls(scene.floor).expand(len(labels), -1, -1),
        )

    def forward(self, x: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        """For states (rooms, objects, 4): the estimate of x0, and the logarithm of its *doubt*,
        which is by how many units each object is likely to be off in it."""
        room, row = context.present.nonzero(as_tuple=True)
        state, pinned = x[room, row], context.pinned[room, row]
        state = torch.cat([state[:, :2], nn.functional.normalize(state[:, 2:], dim=1)], dim=1)
        graph = _graph(x.detach(), context)
        free = context.movable[room, row]
        hidden = self.kind(context.kinds[row]) + self.label(context.label[room])
        hidden = hidden + self.pinned(pinned.long())
        for each in self.rounds:
            hidden, change = each(hidden, state, graph)
            state = state + change * free
        doubt = torch.full(x.shape[:2], -torch.inf)
        doubt = doubt.index_put((room, row), 2 * self.doubt(hidden)[:, 0] - 2)
        return x.index_put((room, row), state), doubt


@dataclass(frozen=True)
class Graph:
    """Who hears from whom. The senders are the objects of all rooms, then points on walls."""

    receivers: Tensor  # (messages,)
    senders: Tensor  # (messages,)
    symmetry: Tensor  # (2, messages): of both
    walls: Tensor  # (points, 4): states whose heading is the wall's normal
    compass: Tensor  # (2, messages): that normal, which tells the sides of a room apart; or 0


def _graph(x: Tensor, context: Context) -> Graph:
    present, points = context.present, torch.complex(x[..., 0], x[..., 1])
    apart = torch.cdist(x[..., :2], x[..., :2]).masked_fill(~present[:, None], torch.inf)
    apart.diagonal(dim1=1, dim2=2).fill_(torch.inf)
    distance, others = apart.topk(min(NEIGHBOURS, x.shape[1]), largest=False)
    number = present.flatten().cumsum(0).view_as(present) - 1
    room, row, rank = (distance.isfinite() & present[..., None]).nonzero(as_tuple=True)
    start, end = context.walls[present.nonzero()[:, 0]].unbind(dim=2)
    along = end - start
    feet = start + along * ((points[present][:, None] - start) / along).real.clamp(0, 1)
    toward = (points[present][:, None] - feet) / along.sgn()
    # The back of an obstacle is not heard, unless the object is inside that obstacle.
    hidden = (toward.imag < 0) & (toward.abs() > toward.abs().amin(dim=1, keepdim=True))
    nearest = (toward.abs() + 1e3 * hidden).topk(WALLS, largest=False).indices
    walls = torch.stack([feet.gather(1, nearest), 1j * along.sgn().gather(1, nearest)], dim=-1)
    walls, count = torch.view_as_real(walls).view(-1, 4), len(feet)
    receivers = torch.cat([number[room, row], torch.arange(count).repeat_interleave(WALLS)])
    senders = torch.cat([number[room, others[room, row, rank]], count + torch.arange(len(walls))])
    symmetry = torch.cat([context.symmetry.expand_as(present)[present], torch.ones(len(walls))])
    compass = torch.cat([torch.zeros(len(room), 2), walls[:, 2:]]).T
    return Graph(receivers, senders, symmetry[torch.stack([receivers, senders])], walls, compass)


class Round(nn.Module):
    """One exchange of messages."""

    def __init__(self) -> None:
        super().__init__()
        self.clues, self.ends = nn.Linear(CLUES, WIDTH, bias=False), nn.Linear(WIDTH, 2 * WIDTH)
        self.wall = nn.Parameter(torch.randn(WIDTH))
        self.message = nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU())
        self.move = nn.Linear(WIDTH, 8)
        self.own = nn.Linear(WIDTH, 1)
        self.update = nn.Sequential(
            nn.Linear(2 * WIDTH, 2 * WIDTH), nn.SiLU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.norm = nn.LayerNorm(WIDTH)
        for parameter in (*self.move.parameters(), *self.own.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, hidden: Tensor, state: Tensor, graph: Graph) -> tuple[Tensor, Tensor]:
        """The new hidden values, and the change of `state` (objects, 4)."""
        own = state.T.index_select(1, graph.receivers)
        other = torch.cat([state, graph.walls]).T.index_select(1, graph.senders)
        dx, dy = other[:2] - own[:2]
        distance = (dx * dx + dy * dy + 1e-4).sqrt()
        phase = torch.atan2(dy, dx + 1e-6).mul(graph.symmetry)
        cos, sin = phase.cos(), phase.sin()
        east, north = torch.stack([own[2:], other[2:]], dim=1)
        headings = torch.cat([east * cos + north * sin, north * cos - east * sin])
        near = (-(distance / torch.tensor(RANGES)[:, None]).square()).exp()
        reach = 3 * (distance / 3).tanh()
        cos_own, cos_other, sin_own, sin_other = headings
        turn = [
            cos_own * cos_other + sin_own * sin_other,
            sin_own * cos_other - cos_own * sin_other,
        ]
        plain = torch.stack([2 * reach - 3, distance / 4, turn[0], (4 * turn[1]).tanh() * 2])
        clues = torch.cat([plain, 3 * near, headings, headings * reach, graph.compass / 4])
        hearing, telling = self.ends(self.norm(hidden)).chunk(2, dim=1)
        telling = torch.cat([telling, self.wall.expand(len(graph.walls), -1)])
        ends = hearing.index_select(0, graph.receivers) + telling.index_select(0, graph.senders)
        messages = self.message(torch.addmm(ends, clues.T, self.clues.weight.T))
        gate, along, across, pull, facing, aside, keep, spin = self.move(messages).T
        gate = gate.sigmoid() / 2
        along = along / distance + pull
        across = across / distance
        moves = [
            along * dx - across * dy,
            along * dy + across * dx,
            facing * cos[0] - aside * sin[0] + keep * own[2] - spin * own[3],
            facing * sin[0] + aside * cos[0] + keep * own[3] + spin * own[2],
        ]
        change = (
            torch.zeros_like(state.T).index_add(1, graph.receivers, torch.stack(moves) * gate).T
        )
        heard = torch.zeros_like(hidden).index_add(0, graph.receivers, messages) / 4
        hidden = hidden + self.update(torch.cat([self.norm(hidden), heard], dim=1))
        return hidden, change + self.own(hidden) * state * torch.tensor([0, 0, 1, 1])
