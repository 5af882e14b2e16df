"""The gap that each body keeps: the scene's clearance, or less at a tighter start or place."""

from __future__ import annotations

import torch

from ppd_ros.navigation.places import Places
from ppd_ros.physics.simulator import State
from ppd_ros.physics.world import World

LEAST = 0.003  # m, whatever the scene says; rounding must not end in a touch
WORKING_ROOM = 0.005  # m beyond the clearance without which a body could not move at all
ENTERING = 0.3  # m from a place, beyond its straight approach


class Clearances:
    def __init__(self, world: World, usual: float, start: State) -> None:
        self._usual, self._start = max(usual, LEAST), start.poses
        self._start_gaps, self._leaving = start.gaps.amin(dim=1), 2 * world.reach

    def __call__(self, poses: torch.Tensor, places: Places) -> torch.Tensor:
        if not self._tight(torch.minimum(self._start_gaps, places.gaps)).any():
            return torch.full_like(places.gaps, self._usual)
        entering = ENTERING + places.entries.norm(dim=1)
        return torch.minimum(
            self._near(poses - self._start, self._leaving, self._start_gaps),
            self._near(poses - places.poses, entering, places.gaps),
        )

    def _tight(self, gaps: torch.Tensor) -> torch.Tensor:
        return gaps < self._usual + WORKING_ROOM

    def _near(
        self, offsets: torch.Tensor, within: torch.Tensor, gaps: torch.Tensor
    ) -> torch.Tensor:
        tight = (offsets[:, :2].norm(dim=1) < within) & self._tight(gaps)
        return torch.where(tight, (0.5 * gaps).clamp(min=LEAST), self._usual)
