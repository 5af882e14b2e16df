"""The grid that a room and its places suggest, and the doors that it would miss."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from ppd_ros.navigation.problem import Kind, Problem
from ppd_ros.navigation.roadmap import corner_rays
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import rotated, wrap

SPACING = 1.33  # widths between points, unless the places form a grid of their own
REGULAR = 0.97  # coherence of their phases above which they do
MOST_POINTS = 2500  # on the coarsest lattice; a larger floor gets a wider spacing
ON_LINE = 0.05  # spacings within which the lattice passes through a door's middle


@dataclass(frozen=True)
class Lattice:
    angle: float  # rad
    spacing: float  # m
    phase: np.ndarray  # (2,) of its points, in spacings along its own axes

    def points(self, floor: shapely.Geometry) -> np.ndarray:
        corners = self.coordinates(shapely.get_coordinates(floor))
        axes = (np.arange(np.ceil(each.min()), each.max()) for each in corners.T)
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        points = rotated((grid + self.phase) * self.spacing, self.angle)
        return points[shapely.contains_xy(floor, *points.T)]

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """Whole numbers on the lattice."""
        return rotated(points, -self.angle) / self.spacing - self.phase


def fit_lattice(problem: Problem, kind: Kind, fineness: int) -> Lattice:
    """It runs along the walls. In a full room only the places' own grid leaves ways open."""
    along = np.diff(problem.world.walls[0], axis=1)[:, 0] @ [1, 1j]
    angle = float(np.angle((np.abs(along) * np.exp(4j * np.angle(along))).sum()) / 4)
    ends = (each.poses[kind.members, :2] for each in (problem.places, problem.starts))
    places, starts = (rotated(points, -angle) for points in ends)
    least = kind.width + problem.least_gap(kind)
    spacing = max(SPACING * kind.width, least)
    for points in (np.concatenate([places, starts]), places):
        apart = KDTree(points).query(points, k=[2, 3])[0].ravel()
        apart = apart[(apart > least) & np.isfinite(apart)]
        if len(apart):
            nearest = np.median(apart[apart < 1.1 * apart.min()])
            trials = nearest / np.ceil(nearest / (2 * kind.width)) * np.linspace(0.98, 1.02, 41)
            coherence = np.abs(_phasors(points, trials)).mean(axis=1)
            if coherence.max() > REGULAR:
                spacing = trials[coherence.argmax()]
                break
    spacing = max(spacing, np.sqrt(problem.floor.area / MOST_POINTS)) / np.sqrt(2) ** fineness
    phase = np.angle(_phasors(places, np.array([spacing]))[0]) / (2 * np.pi)
    return Lattice(angle, float(spacing), phase)


def _phasors(points: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * points / spacings[:, None, None]).mean(axis=1)


def doors(
    problem: Problem, kind: Kind, lattice: Lattice, gap: float
) -> Iterator[tuple[np.ndarray, float]]:
    """A point and the direction [rad] of each lane through a narrow place.

    A door spans from a corner to the wall across from it, and has as many lanes as fit with `gap`.
    """
    walls = problem.world.walls[0]
    corners = np.unique(corner_rays(walls)[:, :2], axis=0)
    lines, widest = shapely.linestrings(walls), 2 * kind.reach + 1.5 * lattice.spacing
    near, wall = shapely.STRtree(lines).query(shapely.points(corners), "dwithin", widest)
    spans = shapely.shortest_line(shapely.points(corners[near]), lines[wall])
    ends, widths = shapely.get_coordinates(spans).reshape(-1, 2, 2), shapely.length(spans)
    passable = widths > kind.width + 2 * problem.clearance
    ends, widths = ends[passable], widths[passable]
    middles = ends.mean(axis=1)
    nearest = shapely.STRtree(lines).query_nearest(
        shapely.points(middles), return_distance=True, all_matches=False
    )[1]
    missed = np.abs(wrap(lattice.coordinates(middles), 1.0)).min(axis=1) > ON_LINE
    missed |= widths > 2 * (kind.width + gap) + gap  # two may go abreast
    missed &= np.abs(wrap(lattice.coordinates(middles), 1.0)).max(axis=1) > ON_LINE
    found = missed & (nearest > 0.495 * widths) & shapely.contains_xy(problem.floor, *middles.T)
    kept = np.empty((0, 2))
    for k in sorted(np.flatnonzero(found), key=lambda k: widths[k]):
        if np.linalg.norm(kept - middles[k], axis=1).min(initial=np.inf) < lattice.spacing:
            continue
        kept = np.concatenate([kept, middles[k, None]])
        across = (ends[k, 1] - ends[k, 0]) / widths[k]
        count = max(1, int((widths[k] - gap) // (kind.width + gap)))
        pitch = (widths[k] + kind.width) / (count + 1)
        for offset in (np.arange(count) - (count - 1) / 2) * pitch:
            yield middles[k] + offset * across, float(np.arctan2(across[0], -across[1]))
