"""People, as extra bodies that the controller cannot command."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppd_ros.control.sensed import PERSON_RADIUS
from ppd_ros.scene.footprint import Footprint, Part
from ppd_ros.scene.scene import ObjectType, Response, Scene

SLOW_ZONE = 1.0  # m beyond the distance that is kept, over which objects slow down
SLOWEST = 0.35  # share of their speed that is left at that distance


def with_people(scene: Scene, count: int, distance: float) -> Scene:
    """Each person is a disc that includes the `distance` [m] to be kept, so that M, the shield and
    recovery all keep it."""
    disc = Footprint((Part(np.zeros((1, 2)), PERSON_RADIUS + distance),))
    person = ObjectType("person", disc, "omni", 2.0, 1.0, 2.0, 1.0, 2.0, symmetry=0)
    return replace(
        scene,
        names=scene.names + ("a person",) * count,
        types=scene.types + (person,) * count,
        responses=scene.responses + (Response(),) * count,
    )


def caution(
    poses: np.ndarray, reach: np.ndarray, people: np.ndarray, distance: float
) -> np.ndarray:
    """The share of its speed that each object may use, given `people` (people, 5)."""
    apart = np.linalg.norm(poses[:, None, :2] - people[:, :2], axis=-1) - people[:, 4]
    spare = np.nan_to_num(apart, nan=np.inf).min(axis=1, initial=np.inf) - reach - distance
    return np.interp(spare, [0, SLOW_ZONE], [SLOWEST, 1])
