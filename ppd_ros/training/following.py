"""Algorithm 1 with a timetable as the path: x_t is how much of its track each body has left."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from ppd_ros.diffusion import algorithms
from ppd_ros.diffusion.messes import fixed
from ppd_ros.diffusion.paths import straight_line
from ppd_ros.model.steering import Steering
from ppd_ros.navigation.places import survey
from ppd_ros.navigation.planner import plan
from ppd_ros.navigation.problem import Problem
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.navigation.signals import Signals
from ppd_ros.navigation.timetable import Timetable
from ppd_ros.navigation.work import Work
from ppd_ros.physics.simulator import Simulator, State
from ppd_ros.physics.world import World
from ppd_ros.scene.scene import Scene
from ppd_ros.simulation.messes import messes
from ppd_ros.training.course import tamed_step
from ppd_ros.training.losses import Moment, off_track
from ppd_ros.training.rooms import car_park, generate, realistic_bases, storeroom

DT, WINDOW = 0.1, 12  # s, and the steps through D for each loss
KEPT = 300  # journeys, of which a few are new in each batch, since planning takes long
ROOMS = {"stores": 0.35, "cars": 0.25, "furnished": 0.4}  # their shares of the journeys
MOST_BODIES, LONGEST_SEARCH = 40, 1.0  # in a room, and s
BUSY = 0.25  # share of the bodies that must still be under way for an episode to go on


@dataclass(frozen=True)
class Journey:
    scene: Scene
    starts: np.ndarray
    places: np.ndarray
    timetable: Timetable


class Journeys:
    """Timetables for generated rooms: from a mess, or from one layout to the other."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._kept = rng, list[Journey]()

    def draw(self, bodies: int) -> list[Journey]:
        batch: list[Journey] = []
        while sum(len(each.starts) for each in batch) < bodies:
            fresh = len(batch) < 4 or len(self._kept) < KEPT // 10
            if not fresh:
                batch.append(self._kept[self._rng.integers(len(self._kept))])
            elif journey := self._new():
                self._kept = [journey, *self._kept[: KEPT - 1]]
                batch.append(journey)
        return [replace(each, scene=realistic_bases(each.scene, self._rng)) for each in batch]

    def _new(self) -> Journey | None:
        rng, seed = self._rng, int(self._rng.integers(2**31))
        kind = rng.choice(list(ROOMS), p=list(ROOMS.values()))
        stored = kind == "stores"
        if kind == "furnished":
            room = generate(rng, divided=rng.random() < 0.7)
        else:
            room = storeroom(rng) if stored else car_park(rng)
        count, (starts, places) = len(room.scene.names), rng.permutation(room.layouts)
        if count > MOST_BODIES:
            return None
        if (starts == places).all() or (not stored and rng.random() < 0.5):
            ends = [messes(room.scene, places[None], seed)[0], places]
            starts, places = rng.permutation(ends) if stored else ends
        problem = Problem.of(room.scene, starts, places, np.zeros(count, bool))
        timetable = plan(problem, seed, Work(), LONGEST_SEARCH).timetable
        if not timetable:
            return None
        return Journey(room.scene, starts, places[timetable.places], timetable)


class Following:
    """A batch of journeys on which the following network practises."""

    def __init__(self, journeys: Sequence[Journey], network: nn.Module) -> None:
        self._journeys, self._network = journeys, network
        self._world = World([each.scene for each in journeys], next(network.parameters()).device)
        self._roadmap, self._simulator = Roadmap(self._world), Simulator(self._world, DT)
        self._places = survey(self._roadmap, self._poses("places"))

    def episode(self, caution: Callable[[], float]) -> Iterator[Tensor]:
        self._signals = signals = Signals(self._world)
        for run, journey in enumerate(self._journeys):
            signals.post(run, journey.timetable)
        self._steering = Steering(self._network, self._roadmap, self._places, signals, DT)
        self._moment(self._simulator.observe(self._poses("starts")))
        longest = max(each.timetable.length for each in self._journeys)
        for _ in range(int(2 * longest / (WINDOW * DT)) + 1):
            yield next(self._window(self._latest.detach(), caution()))
            if (signals.needs > 0).float().mean() < BUSY:
                return

    def _window(self, start: Moment, caution: float) -> Iterator[Tensor]:
        """The path goes on from where M has got to, at top speed."""
        needs = start.aims.needs
        return algorithms.train(
            x0=torch.zeros_like(needs),
            M=lambda x, t: self._steering(x.state, x.aims),
            D=lambda x, v: self._moment(tamed_step(self._simulator, x.state, v, WINDOW), v),
            q=fixed(needs),
            path=straight_line((needs / DT).ceil().long().clamp(min=1)),
            L=lambda due, x: off_track(self._world, due, x, caution),
            window=WINDOW,
            first_step=lambda T: T,
            enter=lambda _: start,
        )

    def _moment(self, state: State, commands: Tensor | None = None) -> Moment:
        self._signals.update(state.poses.detach())
        commands = state.velocities if commands is None else commands
        self._latest: Moment = Moment(state, self._steering.aim(state), commands)
        return self._latest

    def _poses(self, field: str) -> Tensor:
        return self._world.local(np.concatenate([getattr(j, field) for j in self._journeys]))
