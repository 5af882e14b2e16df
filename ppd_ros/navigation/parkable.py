"""Which places a car cannot steer into from the open floor, even with the room to itself."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csgraph

from ppd_ros.navigation.car_moves import find_car_moves
from ppd_ros.navigation.planner import plan
from ppd_ros.navigation.problem import Problem
from ppd_ros.navigation.waypoints import Waypoints
from ppd_ros.navigation.work import Work
from ppd_ros.physics.world import ABSENT, DRIVEN
from ppd_ros.scene.scene import Scene


def unreachable(scene: Scene, layout: np.ndarray) -> list[int]:
    """The cars that have such a place in `layout` (objects, 3), where NaN leaves one out."""
    places = np.nan_to_num(layout - [*scene.bounds.mean(axis=0), 0.0])

    def problem(starts: np.ndarray, present: np.ndarray) -> Problem:
        return Problem(
            scene, starts, places, np.where(present, DRIVEN, ABSENT), np.zeros_like(present)
        )

    cars, result = problem(places, scene.cars & np.isfinite(layout[:, 0])), []
    for kind in cars.kinds:
        moves = find_car_moves(Waypoints(cars, kind, 0))
        labels = csgraph.connected_components(moves.matrix, connection="strong")[1]
        sizes = np.bincount(labels)[labels]
        outside = np.flatnonzero(sizes > sizes.max() / 2)  # in a corridor, both ways along it
        reached = np.isfinite(csgraph.dijkstra(moves.matrix, indices=outside, min_only=True))
        starts = np.tile(moves.poses[sizes.argmax()], (len(places), 1))
        for car in kind.members.tolist():
            if not reached[moves.places[car]].any():  # finer graphs and manoeuvres may get it in
                alone = problem(starts, np.arange(len(places)) == car)
                result += [car] * (plan(alone, 0, Work()).timetable is None)
    return result
