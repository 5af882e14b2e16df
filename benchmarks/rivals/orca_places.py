"""Where each of ORCA's objects is bound: like objects trade places, and tight ones have a lane."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import shapely
import torch

from benchmarks.rivals.errands import errand_table, matching
from ppd_ros.layouts.arrangements import errors
from ppd_ros.navigation.places import TURNING_MARGIN, Places, survey
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.scene.poses import difference, rotated, sizes

MATCHING_STEPS = 5  # between two matchings; little changes in fewer
POWER = 3  # of the durations whose sum is made least, since the longest errand ends the run
LOYALTY = 0.93  # of the cost of the place that an object has, so that two do not trade for ever
NEVER = 1.0e3  # s, for an errand with no way; keeps the costs within a float's precision
LANE = np.array([0.09, 0.25])  # m and rad off a lane, within which docking begins; twice ends it
LEAD_IN = 0.5  # m by which a lane extends beyond its entry
STAGGERS = (1.5, 1.2, 0.9, 0.6)  # reaches by which an entry is set back: the first that walls allow
ARRIVED = 0.01  # m and rad, half of what the referee counts as at rest in its place


class Assignment:
    def __init__(self, roadmap: Roadmap, layout: np.ndarray) -> None:
        self._roadmap, self._layout, self._world = roadmap, layout, roadmap.world
        self._scene, self._steps = self._world.scenes[0], 0
        self._places = _staggered(roadmap, survey(roadmap, self._world.local(layout)), layout)
        self.chosen = np.arange(len(layout))  # each object's place
        self.docking = np.zeros(len(layout), bool)  # whether it is in that place's lane

    def targets(self, poses: np.ndarray, stuck: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The pose that each heads for in this step, and the roadmap's costs to there.

        A place with no room to turn is entered along its lane, from an entry that has room. An
        object that is `stuck` in its lane goes back to the entry.
        """
        if self._steps % MATCHING_STEPS == 0:
            self._match(poses)
        self._steps += 1
        entries = self._places.entries.numpy()[self.chosen]
        off, depths = difference(poses, self._layout[self.chosen]), np.hypot(*entries.T)
        along, across = rotated(off, -np.arctan2(entries[:, 1], entries[:, 0])).T
        lanes = np.where(self.docking, 2, 1)[:, None] * LANE
        lined_up = (lanes > np.abs([across, off[:, 2]]).T).all(axis=1)
        within = (depths > 0) & (along > -LANE[0]) & (along < depths + LEAD_IN)
        self.docking = lined_up & within & ~stuck
        targets = self._places.poses.numpy()[self.chosen]
        targets[:, :2] += entries * ~self.docking[:, None]
        return torch.from_numpy(targets), self._places.to_go[self.chosen]

    def offsets(self, poses: np.ndarray) -> np.ndarray:
        """The distance [m] and the turn [rad] from each object to its place: (objects, 2)."""
        return sizes(errors(self._scene, poses, self._layout[self.chosen]))

    def arrived(self, poses: np.ndarray) -> bool:
        return bool(self.offsets(poses).max() < ARRIVED)

    def _match(self, poses: np.ndarray) -> None:
        ends = torch.column_stack([self._places.ends, self._places.poses[:, 2]])
        _, durations = errand_table(
            self._roadmap, self._world.local(poses), ends, self._places.to_go
        )
        costs = durations.clip(max=NEVER) ** POWER
        costs[np.arange(len(costs)), self.chosen] *= LOYALTY
        costs[self.docking, self.chosen[self.docking]] = -(NEVER**POWER)  # these keep their places
        self.chosen = matching(self._scene, costs)


def _staggered(roadmap: Roadmap, places: Places, layout: np.ndarray) -> Places:
    """Sets every other entry of a row back, so that neighbours can turn there at the same time."""
    scene, entries = roadmap.world.scenes[0], places.entries.numpy().copy()
    ends, reach = layout[:, :2] + entries, scene.reach
    in_front: list[int] = []
    for i in np.lexsort(ends.round(1).T):
        if not entries[i].any():
            continue
        if all(np.hypot(*(ends[i] - ends[j])) > reach[i] + reach[j] for j in in_front):
            in_front.append(i)
            continue
        for stagger in STAGGERS:
            shift = entries[i] / np.hypot(*entries[i]) * stagger * reach[i]
            lane = shapely.LineString([ends[i], ends[i] + shift])
            if scene.floor.contains(lane.buffer(reach[i] + TURNING_MARGIN)):
                entries[i] += shift
                break
    moved = replace(places, entries=torch.from_numpy(entries))
    return replace(moved, to_go=roadmap.to_go(moved.ends))
