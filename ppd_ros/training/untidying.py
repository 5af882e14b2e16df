"""Untidying, for the reversed path: steering itself does it, behind the shield."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ppd_ros.diffusion.paths import Trajectory
from ppd_ros.model.steering import Steering
from ppd_ros.navigation.matching import match
from ppd_ros.physics.simulator import Simulator, State
from ppd_ros.physics.world import DRIVEN
from ppd_ros.safety.shield import Allowance, Shield

STEPS_OUT = 12  # for bodies to leave places that have a straight approach
MATCH_EVERY = 8  # steps
IDLE = 0.2  # share of top speed below which a run is not getting anywhere
MOST_IDLE = 0.7  # share of the runs; the rest are cut short, since any state is a mess
CLEARANCE = 0.05  # m


class Untidier:
    def __init__(self, steering: Steering, simulator: Simulator, most_steps: int) -> None:
        self._steering, self._simulator, self._most_steps = steering, simulator, most_steps
        self._world = simulator.world
        self._shield = Shield(self._world, Allowance(simulator.dt))

    def __call__(self, layout: Tensor, mess: Tensor) -> Iterator[Tensor]:
        """The poses after each step from `layout` toward `mess`."""
        entries, state = self._steering.places.entries, self._simulator.observe(layout)
        outside = layout + torch.nn.functional.pad(entries, (0, 1))
        for goal, steps in ((outside, STEPS_OUT * bool(entries.any())), (mess, self._most_steps)):
            for state in self._drive(state, goal, steps):  # noqa: B020
                yield state.poses

    def without_stalls(self, poses: Sequence[Tensor]) -> Trajectory[Tensor]:
        """Leaves out the steps of each run in which nothing moved much."""
        world, frames = self._world, torch.stack(list(poses))
        busy = torch.stack([self._busy(step / self._simulator.dt) for step in frames.diff(dim=0)])
        kept = torch.cat([torch.ones_like(busy[:1]), busy])
        order = (~kept).int().argsort(dim=0, stable=True)[:, world.run_of]
        bodies = torch.arange(world.size, device=world.device)
        return Trajectory(lambda t: frames[order[t, bodies], bodies], busy.sum(dim=0)[world.run_of])

    def _drive(self, state: State, goal: Tensor, steps: int) -> Iterator[State]:
        if not steps:
            return
        roadmap, places = self._steering.roadmap, self._steering.places
        clearances, certain = (0.6 * places.gaps).clamp(max=CLEARANCE), 0 * places.gaps
        places = replace(places, entries=0 * places.entries, hosts=places.hosts.clamp(max=-1))
        places = replace(places, poses=goal, to_go=roadmap.to_go(goal[:, :2].contiguous()))
        steering = replace(self._steering, places=places)
        for step in range(1, steps + 1):
            if step % MATCH_EVERY == 0:
                order = match(roadmap, state.poses, steering.places, self._world.roles == DRIVEN)
                steering.places = steering.places.reordered(order)
            motion = state.poses, state.velocities
            commands = self._shield(*motion, steering(state), certain, clearances)
            state = self._simulator.observe(*self._simulator.fly(*motion, commands))
            yield state
            if step > MATCH_EVERY and (~self._busy(state.velocities)).float().mean() > MOST_IDLE:
                return

    def _busy(self, velocities: Tensor) -> Tensor:
        return self._world.most((velocities / self._world.top_speeds).abs().amax(dim=1)) > IDLE
