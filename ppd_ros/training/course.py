"""Algorithm 1 for steering: what q, the paths, M and D are in a batch of rooms."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ppd_ros.diffusion import algorithms
from ppd_ros.diffusion.messes import fixed
from ppd_ros.diffusion.paths import reversed_untidying, straight_line
from ppd_ros.model.steering import Steering
from ppd_ros.navigation.matching import match
from ppd_ros.navigation.places import Places, survey
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.navigation.signals import Signals
from ppd_ros.physics.simulator import Simulator, State
from ppd_ros.physics.world import DRIVEN, STILL, World
from ppd_ros.simulation.messes import pick, scatter
from ppd_ros.training.losses import Losses, Moment
from ppd_ros.training.rooms import Room
from ppd_ros.training.untidying import Untidier

DT = 0.2  # s
STRETCH = 16  # steps along one straight line, before like bodies are matched again
MEMORY = 0.85  # share of a pose's gradient that reaches the step before; feedback mends the rest
MOST_GRADIENT = 30.0  # for one body's command in one step
MESSES = (0.8, 0.1, 0.1)  # shares of q: everything anywhere, a few strays, another tidy layout
PATIENCE = 1.3  # an episode's length, over what most of its runs need at top speed
OWN_GOALS = 0.15  # share of episodes with no matching, in which paths cross


@dataclass(frozen=True)
class Syllabus:
    window: int = STRETCH  # steps through D for each loss
    untidied: float = 0.3  # share of episodes that follow a reversed untidying


DEFAULT_SYLLABUS = Syllabus()


def tamed_step(simulator: Simulator, state: State, commands: Tensor, window: int) -> State:
    """D, with a gradient that fades with age and is clipped for each body."""
    most = MOST_GRADIENT / (simulator.world.size * window)
    commands.register_hook(lambda gradient: gradient.renorm(2, 0, most))
    poses = torch.lerp(state.poses.detach(), state.poses, MEMORY)
    return simulator(replace(state, poses=poses), commands)


class Course:
    """A batch of rooms in which steering practises."""

    def __init__(
        self,
        rooms: Sequence[Room],
        network: nn.Module,
        rng: np.random.Generator,
        syllabus: Syllabus = DEFAULT_SYLLABUS,
    ) -> None:
        self._rooms, self._network, self._rng, self._syllabus = rooms, network, rng, syllabus
        self._world = World([room.scene for room in rooms], next(network.parameters()).device)
        self._roadmap, self._simulator = Roadmap(self._world), Simulator(self._world, DT)

    def episode(self, caution: Callable[[], float]) -> Iterator[Tensor]:
        """Losses, window by window, from a mess until most runs are tidy."""
        world, rng, self._caution = self._world, self._rng, caution
        world.roles.fill_(DRIVEN)
        places = survey(self._roadmap, self._layout())
        mess = self._mess(places)
        self._steering = Steering(self._network, self._roadmap, places, Signals(world), DT)
        self._matches = rng.random() > OWN_GOALS
        self._rematch(mess)
        self._latest: Moment = self._enter(mess)
        stretches = int(PATIENCE * self._latest.aims.time_left.quantile(0.8) / (STRETCH * DT)) + 2
        if rng.random() < self._syllabus.untidied:
            yield from self._undo_untidying(mess, stretches * STRETCH)
            stretches = 1
        for _ in range(stretches):
            yield from itertools.islice(self._follow_line(), STRETCH // self._syllabus.window)
            if (self._latest.aims.time_left < 0.5).float().mean() > 0.7:
                return

    def _undo_untidying(self, mess: Tensor, most_steps: int) -> Iterator[Tensor]:
        untidier = Untidier(self._steering, self._simulator, most_steps)
        return algorithms.train(
            x0=self._steering.places.poses,
            M=self._steer,
            D=self._step,
            q=fixed(mess),
            path=reversed_untidying(untidier, untidier.without_stalls),
            L=self._losses().off_path,
            window=self._syllabus.window,
            first_step=lambda T: T,
            enter=self._enter,
        )

    def _follow_line(self) -> Iterator[Tensor]:
        """The poster's straight line, from the state that M has reached.

        The line is drawn in the distance still to go, which bends round walls and neighbours.
        """
        self._rematch(self._latest.state.poses.detach())
        start = self._moment(self._latest.state.detach())
        distance, _ = start.remaining()
        seconds = start.aims.time_left[self._world.run_of]
        eager = ~self._world.omni & self._steering.places.entries.any(dim=1)
        steps = (torch.where(eager, start.aims.needs, seconds) / DT).ceil().long().clamp(min=1)
        return algorithms.train(
            x0=torch.zeros_like(distance),
            M=self._steer,
            D=self._step,
            q=fixed(distance),
            path=straight_line(steps),
            L=partial(self._losses().off_line, start),
            window=self._syllabus.window,
            first_step=lambda T: T,
            enter=lambda _: start,
        )

    def _steer(self, x: Moment, t: Tensor) -> Tensor:
        """M. Its clock shows the steps left, or what the slowest body needs if that is more."""
        time_left = torch.maximum(x.aims.time_left, self._world.most(t) * DT)
        return self._steering(x.state, replace(x.aims, time_left=time_left))

    def _step(self, x: Moment, commands: Tensor) -> Moment:
        state = tamed_step(self._simulator, x.state, commands, self._syllabus.window)
        self._latest = self._moment(state, commands)
        return self._latest

    def _losses(self) -> Losses:
        return Losses(self._world, self._steering.places, self._caution())

    def _layout(self) -> Tensor:
        layouts = [self._rng.choice(room.layouts) for room in self._rooms]
        return self._world.local(np.concatenate(layouts))

    def _mess(self, places: Places) -> Tensor:
        """q. Among the bodies that strays leave in place, some are pinned."""
        world, rng = self._world, self._rng
        if q := self._rooms[0].q:
            layouts = world.in_frame(places.poses).reshape(len(self._rooms), -1, 3)
            return world.local(q(self._rooms[0].scene, layouts, int(rng.integers(2**31))))
        kinds = rng.choice(len(MESSES), len(self._rooms), p=MESSES)
        chosen = pick(world, np.where(kinds == 1, rng.integers(1, 5, len(kinds)), world.size), rng)
        mess, other = scatter(self._roadmap, places, chosen, rng), self._layout()
        differs = world.most((other - places.poses).abs().amax(dim=1)) > 0
        changes = (world.tensor(kinds == 2, torch.bool) & differs)[world.run_of]
        world.roles[~chosen & world.tensor(rng.random(world.size) < 0.1, torch.bool)] = STILL
        return torch.where(changes[:, None], other, mess)

    def _rematch(self, poses: Tensor) -> None:
        if self._matches:
            places = self._steering.places
            order = match(self._roadmap, poses, places, self._world.roles == DRIVEN)
            self._steering.places = places.reordered(order)

    def _enter(self, poses: Tensor) -> Moment:
        return self._moment(self._simulator.observe(poses))

    def _moment(self, state: State, commands: Tensor | None = None) -> Moment:
        commands = state.velocities if commands is None else commands
        return Moment(state, self._steering.aim(state), commands)
