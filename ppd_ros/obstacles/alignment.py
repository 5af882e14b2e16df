"""Whether a scan fits the walls and the objects, and which mount would make it fit."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy.optimize import minimize

from ppd_ros.obstacles.scans import FIXED, Lidar, Mount
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import compose, transform, wrap
from ppd_ros.scene.scene import Scene

FITS = 0.07  # m from a wall or an object
GOOD, BETTER = 0.8, 0.25  # shares of the returns: enough, and the gain that shows a wrong mount
SHIFTS, TURNS = np.arange(-0.3, 0.31, 0.1), np.radians(np.arange(0, 360, 4))
MOST_RETURNS = 90


class Alignment(NamedTuple):
    share: float  # of the returns that lie on a wall or an object
    better: Mount | None = None
    better_share: float = 0.0


def align(scene: Scene, poses: np.ndarray, lidar: Lidar) -> Alignment | None:
    """For the lidar's newest scan, with the objects at `poses`. None if it has hit nothing."""
    scan, owner = lidar.newest, lidar.owner
    base = np.zeros(3) if owner == FIXED else poses[owner]
    if scan is None or np.isnan(base).any():
        return None
    own_base = 0.0 if owner == FIXED else scene.reach[owner] + math.hypot(*lidar.mount[:2])
    rays = np.flatnonzero((scan.ranges > own_base) & (scan.ranges < scan.farthest))
    if not len(rays := rays[:: 1 + len(rays) // MOST_RETURNS]):
        return None
    angles = scan.first + scan.step * rays
    returns = scan.ranges[rays, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    others = [
        kind.footprint.outline(pose)
        for index, (kind, pose) in enumerate(zip(scene.types, poses, strict=True))
        if index != owner and np.isfinite(pose).all()
    ]
    edges = shapely.segmentize(shapely.boundary([scene.floor, *others]), FITS / 3)
    surfaces = KDTree(shapely.get_coordinates(edges))

    def misses(mounts: np.ndarray, side: float) -> np.ndarray:
        points = transform(compose(base, mounts)[..., None, :], returns * [1, side])
        return surfaces.query(points, distance_upper_bound=4 * FITS)[0].clip(max=4 * FITS)

    given = np.array(lidar.mount[:3])
    if (share := float((misses(given, lidar.mount.side) < FITS).mean())) >= GOOD:
        return Alignment(share)
    tried, found = given + np.array([*itertools.product(SHIFTS, SHIFTS, TURNS)]), []
    for side in (lidar.mount.side, -lidar.mount.side):
        first = tried[misses(tried, side).mean(axis=1).argmin()]
        simplex = {"initial_simplex": first + 0.05 * np.eye(4, 3)}
        fit = minimize(
            lambda m, s: misses(m, s).mean(), first, side, "Nelder-Mead", options=simplex
        )
        x, y, yaw = fit.x
        found.append(((misses(fit.x, side) < FITS).mean(), Mount(x, y, float(wrap(yaw)), side)))
    best, mount = max(found, key=lambda each: each[0])
    return Alignment(share, mount, best) if best >= share + BETTER else Alignment(share)
