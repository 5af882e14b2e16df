"""The controller's picture of its runs: the objects, then slots for people, as flat tensors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ppd_ros.control.sensed import MAX_PEOPLE, PERSON_RADIUS, Sensed
from ppd_ros.layouts.arrangements import errors, tolerances
from ppd_ros.physics.world import ABSENT, DRIVEN, PERSON, STILL, World
from ppd_ros.scene.footprint import Footprint, Part
from ppd_ros.scene.poses import sizes
from ppd_ros.scene.scene import ObjectType, Response, Scene


def with_people(scene: Scene, count: int, distance: float) -> Scene:
    """A person is a disc that includes the `distance` [m] to be kept.

    So M steers round it, timetables lead round it, and the shield stops short of it.
    """
    disc = Footprint((Part(np.zeros((1, 2)), PERSON_RADIUS + distance),))
    person = ObjectType("person", disc, "omni", 2.0, 1.0, 2.0, 1.0, 2.0, symmetry=0)
    return replace(
        scene,
        names=scene.names + ("a person",) * count,
        types=scene.types + (person,) * count,
        responses=scene.responses + (Response(),) * count,
    )


class Bodies:
    def __init__(self, scene: Scene, runs: int, people_distance: float) -> None:
        self.count = len(scene.names)  # of objects in a run
        # Only a single room is ever live, and batches are not slowed by empty slots.
        self.scene = with_people(scene, MAX_PEOPLE * (runs == 1), people_distance)
        self.world = world = World([self.scene] * runs)
        self.roles = world.roles.numpy().reshape(runs, -1)  # at this step; the kernels read these
        self.roles[:] = ABSENT
        self.duties = self.roles.copy()  # the roles that were asked for
        self.poses, self.velocities = world.empty(3).zero_(), world.empty(3).zero_()
        self.uncertainty = world.empty().zero_()
        self._tolerances = tolerances(self.scene)
        self._accels = np.column_stack(
            [self.scene.each(f"max_{n}") for n in ("accel", "turn_accel")]
        )
        self._lags = np.array([[each.lag] for each in self.scene.responses])

    def begin(self, poses: np.ndarray, absent: np.ndarray, pinned: np.ndarray) -> None:
        self.duties[:, : self.count] = np.select([absent, pinned], [ABSENT, STILL], DRIVEN)
        self.sense(Sensed(poses, np.zeros_like(poses)), np.ones(len(poses), bool))

    def sense(self, sensed: Sensed, under_way: np.ndarray) -> None:
        """Runs that are not `under_way` are emptied, to save work."""
        poses, velocities = self.padded(sensed.poses), self.padded(sensed.velocities)
        uncertainty, roles = np.zeros(self.roles.shape), self.duties.copy()
        if sensed.uncertainty is not None:
            uncertainty[:, : self.count] = sensed.uncertainty
        if sensed.held is not None:
            roles[self.padded(sensed.held) & (roles == DRIVEN)] = STILL
        if (people := sensed.people) is not None:
            slots = np.s_[:, self.count : self.count + people.shape[1]]
            poses[slots][..., :2], velocities[slots][..., :2] = people[..., :2], people[..., 2:4]
            uncertainty[slots] = (people[..., 4] - PERSON_RADIUS).clip(min=0)
            roles[slots] = np.where(np.isfinite(people).all(axis=-1), PERSON, ABSENT)
        self.roles[:] = np.where(under_way[:, None], roles, ABSENT)
        self.poses = self.world.local(poses)
        self.velocities = self.world.tensor(np.nan_to_num(velocities).reshape(-1, 3))
        self.uncertainty = self.world.tensor(np.nan_to_num(uncertainty).ravel())

    @property
    def waiting(self) -> np.ndarray:
        """The runs in which an object is being held."""
        return ((self.roles == STILL) & (self.duties == DRIVEN)).any(axis=1)

    def misplacement(self, places: torch.Tensor) -> np.ndarray:
        """Each driven body's error in position and heading, in tolerances: (runs, bodies, 2)."""
        error = errors(self.scene, self.by_run(self.poses), self.by_run(places)) / self._tolerances
        return sizes(error) * (self.duties == DRIVEN)[..., None]

    def coasting(self, delay: float) -> np.ndarray:
        """How far each body would go if it obeyed a stop after `delay` [s], as `misplacement`."""
        speeds = sizes(self.by_run(self.velocities))
        return speeds * (delay + self._lags + speeds / (2 * self._accels)) / self._tolerances[:, 1:]

    def by_run(self, values: torch.Tensor) -> np.ndarray:
        return values.numpy().reshape(*self.roles.shape, *values.shape[1:])

    def padded(self, values: np.ndarray) -> np.ndarray:
        """`values` (runs, objects, ...) with zeros in the slots for people."""
        result = np.zeros((*self.roles.shape, *values.shape[2:]), values.dtype)
        result[:, : self.count] = values
        return result

    def in_frame(self, poses: torch.Tensor) -> np.ndarray:
        """The objects' part (runs, objects, 3) of the kernels' `poses`, in the scene's frame."""
        return self.world.in_frame(poses).reshape(*self.roles.shape, 3)[:, : self.count]
