"""How near moving objects came to the obstacles that the node had sensed."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import shapely

from ppd_ros.scene.scene import Scene


def nearest_obstacle(
    scene: Scene,
    layers: Sequence[tuple[float, shapely.Geometry]],
    times: np.ndarray,
    poses: np.ndarray,
) -> tuple[float, int, int]:
    """The least gap [m], its sample and its object. Each of `layers` holds from its time on."""
    nearest = (math.inf, 0, 0)
    if not layers:
        return nearest
    since, shapes = zip(*layers, strict=True)
    in_force = np.array([None, *shapes])[np.searchsorted(since, times)]
    for index, kind in enumerate(scene.types):
        samples = np.flatnonzero(np.isfinite(poses[:, index, 0]))
        for part in kind.footprint.parts if len(samples) else ():
            gaps = shapely.distance(part.core(poses[samples, index]), in_force[samples])
            gaps = np.nan_to_num(gaps - part.radius, nan=math.inf)
            nearest = min(nearest, (float(gaps.min()), int(samples[gaps.argmin()]), index))
    return nearest
