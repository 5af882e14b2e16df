"""Clusters: objects that keep together as one rigid piece, such as a table with its chairs.

A cluster's *placement* is its pose in the room.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree

from ppd_ros.layouts.arrangements import errors, tolerances
from ppd_ros.scene.poses import compose, sizes, transform
from ppd_ros.scene.scene import Scene

CLAIMED = 4.0  # tolerances from a place within which an object is taken to stand on it
LEADS = 3  # members of each type from whose objects a placement is guessed
SWEEP = 0.06  # m between the guesses for a cluster in which no object shows a heading


@dataclass(frozen=True, eq=False)
class Clusters:
    """Row k of a layout is a place for the type of object k."""

    scene: Scene
    cluster_of: np.ndarray  # (objects,)
    offsets: np.ndarray  # (objects, 3): each place in the frame of its cluster
    shapes: np.ndarray  # (clusters,): the first cluster that looks like this one
    periods: np.ndarray  # (clusters,) rad between headings that look the same; 0 for any

    def layout(self, placements: np.ndarray) -> np.ndarray:
        """(..., objects, 3), for `placements` (..., clusters, 3)."""
        return compose(placements[..., self.cluster_of, :], self.offsets)

    def outlines(self, placements: np.ndarray) -> np.ndarray:
        """The convex hull of each cluster: (..., clusters)."""
        return shapely.polygons(transform(placements[..., None, :], self._corners))

    def locate(self, poses: np.ndarray) -> np.ndarray:
        """The placements that most objects bear out; NaN where none is left to go by.

        In a mess, that puts each cluster where its largest object stands.
        """
        guesses: list[tuple[float, int, np.ndarray, list[int]]] = []
        for shape in np.unique(self.shapes):
            rows = np.flatnonzero(self.cluster_of == shape)
            tried = tries(self.scene, rows, self.offsets[rows], poses)
            excess, nearest = misfit(self.scene, rows, tried, self.offsets[rows], poses)
            scores = (self.scene.reach[rows] / (1 + np.square(excess / 2))).sum(axis=1)
            claims = np.where(excess < CLAIMED, nearest, -1).tolist()
            guesses += zip(scores, [shape] * len(tried), tried, claims, strict=True)
        result, taken = np.full((len(self.shapes), 3), np.nan), set[int]()
        waiting = {s: np.flatnonzero(self.shapes == s).tolist() for s in np.unique(self.shapes)}
        for _, shape, placement, claimed in sorted(guesses, key=lambda guess: -guess[0]):
            if waiting[shape] and taken.isdisjoint(claimed):
                result[waiting[shape].pop(0)] = placement
                taken |= set(claimed) - {-1}
        return result

    def refitted(
        self, placements: np.ndarray, order: np.ndarray, error: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Takes up the `error` of each object from the place `order`, by weighted least squares."""
        cluster, scale = self.cluster_of[order], tolerances(self.scene)
        arm = (self.layout(placements)[order] - placements[cluster])[:, :2]
        slopes = np.tile(np.eye(3), (len(order), 1, 1))
        slopes[:, :2, 2] = arm[:, ::-1] * [-1, 1]
        slopes[:, 2, 2] = self.scene.each("symmetry") > 0
        weighted = slopes.swapaxes(1, 2) * (weights[:, None] / scale**2)[:, None]
        normal = np.tile(1e-6 * np.eye(3), (len(placements), 1, 1))
        pull = np.zeros((len(placements), 3, 1))
        np.add.at(normal, cluster, weighted @ slopes)
        np.add.at(pull, cluster, weighted @ error[..., None])
        return placements + np.linalg.solve(normal, pull)[..., 0]

    @cached_property
    def _corners(self) -> np.ndarray:
        """(clusters, corners, 2); a hull with fewer corners repeats its last."""
        kinds = zip(self.scene.types, self.offsets, strict=True)
        footprints = np.array([kind.footprint.outline(offset) for kind, offset in kinds])
        hulls = [
            shapely.get_coordinates(shapely.union_all(footprints[self.cluster_of == k]).convex_hull)
            for k in range(len(self.shapes))
        ]
        most = max(map(len, hulls))
        return np.array([np.pad(hull, [(0, most - len(hull)), (0, 0)], "edge") for hull in hulls])


def tries(scene: Scene, rows: np.ndarray, offsets: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Placements (tries, 3) of one cluster, each with one of its places on an object."""
    headless = not scene.each("symmetry")[rows].any()
    sweep = np.ceil(2 * np.pi * np.linalg.norm(offsets[:, :2], axis=1).max() / SWEEP) * headless
    found = [np.empty((0, 3))]
    for kind, members in scene.groups.items():
        seen, turns = poses[members[np.isfinite(poses[members, 0])]], max(kind.symmetry, sweep, 1)
        turned = (seen[:, None] + np.arange(turns)[:, None] * [0, 0, 2 * np.pi / turns]).reshape(
            -1, 3
        )
        for offset in offsets[np.isin(rows, members)][:LEADS]:
            found.append(compose(turned - [0, 0, offset[2]], offset * [-1, -1, 0]))
    return np.concatenate(found)


def misfit(
    scene: Scene, rows: np.ndarray, placements: np.ndarray, offsets: np.ndarray, poses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each placement and each of a cluster's places: how many tolerances off the nearest like
    object is, and which that is."""
    places = compose(placements[:, None], offsets)
    nearest = np.broadcast_to(rows, places.shape[:2]).copy()
    for members in scene.groups.values():
        seen, own = members[np.isfinite(poses[members, 0])], np.isin(rows, members)
        if len(seen) and own.any():
            nearest[:, own] = seen[KDTree(poses[seen, :2]).query(places[:, own, :2])[1]]
    error = errors(scene, poses[nearest], places, rows) / tolerances(scene)[rows]
    return np.nan_to_num(sizes(error).max(axis=-1), nan=np.inf), nearest
