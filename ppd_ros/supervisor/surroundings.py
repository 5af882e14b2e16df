"""What a run does about obstacles and standing people: drive round them, or plan again."""

from __future__ import annotations

import math

import numpy as np
import shapely

from ppd_ros.control.controller import Controller
from ppd_ros.layouts.goals import SETTLED
from ppd_ros.navigation.access import Access, Obstacle
from ppd_ros.obstacles.floor import free_floor
from ppd_ros.obstacles.layer import ObstacleLayer
from ppd_ros.scene.scene import Scene
from ppd_ros.supervisor.settings import SupervisorSettings

LASTING = 1.0  # s for which a change must stand before the room stops to plan again
RECUT = 0.5  # s between floors while an object stands in an obstacle
STANDING = (0.3, 5.0)  # a person who stays within so many m for so many s counts as an obstacle
RETRIES = 4  # plans after one that was blocked; the room may never stop changing


class Surroundings:
    def __init__(
        self,
        scene: Scene,
        layer: ObstacleLayer,
        controller: Controller,
        settings: SupervisorSettings,
    ) -> None:
        self._scene, self._layer, self._controller = scene, layer, controller
        self._settings = settings
        self._anchors = np.empty((0, 3))  # where each person has been of late, and since when
        self._standing: list[Obstacle] = []
        self._laid: tuple[Obstacle, ...] | None = None  # those that the controller's floor has
        self._planned: list[Obstacle] = []
        self._recut_at = self._review_at = math.inf
        self._now, self._changed, self._retries = -math.inf, False, RETRIES

    def for_planning(self, poses: np.ndarray) -> list[Obstacle]:
        """Gives the controller the present floor, and returns all that a plan must allow for."""
        self._lay_floor(poses)
        self._planned, self._changed = [*self._layer.each, *self._standing], False
        self._review_at = math.inf
        return self._planned

    def update(self, now: float, poses: np.ndarray, driven: np.ndarray, people: np.ndarray) -> bool:
        """Whether the plan no longer suits the room."""
        self._now, changed = now, self._layer.each is not self._laid
        if changed or now > self._recut_at:
            self._lay_floor(poses)
        if self._watch(people) or changed:
            self._review_at = min(self._review_at, now + LASTING)
        self._changed |= changed or bool(len(people))
        if now < self._review_at:
            return False
        self._review_at, obstacles = math.inf, [*self._layer.each, *self._standing]
        return self._covers_a_place(obstacles, poses, driven) or self._has_cleared(obstacles)

    def worth_waiting(self, waited: float) -> bool:
        """For a run that is blocked: people go away."""
        return bool(len(self._anchors)) and waited < self._settings.patience

    def worth_retrying(self) -> bool:
        """For a run that is blocked: whether the room is no longer what the plan had."""
        self._retries -= self._changed
        return self._changed and self._retries >= 0 and not self._foreseen()

    def _foreseen(self) -> bool:
        """Whether the plan was for just those people who stand here still."""
        known = {id(each) for each in self._planned}
        same = known == {id(each) for each in (*self._layer.each, *self._standing)}
        return same and bool(self._standing) and len(self._standing) == len(self._anchors)

    def _lay_floor(self, poses: np.ndarray) -> None:
        self._laid = self._layer.each
        floor, cut = free_floor(self._scene, self._laid, poses)
        self._recut_at = self._now + RECUT if cut else math.inf
        self._controller.set_floor(floor)

    def _watch(self, people: np.ndarray) -> bool:
        """Says whether those who stand have changed."""
        if not (len(people) or len(self._anchors)):
            return False
        (within, after), before = STANDING, self._anchors
        anchors = np.column_stack([people[:, :2], np.full(len(people), self._now)])
        stayed, where = np.nonzero(
            np.linalg.norm(people[:, None, :2] - before[:, :2], axis=-1) < within
        )
        anchors[stayed], self._anchors = before[where], anchors
        spots = anchors[anchors[:, 2] < self._now - after, :2]
        if len(spots) == len(self._standing):
            return False
        radius = self._settings.person_radius + self._settings.people_distance + within / 2
        discs = shapely.buffer(shapely.points(spots), radius, quad_segs=4)
        self._standing = [Obstacle(disc, name="a person") for disc in discs]
        return True

    def _covers_a_place(
        self, obstacles: list[Obstacle], poses: np.ndarray, driven: np.ndarray
    ) -> bool:
        scene, places = self._scene, self._controller.places[0]
        off = np.linalg.norm((poses - places)[:, :2], axis=1) / scene.each("position_tolerance")
        new = [each for each in obstacles if not any(each is old for old in self._planned)]
        access = Access(scene, poses, np.zeros_like(driven), new)
        return any(access.covers(np.where(driven[:, None], places, np.nan), off <= SETTLED))

    def _has_cleared(self, obstacles: list[Obstacle]) -> bool:
        """Whether a plan that leaves places empty was made for something that has mostly gone."""
        if not self._controller.choices[0].obstruction:
            return False
        still = shapely.union_all([each.shape for each in obstacles])
        before = np.array([each.shape for each in self._planned], object)
        return bool(
            (2 * shapely.area(shapely.intersection(before, still)) < shapely.area(before)).any()
        )
