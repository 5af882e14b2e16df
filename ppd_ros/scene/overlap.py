"""Exact gaps between footprints, by Shapely, for checks that are off the hot path.

Parts that share no height pass each other. An object whose pose is NaN is absent.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.scene import Scene

WALL = -1  # in place of a second object: a wall or an obstacle
BATCH = 20_000  # objects placed at once, which bounds the memory of a long run


@dataclass(frozen=True, order=True)
class _Gap:
    width: float  # m; zero or less is contact
    sample: int
    first: int
    second: int


def find_overlap(scene: Scene, poses: np.ndarray, margin: float = 0.0) -> str | None:
    """A sentence on what touches what in `poses` (objects, 3), or comes within `margin` [m]."""
    found = first_overlap(scene, poses[None], margin)
    return found[1] if found else None


def first_overlap(scene: Scene, poses: np.ndarray, margin: float = 0.0) -> tuple[int, str] | None:
    """The first of `poses` (samples, objects, 3) in which something touches, and a sentence."""
    for start, batch in _batches(poses):
        if contacts := list(_gaps(scene, batch, margin, earliest=True)):
            gap = min(contacts, key=lambda gap: gap.sample)
            x, y, _ = batch[gap.sample, gap.first]
            subject = f"{scene.names[gap.first]} at ({x:.3f}, {y:.3f})"
            if gap.width > 0:
                other = "a wall" if gap.second == WALL else scene.names[gap.second]
                problem = f"is only {100 * gap.width:.1f} cm from {other}"
            elif gap.second != WALL:
                problem = f"overlaps or touches {scene.names[gap.second]}"
            elif shapely.intersects_xy(scene.floor.envelope, x, y):
                problem = "leaves the floor: it is on or beyond a wall or an obstacle"
            else:
                problem = "leaves the room, which spans x {0:g} to {2:g} and y {1:g} to {3:g} m"
                problem = problem.format(*scene.floor.bounds)
            return start + gap.sample, f"{subject} {problem}"
    return None


def least_gap(scene: Scene, poses: np.ndarray) -> float:
    """The least gap [m] anywhere in `poses` (samples, objects, 3); zero or less is contact."""
    least = math.inf
    # A few samples first give a bound, which spares most of the pairs in all the others.
    for samples in (poses[:: max(1, len(poses) // 4)], poses):
        for _, batch in _batches(samples):
            least = min([least, *(gap.width for gap in _gaps(scene, batch, least))])
    return least


def _batches(poses: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    size = max(1, BATCH // poses.shape[1])
    return ((start, poses[start : start + size]) for start in range(0, len(poses), size))


def _gaps(scene: Scene, poses: np.ndarray, limit: float, earliest: bool = False) -> Iterator[_Gap]:
    """The narrowest or earliest gap of at most `limit`: one to a wall, one between objects."""
    parts = [part for kind in scene.types for part in kind.footprint.parts]
    owners = np.repeat(np.arange(len(scene.types)), [len(k.footprint.parts) for k in scene.types])
    present = np.isfinite(poses).all(axis=-1)
    sample, part = np.nonzero(present[:, owners])
    if not len(sample):
        return
    owner = owners[part]
    radius = np.array([each.radius for each in parts])[part]
    low, high = np.array([each.heights for each in parts])[part].T
    shapes = _placed(scene, np.nan_to_num(poses, posinf=0.0, neginf=0.0), owners)[sample, part]

    def chosen(widths: np.ndarray, first: np.ndarray, second: np.ndarray) -> Iterator[_Gap]:
        if len(within := np.flatnonzero(widths <= limit)):
            best = within[np.argmin(sample[first[within]] if earliest else widths[within])]
            at = first[best]
            yield _Gap(float(widths[best]), int(sample[at]), int(owner[at]), int(second[best]))

    walls = _wall_gaps(scene.floor, shapes, radius, limit)
    yield from chosen(walls, np.arange(len(shapes)), np.full(len(shapes), WALL))
    limit = min(limit, max(walls.min(), 0.0))
    one, other = _near_pairs(shapes, radius, sample, limit)
    meet = (owner[one] != owner[other]) & (low[one] < high[other]) & (low[other] < high[one])
    one, other = one[meet], other[meet]
    widths = shapely.distance(shapes[one], shapes[other]) - radius[one] - radius[other]
    yield from chosen(widths, one, owner[other])


def _placed(scene: Scene, poses: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Every part's core in every sample: (samples, parts)."""
    shapes = np.empty((len(poses), len(owners)), object)
    for kind, members in scene.groups.items():
        columns = np.searchsorted(owners, members)
        for index, part in enumerate(kind.footprint.parts):
            shapes[:, columns + index] = part.core(poses[:, members])
    return shapes


def _wall_gaps(
    floor: shapely.Geometry, shapes: np.ndarray, radius: np.ndarray, limit: float
) -> np.ndarray:
    """Each shape's gap to the edge of the floor, or infinity where that is beyond `limit`."""
    walls = floor.boundary
    shapely.prepare([floor, walls])
    gaps = np.full(len(shapes), np.inf)
    near = shapely.dwithin(walls, shapes, radius + limit) if limit < np.inf else slice(None)
    gaps[near] = shapely.distance(walls, shapes[near]) - radius[near]
    outside = ~shapely.intersects(floor, shapes)
    gaps[outside] = -radius[outside]
    return gaps


def _near_pairs(
    shapes: np.ndarray, radius: np.ndarray, sample: np.ndarray, limit: float
) -> np.ndarray:
    """The pairs (2, pairs) of one sample whose bounding boxes come within `limit`."""
    bounds = shapely.bounds(shapes)
    centers = (bounds[:, :2] + bounds[:, 2:]) / 2
    halves = (bounds[:, 2:] - bounds[:, :2]) / 2 + radius[:, None] + max(limit, 0.0) / 2 + 1e-9
    span = 2 * halves.max()
    # A third coordinate keeps the samples out of each other's range.
    tree = KDTree(np.column_stack([centers, sample * 2 * span]))
    one, other = pairs = tree.query_pairs(span, p=np.inf, output_type="ndarray").T
    return pairs[:, (np.abs(centers[one] - centers[other]) <= halves[one] + halves[other]).all(1)]
