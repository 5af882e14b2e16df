"""Footprints: sets of convex parts, each with a range of heights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from ppd_ros.scene.poses import transform

FULL_HEIGHT = (0.0, 100.0)  # m; a part with no stated heights meets every other part


@dataclass(frozen=True, eq=False)
class Part:
    """A convex polygon in the base's frame, grown by `radius`. A circle has one vertex."""

    vertices: np.ndarray  # (vertices, 2) [m], counter-clockwise
    radius: float = 0.0  # m
    heights: tuple[float, float] = FULL_HEIGHT  # m above the floor

    def meets(self, other: Part) -> bool:
        """Whether the two share a height, so that they can touch."""
        return self.heights[0] < other.heights[1] and other.heights[0] < self.heights[1]

    def core(self, poses: np.ndarray) -> np.ndarray:
        """The polygon or point, without `radius`, at each of `poses` (..., 3)."""
        corners = transform(poses[..., None, :], self.vertices)
        if len(self.vertices) == 1:
            return shapely.points(corners[..., 0, :])
        return shapely.polygons(corners)


@dataclass(frozen=True, eq=False)
class Footprint:
    """Everything of an object that can touch something else."""

    parts: tuple[Part, ...]

    @cached_property
    def reach(self) -> float:
        """The radius [m] that the object sweeps when it turns on the spot."""
        return max(float(np.linalg.norm(p.vertices, axis=1).max()) + p.radius for p in self.parts)

    def outline(self, pose: np.ndarray) -> shapely.Geometry:
        """The object at `pose`, seen from above."""
        return shapely.union_all([shapely.buffer(p.core(pose), p.radius) for p in self.parts])


def box(length: float, width: float) -> np.ndarray:
    """The corners of a rectangle about the origin, with `length` along x."""
    return np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * [length / 2, width / 2]


def convex_pieces(outline: np.ndarray) -> list[np.ndarray]:
    """A simple polygon cut into few convex ones, by merging its triangles while they stay so."""
    polygon = shapely.Polygon(outline)
    if _is_convex(polygon):
        return [_corners(polygon)]
    pieces = list(shapely.constrained_delaunay_triangles(polygon).geoms)
    done = []
    while pieces:
        piece = pieces.pop()
        partner = next((other for other in pieces if _is_convex(piece.union(other))), None)
        if partner is None:
            done.append(_corners(piece))
        else:
            pieces.remove(partner)
            pieces.append(piece.union(partner))
    return done


def _is_convex(shape: shapely.Geometry) -> bool:
    return shape.geom_type == "Polygon" and shape.convex_hull.area <= shape.area * (1 + 1e-9)


def _corners(convex: shapely.Polygon) -> np.ndarray:
    hull = shapely.orient_polygons(convex.convex_hull.simplify(1e-9))
    return shapely.get_coordinates(hull)[:-1]
