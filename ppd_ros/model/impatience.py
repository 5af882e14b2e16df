"""Ends stand-offs, in which each of two bodies waits for room that the other will not give.

Steering learns to keep a margin well above the shield's clearance. A body that stands when the
guide wants it to move is shown wider gaps than there are, so that it spends some of that margin.
"""

from __future__ import annotations

import torch

from ppd_ros.physics.world import World

SLACK = 0.05  # m, half of that margin; with more, bodies wedge each other against the shield
PATIENCE, ONSET = 1.0, 0.5  # s for which a body stands before it gets any, and then until all
CALMING = 0.5  # s of standing that a second of motion makes up for
WANTED, STANDING = 0.3, 0.2  # shares: of its top speeds for the guide, and of that for the body


class Impatience:
    def __init__(self, world: World, period: float) -> None:
        self._world, self._period = world, period
        self._stood = world.empty().zero_()

    @property
    def slack(self) -> torch.Tensor:
        """By how much [m] each body's gaps look wider."""
        return SLACK * ((self._stood - PATIENCE) / ONSET).clamp(min=0)

    def note(self, plain: torch.Tensor, velocities: torch.Tensor) -> None:
        """Takes one step's velocities: the guide's, and those that the bodies have."""
        wanted, had = ((each / self._world.top_speeds).norm(dim=1) for each in (plain, velocities))
        stands = (wanted > WANTED) & (had < STANDING * wanted)
        change = torch.where(stands, self._period, -CALMING * self._period)
        self._stood = (self._stood + change).clamp(0, PATIENCE + ONSET)
