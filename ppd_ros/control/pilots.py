"""M in closed loop, for either recipe: the commands that it wants, and their goal."""

from __future__ import annotations

import numpy as np
import torch

from ppd_ros.model import poster
from ppd_ros.model.aims import Aims, take_aim
from ppd_ros.model.impatience import Impatience
from ppd_ros.model.model import Model
from ppd_ros.model.steering import Steering, SteeringNetwork
from ppd_ros.navigation.matching import match
from ppd_ros.navigation.places import Places, survey
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.simulator import State
from ppd_ros.physics.world import ABSENT

DISLODGED = 0.1  # m; a settled object that has made this much room may as well change places


class Pilot:
    """Steers to the places that the destination part chose, and keeps matching like objects."""

    chooses_layout = True

    def __init__(self, model: Model, roadmap: Roadmap, period: float, reaction: float) -> None:
        self._model, self._roadmap, self._period, self._reaction = model, roadmap, period, reaction
        nothing = np.zeros(roadmap.world.size, bool)
        self.begin(roadmap.world.empty(3).zero_(), np.zeros((len(nothing), 3)), nothing, nothing)

    def begin(
        self, poses: torch.Tensor, places: np.ndarray, settled: np.ndarray, taken: np.ndarray
    ) -> None:
        """Bodies that are `settled` keep their places. Those `taken` lie under a pinned object."""
        world = self._roadmap.world
        self.places: Places = survey(self._roadmap, world.local(places))
        self._impatience = Impatience(world, self._period)
        self._free, self._taken = (world.tensor(m.ravel(), torch.bool) for m in (~settled, taken))
        self._match(poses, np.ones(len(world.scenes), bool), tiled=False)

    def release(self, run: int) -> None:
        """Lets every body of `run` change places."""
        self._free[self._roadmap.world.span(run)] = True

    def routes(self, poses: torch.Tensor) -> list[torch.Tensor]:
        """The corners of every body's way, from `poses` to the places."""
        places = self.places
        return [poses, *self._roadmap.follow(poses, places.ends, places.to_go), places.poses]

    def aim(self, state: State) -> Aims:
        return take_aim(self._roadmap, self.places, state)

    def deadline(self, aims: Aims) -> torch.Tensor:
        """T [s] for each run."""
        return aims.time_left

    def tick(self, clock: torch.Tensor, aims: Aims) -> torch.Tensor:
        """The clock shows what the slowest object needs, so it waits for one that is held up."""
        return aims.time_left

    def reconsider(self, poses: torch.Tensor, runs: np.ndarray) -> None:
        """Matches objects to places again, in the `runs` (a mask)."""
        self._free |= (poses - self.places.poses)[:, :2].norm(dim=1) > DISLODGED
        self._match(poses, runs, tiled=True)

    def _match(self, poses: torch.Tensor, runs: np.ndarray, *, tiled: bool) -> None:
        free = self._free & torch.from_numpy(runs)[self._roadmap.world.run_of]
        order = match(self._roadmap, poses, self.places, free, self._taken, tiled)
        self.places, self._taken = self.places.reordered(order), self._taken[order]

    def commands(self, state: State, aims: Aims, clock: torch.Tensor) -> torch.Tensor:
        network = self._model.steering
        assert isinstance(network, SteeringNetwork)
        steering = Steering(network, self._roadmap, self.places, self._reaction, self._impatience)
        return steering(state, aims)


class PosterPilot(Pilot):
    """One network decides everything. Its places are only those of the nearest known layout."""

    chooses_layout = False

    def deadline(self, aims: Aims) -> torch.Tensor:
        network = self._model.steering
        assert isinstance(network, poster.PosterNetwork)
        return torch.full_like(aims.time_left, network.steps * poster.DT)

    def tick(self, clock: torch.Tensor, aims: Aims) -> torch.Tensor:
        """When the clock runs out, the last third of it is run again."""
        return torch.where(clock > 0, clock, self.deadline(aims) / 3)

    def reconsider(self, poses: torch.Tensor, runs: np.ndarray) -> None:
        world, count = self._roadmap.world, len(self._model.scene.names)
        seen = np.where((world.roles == ABSENT)[:, None], np.nan, world.in_frame(poses))
        places = world.in_frame(self.places.poses)
        for start in world.offsets[:-1][runs]:
            places[start : start + count] = self._model.judge(seen[start : start + count]).places
        self.places = survey(self._roadmap, world.local(places))

    def commands(self, state: State, aims: Aims, clock: torch.Tensor) -> torch.Tensor:
        poses, count = state.poses.view(len(clock), -1, 3), len(self._model.scene.names)
        result = torch.zeros_like(poses)
        result[:, :count] = self._model.steering(poses[:, :count], clock / poster.DT)
        return result.view(-1, 3)
