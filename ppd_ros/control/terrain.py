"""Gives a single run a new floor: at once for the shield and for M, and then for the routes."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import shapely
import torch
from scipy.optimize import linear_sum_assignment

from ppd_ros.control.bodies import Bodies
from ppd_ros.control.pilots import Pilot
from ppd_ros.navigation.places import Places, survey
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.world import World
from ppd_ros.scene.scene import Scene


class Terrain:
    def __init__(self, bodies: Bodies, pilot: Pilot, background: bool) -> None:
        """In the `background`, no step waits for the routes."""
        self._bodies, self._pilot = bodies, pilot
        self._workers = ThreadPoolExecutor(1, "routes") if background else None
        self._mapped = bodies.scene  # the one that the routes are for, or are being found for
        self._job: Future[tuple[Roadmap, Places]] | None = None

    def set_floor(self, floor: shapely.Geometry) -> None:
        """It must have the bounds of the scene's."""
        bodies = self._bodies
        if floor is not bodies.scene.floor:
            bodies.scene = replace(bodies.scene, floor=floor)
            bodies.world.set_floor(floor)

    def catch_up(self, wait: bool = False) -> None:
        """Takes routes that have been found, and asks for those that are lacking."""
        bodies = self._bodies
        if self._job and (wait or self._job.done()):
            job, self._job = self._job, None
            self._adopt(*job.result())
        if not self._job and self._mapped is not bodies.scene:
            self._mapped = bodies.scene
            task = bodies.scene, torch.tensor(bodies.duties[0]), self._pilot.places.poses.clone()
            if self._workers and not wait:
                self._job = self._workers.submit(_map, *task)
            else:
                self._adopt(*_map(*task))

    def _adopt(self, roadmap: Roadmap, places: Places) -> None:
        """Like objects may have changed places meanwhile."""
        apart = torch.cdist(self._pilot.places.poses.double(), places.poses.double())
        order = linear_sum_assignment(apart.numpy() - 1e-6 * torch.eye(len(apart)).numpy())[1]
        self._pilot.roadmap.adopt(roadmap)
        self._pilot.places = places.reordered(torch.from_numpy(order))


def _map(scene: Scene, roles: torch.Tensor, places: torch.Tensor) -> tuple[Roadmap, Places]:
    roadmap = Roadmap(World([scene]))
    roadmap.world.roles[:] = roles
    return roadmap, survey(roadmap, places)
