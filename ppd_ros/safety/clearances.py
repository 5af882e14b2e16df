"""The gap that each body keeps: the scene's clearance, or less at a tighter start or place."""

from __future__ import annotations

import torch

from ppd_ros.navigation.places import Places
from ppd_ros.physics.simulator import State
from ppd_ros.physics.world import World

LEAST = 0.003  # m, whatever the scene says; rounding must not end in a touch
WORKING_ROOM = 0.005  # m beyond the clearance without which a body could not move at all
ENTERING = 0.3  # m from a place, beyond its straight approach
SETTING_OFF = 14  # samples of a track, which are about two widths


class Clearances:
    def __init__(self, world: World, usual: float, start: State) -> None:
        self._usual, self._start, self._cars = max(usual, LEAST), start.poses, world.cars
        self._start_gaps, self._leaving = start.gaps.amin(dim=1), 2 * world.reach

    def __call__(self, poses: torch.Tensor, places: Places, passed: torch.Tensor) -> torch.Tensor:
        """A car that has `passed` the first samples of its track keeps a little more.

        If it is held up, it then has that much in which to set off on a new track.
        """
        usual = self._usual + WORKING_ROOM * (self._cars & (passed > SETTING_OFF))
        if not self._tight(torch.minimum(self._start_gaps, places.gaps)).any():
            return usual
        entering = ENTERING + places.entries.norm(dim=1)
        return torch.minimum(
            self._near(poses - self._start, self._leaving, self._start_gaps, usual),
            self._near(poses - places.poses, entering, places.gaps, usual),
        )

    def _tight(self, gaps: torch.Tensor) -> torch.Tensor:
        return gaps < self._usual + WORKING_ROOM

    def _near(
        self, offsets: torch.Tensor, within: torch.Tensor, gaps: torch.Tensor, usual: torch.Tensor
    ) -> torch.Tensor:
        tight = (offsets[:, :2].norm(dim=1) < within) & self._tight(gaps)
        return torch.where(tight, (0.5 * gaps).clamp(min=LEAST), usual)
