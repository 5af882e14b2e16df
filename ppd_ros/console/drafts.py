"""A layout that is being drawn on a page."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene

FARTHEST = 1e8  # m; beyond any frame on Earth


def read_draft(scene: Scene, values: dict[str, Any]) -> np.ndarray:
    """Its poses (objects, 3), NaN for objects that are not in it."""
    try:
        poses = np.array([pose or [np.nan] * 3 for pose in values["poses"]], float)
    except (KeyError, TypeError, ValueError, OverflowError):
        poses = np.empty(0)
    if poses.shape != (len(scene.names), 3) or (np.abs(poses) > FARTHEST).any():
        raise PpdError(f"a layout needs x, y and yaw for each of {len(scene.names)} objects")
    return poses


def touching(scene: Scene, poses: np.ndarray) -> np.ndarray:
    """Which objects touch another, a wall or an obstacle."""
    placed, found = np.isfinite(poses).all(axis=1), np.zeros(len(poses), bool)
    parts = []
    for kind, members in scene.groups.items():
        if len(members := members[placed[members]]):
            parts += [(part, members, part.core(poses[members])) for part in kind.footprint.parts]
    for part, members, cores in parts:
        inside = shapely.intersects(scene.floor, cores)
        found[members] |= ~inside | shapely.dwithin(scene.floor.boundary, cores, part.radius)
    for (part, members, cores), (other, others, shapes) in itertools.product(parts, repeat=2):
        if part.meets(other):
            near, far = shapely.STRtree(shapes).query(cores, "dwithin", part.radius + other.radius)
            found[members[near][members[near] != others[far]]] = True
    return found
