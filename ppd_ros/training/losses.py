"""L for steering. Losses are in metres, for each body; a turn counts by how far it swings."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from ppd_ros.model.aims import Aims
from ppd_ros.navigation.places import Places
from ppd_ros.physics.simulator import State
from ppd_ros.physics.world import World

SMALL = 0.35  # m; errors are squared below this, so that a large one outweighs several small ones
MARGIN = 0.10  # m below which a gap is penalised, where the layout leaves that much
EARLY = 0.3  # what being ahead of the line costs, against being behind; it locks others out
# Differential drives are always somewhat late, and at full weight would drown out the rest. One
# near its place counts most, so that those behind it leave it room to turn.
DIFF_WEIGHT, RIGHT_OF_WAY = 0.3, 0.9
TRAVEL, STRAIN, PRECISION = 0.1, 0.03, 0.3  # weights, against a metre of lateness
HURRY, SPARE = 0.4, 0.8  # the pull on the slowest body, and the s to spare in which it fades
FINISHING = 1.0  # s on the clock below which centimetres matter
ASTRAY = 40.0  # 1/m: the weight of the squared distance from a track
CLOSE = 0.12  # m; with a gap below this, leaving the track costs more


@dataclass(frozen=True)
class Moment:
    """x: a state, what the guide makes of it, and the commands that led to it."""

    state: State
    aims: Aims
    commands: Tensor

    def detach(self) -> Moment:
        return Moment(self.state.detach(), self.aims, self.commands.detach())

    def remaining(self) -> tuple[Tensor, Tensor]:
        """The distance [m] and the turn [rad] still to go, with their slopes in the poses."""
        residuals, motion = self.aims.residuals, self.state.poses - self.state.poses.detach()
        distance = residuals[:, 2] - (residuals[:, :2] * motion[:, :2]).sum(dim=1)
        return distance, (residuals[:, 3] - motion[:, 2]).abs()


def _huber(error: Tensor, small: float = SMALL) -> Tensor:
    return smooth_l1_loss(error, torch.zeros_like(error), beta=small, reduction="none")


def _length(vectors: Tensor, floor: float) -> Tensor:
    return (vectors.square().sum(dim=1) + floor**2).sqrt()


class Losses:
    """`caution` weighs clearance against progress."""

    def __init__(self, world: World, places: Places, caution: float) -> None:
        self._world, self._places, self._caution = world, places, caution
        self._limits, self._omni = world.top_speeds, world.omni
        radii = self._limits[:, 0] / self._limits[:, 2]
        self._levers = torch.where(self._omni, 1.3 * world.reach, 2.5 * radii)

    def off_line(self, start: Moment, due: Tensor, x: Moment) -> Tensor:
        """For a line, from `start`, on which the distance still to go should now be `due`."""
        (distance, turn), first = x.remaining(), start.aims.residuals
        late = _huber(distance - due) * torch.where(distance < due, EARLY * self._omni, 1.0)
        turn_due = self._omni * first[:, 3].abs() * due / first[:, 2].clamp(min=1e-3)
        unturned = _huber((turn - turn_due).relu() * self._levers)
        spare = x.aims.time_left[self._world.run_of] - x.aims.needs
        left = _length(distance[:, None], 0.02) + 0.5 * _length(turn[:, None], 0.03)
        hurry = HURRY * (-spare / SPARE).exp() * left
        return ((late + unturned + hurry) * self._weights(x) + self._always(x)).mean()

    def off_path(self, due: Tensor, x: Moment) -> Tensor:
        """For the poses `due` on a reversed untidying."""
        error, periods = x.state.poses - due, self._world.periods
        twist = ((error[:, 2] + periods / 2) % periods.clamp(min=0.1) - periods / 2) * (periods > 0)
        astray = _huber(_length(error[:, :2], 1e-3)) + _huber(twist * self._levers)
        # Played backward, a differential drive's path has it turn where it can least afford to.
        distance, turn = x.remaining()
        behind = self._weights(x) * (0.7 * _huber(distance) + _huber(turn * self._levers))
        return (torch.where(self._omni, astray, behind) + self._always(x)).mean()

    def _weights(self, x: Moment) -> Tensor:
        nearness = (-x.aims.residuals[:, 2]).exp()
        return torch.where(self._omni, 1.0, DIFF_WEIGHT + RIGHT_OF_WAY * nearness)

    def _always(self, x: Moment) -> Tensor:
        """Keep clear, travel little, ask only for what bases can do, and finish precisely."""
        distance, turn = x.remaining()
        at_place = (0.8 * self._places.gaps).clamp(0.03, MARGIN)
        margins = at_place + (MARGIN - at_place) * (distance.detach() / 0.5).clamp(max=1)
        crowding = 0.2 * _huber((margins[:, None] - x.state.gaps).relu(), 0.1).sum(dim=1)
        velocities = x.state.velocities
        strain = ((x.commands - velocities.detach()) / self._limits).square().sum(dim=1)
        error = _length(distance[:, None], 0.02) + 0.3 * _length(turn[:, None], 0.03)
        finishing = (x.aims.time_left < FINISHING)[self._world.run_of] | ~self._omni
        return (
            self._caution * crowding
            + TRAVEL * _length(velocities[:, :2], 0.01)
            + STRAIN * strain
            + PRECISION * self._weights(x) * error * finishing
        )


def off_track(world: World, due: Tensor, x: Moment, caution: float) -> Tensor:
    """For a timetable on which each body should now have `due` [s] of its track left.

    None is late for what it is not cleared for, and one that runs past that is off its track.
    """
    aims, poses, speeds = x.aims.records.numpy(), x.state.poses, world.top_speeds
    level, gradient, barred = (world.tensor(aims[name]) for name in ("due", "gradient", "barred"))
    needs = x.aims.needs + (gradient * (poses - poses.detach())).sum(dim=1)
    late = _huber((needs - torch.maximum(due, barred)).relu() * speeds[:, 0], 0.1)
    error = poses - level
    turn = ((error[:, 2] + torch.pi) % (2 * torch.pi) - torch.pi) * world.reach
    astray = ASTRAY * (error[:, :2].square().sum(dim=1) + turn.square())
    narrowed = (CLOSE - x.state.gaps).relu().sum(dim=1).detach() / CLOSE
    strain = ((x.commands - x.state.velocities.detach()) / speeds).square().sum(dim=1)
    return (late + astray * (1 + caution / 10 * narrowed) + STRAIN * strain).mean()
