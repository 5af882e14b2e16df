"""M in closed loop, for either recipe: the commands that it wants, and their goal."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn

from ppd_ros.model import poster
from ppd_ros.model.aims import Aims, take_aim
from ppd_ros.model.impatience import Impatience
from ppd_ros.model.model import Model
from ppd_ros.model.steering import Steering, SteeringNetwork
from ppd_ros.navigation.matching import match
from ppd_ros.navigation.places import Places, survey
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.navigation.signals import Signals
from ppd_ros.navigation.timetable import Timetable
from ppd_ros.physics.simulator import State
from ppd_ros.physics.world import ABSENT, DRIVEN

DISLODGED = 0.1  # m; a settled object that has made this much room may as well change places


class Pilot:
    """Steers to the places that the destination part chose, and keeps matching like objects."""

    chooses_layout = True

    def __init__(
        self,
        model: Model,
        following: SteeringNetwork,
        roadmap: Roadmap,
        period: float,
        reaction: float,
    ) -> None:
        self._following = following
        self._model, self.roadmap, self._period, self._reaction = model, roadmap, period, reaction
        self.signals = Signals(roadmap.world)
        nothing = np.zeros(roadmap.world.size, bool)
        self.begin(roadmap.world.empty(3).zero_(), np.zeros((len(nothing), 3)), nothing, nothing)

    def begin(
        self, poses: torch.Tensor, places: np.ndarray, settled: np.ndarray, taken: np.ndarray
    ) -> None:
        """Bodies that are `settled` keep their places. Those `taken` lie under a pinned object."""
        world = self.roadmap.world
        self.places: Places = survey(self.roadmap, world.local(places))
        self._impatience = Impatience(world, self._period)
        self._free, self._taken = (world.tensor(m.ravel(), torch.bool) for m in (~settled, taken))
        self._match(poses, np.ones(len(world.scenes), bool), tiled=False)

    def follow(self, run: int, timetable: Timetable) -> None:
        """From now on the bodies of `run` go by `timetable`, to the places that it gives them."""
        world, span = self.roadmap.world, self.roadmap.world.span(run)
        order = torch.arange(world.size)
        order[span] = torch.from_numpy(timetable.places + span.start)
        self._reorder(order)
        self.signals.post(run, timetable)

    def routes(self, poses: torch.Tensor, run: int) -> list[np.ndarray]:
        """For each body of `run`, the points of its track, or else the corners of its route."""
        places, span = self.places, self.roadmap.world.span(run)
        corners = [poses, *self.roadmap.follow(poses, places.ends, places.to_go), places.poses]
        routes = np.stack([each[span, :2].numpy() for each in corners], axis=1)
        tracks = map(self.signals.remaining, range(span.start, span.stop))
        return [ahead if len(ahead) else route for ahead, route in zip(tracks, routes, strict=True)]

    def aim(self, state: State) -> Aims:
        self.signals.update(state.poses)
        return take_aim(self.roadmap, self.places, self.signals, self._reaction, state)

    def deadline(self, aims: Aims) -> torch.Tensor:
        """T [s] for each run."""
        return aims.time_left

    def tick(self, clock: torch.Tensor, aims: Aims) -> torch.Tensor:
        """The clock shows what the slowest object needs, so it waits for one that is held up."""
        return torch.maximum(aims.time_left, self.signals.time_left)

    def reconsider(self, poses: torch.Tensor, runs: np.ndarray) -> None:
        """Matches objects to places again, in the `runs` (a mask)."""
        self._free |= (poses - self.places.poses)[:, :2].norm(dim=1) > DISLODGED
        self._match(poses, runs, tiled=True)

    def _match(self, poses: torch.Tensor, runs: np.ndarray, *, tiled: bool) -> None:
        free = self._free & torch.from_numpy(runs)[self.roadmap.world.run_of]
        self._reorder(match(self.roadmap, poses, self.places, free, self._taken, tiled))

    def _reorder(self, order: torch.Tensor) -> None:
        self.places, self._taken = self.places.reordered(order), self._taken[order]

    def commands(self, state: State, aims: Aims, clock: torch.Tensor) -> torch.Tensor:
        """A car goes only by a timetable, and stands until it has one."""
        standing = self.roadmap.world.cars & ~self.signals.timetabled
        return self._commands(state, aims, clock).masked_fill(standing[:, None], 0.0)

    def _commands(self, state: State, aims: Aims, clock: torch.Tensor) -> torch.Tensor:
        timetabled = self.signals.timetabled
        if not self.signals.timetables:
            return self._alone(state, aims, clock)
        followed = self._steering(self._following)(state, aims)
        if timetabled[self.roadmap.world.roles == DRIVEN].all():
            return followed
        return torch.where(timetabled[:, None], followed, self._alone(state, aims, clock))

    def _alone(self, state: State, aims: Aims, clock: torch.Tensor) -> torch.Tensor:
        return self._steering(self._model.steering, self._impatience)(state, aims)

    def _steering(self, network: nn.Module, impatience: Impatience | None = None) -> Steering:
        return Steering(
            network, self.roadmap, self.places, self.signals, self._reaction, impatience
        )


class PosterPilot(Pilot):
    """One network decides everything. Its places are only those of the nearest known layout."""

    chooses_layout = False

    def deadline(self, aims: Aims) -> torch.Tensor:
        network = self._model.steering
        assert isinstance(network, poster.PosterNetwork)
        return torch.full_like(aims.time_left, network.steps * poster.DT)

    def tick(self, clock: torch.Tensor, aims: Aims) -> torch.Tensor:
        """When the clock runs out, Algorithm 2 begins again from the room as it stands."""
        return torch.where(clock > 0, clock, self.deadline(aims))

    def reconsider(self, poses: torch.Tensor, runs: np.ndarray) -> None:
        world, count = self.roadmap.world, len(self._model.scene.names)
        seen = np.where((world.roles == ABSENT)[:, None], np.nan, world.in_frame(poses))
        places = world.in_frame(self.places.poses)
        for start in world.offsets[:-1][runs]:
            places[start : start + count] = self._model.judge(seen[start : start + count]).places
        self.places = survey(self.roadmap, world.local(places))

    def _alone(self, state: State, aims: Aims, clock: torch.Tensor) -> torch.Tensor:
        poses, count = state.poses.view(len(clock), -1, 3), len(self._model.scene.names)
        result = torch.zeros_like(poses)
        result[:, :count] = self._model.steering(poses[:, :count], clock / poster.DT)
        return result.view(-1, 3)
