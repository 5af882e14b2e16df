"""Arrangements whose clusters are placed freely: each anywhere that the examples show one like it,
and no nearer to another, or to a wall, than they ever were."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from ppd_ros.layouts.arrangements import FEWEST_TO_BLEND, LINK_SPACINGS, nearest_in_hull
from ppd_ros.layouts.clusters import Clusters
from ppd_ros.scene.poses import difference
from ppd_ros.scene.scene import Scene

WIDEST_BLEND = 1.2  # m; placements are blended only with those this near
WIDEST_TURN = 0.7  # rad, which counts for as much
NEIGHBOURS = 24  # placements that it takes to surround a point almost surely
HULLS = 3  # that are tried for a point, about the placements nearest to it
SLACK = 0.01  # m by which a gap may fall short
PUSHES = 12
UNTANGLING = 0.15  # m, in place of the depth of an overlap


class Range:
    """Where like clusters may stand: among neighbouring `placements` of the examples."""

    def __init__(self, placements: np.ndarray, period: float) -> None:
        self._placements, self._period = placements, period or 2 * np.pi
        lever = WIDEST_BLEND / min(WIDEST_TURN, self._period / 3) * (period > 0)
        self._scale = np.array([1.0, 1.0, lever])
        some = placements[:: 1 + len(placements) // 100]
        apart = np.sort(self.distances(some), axis=1)[:, 1 : NEIGHBOURS + 1]
        spacing, *_, crowd = np.median(apart, axis=0)
        self._radius = min(LINK_SPACINGS * spacing, crowd, WIDEST_BLEND)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """From `points` (..., 3) to every placement [m]."""
        offsets = difference(self._placements, points[..., None, :], self._period)
        return np.linalg.norm(offsets * self._scale, axis=-1)

    def nearest(self, point: np.ndarray) -> np.ndarray:
        best = np.full(3, 1e9)
        for centre in self._placements[self.distances(point).argsort()[:HULLS]]:
            near = self._placements[self.distances(centre) <= self._radius]
            near = near if len(near) >= FEWEST_TO_BLEND else centre[None]
            moves = difference(near, centre, self._period) + difference(centre, point, self._period)
            move = nearest_in_hull((moves * self._scale).T) @ moves * (self._scale > 0)
            best = min(best, move, key=lambda each: float(np.linalg.norm(each * self._scale)))
            if np.abs(best).max() < 1e-6:
                break
        return point + best


@dataclass(frozen=True, eq=False)
class FreeArrangement:
    """Its code is the placement of each cluster: (clusters, 3)."""

    label: str
    count: int  # of examples
    clusters: Clusters
    kinds: np.ndarray  # (clusters,): equal for clusters that may take each other's placements
    codes: np.ndarray  # (examples kept, clusters, 3)
    spacing: np.ndarray  # (clusters, clusters) [m]: least gaps, with those to walls on the diagonal

    varies = True

    def layout(self, code: np.ndarray) -> np.ndarray:
        return self.clusters.layout(code)

    def guesses(self, scene: Scene, poses: np.ndarray) -> np.ndarray:
        """One code, tidy or not, for the clusters as they stand."""
        code = self.clusters.locate(poses)
        costs = np.array([each.distances(code).min(axis=1) for each in self._ranges])[self.kinds]
        unlike = self.clusters.shapes[:, None] != self.clusters.shapes
        code = code[linear_sum_assignment(np.where(unlike, np.inf, np.nan_to_num(costs) ** 2))[1]]
        for k in np.flatnonzero(np.isnan(code[:, 0])):  # it goes where there is most room
            others = np.vstack([code[np.isfinite(code[:, 0]), :2], [1e9, 1e9]])
            code[k] = self.codes[KDTree(others).query(self.codes[:, k, :2])[0].argmax(), k]
        return code[None]

    def refitted(
        self,
        scene: Scene,
        code: np.ndarray,
        order: np.ndarray,
        error: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        """The tidy code that best takes up each object's `error` from the place `order`."""
        seen = np.bincount(self.clusters.cluster_of[order], weights) > 0
        return self.tidied(self.clusters.refitted(code, order, error, weights), seen)

    def tidied(self, code: np.ndarray, seen: np.ndarray | None = None) -> np.ndarray:
        """Brings the clusters into their ranges and apart; failing that, to the nearest example.

        A cluster that is not `seen` gives way to those that are.
        """
        seen = np.ones(len(code), bool) if seen is None else seen
        code, pushes = code.copy(), np.ones((len(code), 2))
        for _ in range(PUSHES):
            for k in np.flatnonzero(pushes.any(axis=1)):
                code[k] = self._ranges[self.kinds[k]].nearest(code[k])
            pushes = self._pushes(code, seen)
            if not pushes.any():
                return code
            code[:, :2] += pushes
        return self.codes[np.square(self.codes - code)[..., :2].sum(axis=(1, 2)).argmin()]

    def _pushes(self, code: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The shifts (clusters, 2) that would open every gap that is too narrow."""
        outlines, walls = self.clusters.outlines(code), self.clusters.scene.floor.boundary
        one, other = shapely.STRtree(outlines).query(outlines, "dwithin", self.spacing.max())
        things = np.where(one == other, walls, outlines[other])
        gaps = shapely.distance(outlines[one], things)
        lacking = self.spacing[one, other] - gaps
        short = (lacking > SLACK) & ~(seen[one] & ~seen[other])
        one, other, things, gaps = one[short], other[short], things[short], gaps[short]
        # Overlapping outlines have no line between them, so the push goes through their centres.
        ends = np.where(gaps > 0, outlines[one], shapely.points(code[one, :2]))
        things = np.where((gaps > 0) | (one == other), things, shapely.points(code[other, :2]))
        lines = shapely.get_coordinates(shapely.shortest_line(things, ends)).reshape(-1, 2, 2)
        heading = np.arctan2(*(lines[:, 1] - lines[:, 0]).T[::-1])
        shares = np.where((one != other) & (seen[one] == seen[other]), 0.6, 1.0)
        lengths = shares * (lacking[short] + UNTANGLING * (gaps == 0) + SLACK)
        result = np.zeros((len(code), 2))
        np.add.at(result, one, (lengths * [np.cos(heading), np.sin(heading)]).T)
        return result

    @cached_property
    def _ranges(self) -> list[Range]:
        return [
            Range(self.codes[:, self.kinds == kind].reshape(-1, 3), self.clusters.periods[first])
            for kind, first in zip(*np.unique(self.kinds, return_index=True), strict=True)
        ]
