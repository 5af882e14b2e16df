"""Finds the rigid clusters that a set of examples is made of."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ppd_ros.layouts.arrangements import ALIKE, errors, nearest_order, tolerances
from ppd_ros.layouts.clusters import Clusters, misfit, tries
from ppd_ros.scene.poses import relative, sizes
from ppd_ros.scene.scene import Scene

LINKS = np.append(np.geomspace(3.0, 0.04, 15), -1.0)  # m of gap that hold a cluster together
REFERENCES, PROBES = 4, 8  # examples that clusters are cut from, and that they are tried on
EXPLAINED = 0.75  # share of the probes that must fit
MOST_SYMMETRY = 12


def find_clusters(scene: Scene, examples: np.ndarray) -> Clusters | None:
    """The fewest clusters that fit most of `examples`. At worst each object is its own."""
    spread = examples[np.linspace(0, len(examples) - 1, REFERENCES + PROBES).astype(int)]
    cuts = {
        (cut.max(), k, cut.tobytes()): cut
        for k in range(REFERENCES)
        for cut in _cuts(scene, spread[k])
    }
    for (_, k, _), cut in sorted(cuts.items(), key=lambda item: item[0]):
        clusters, slots = _cut_out(scene, spread[k], cut)
        misses = (fit(clusters, each)[2] > ALIKE for each in spread[REFERENCES:])
        if all(total <= (1 - EXPLAINED) * PROBES for total in itertools.accumulate(misses)):
            return _averaged(clusters, slots, examples[:: 1 + len(examples) // 100])
    return None


def fit(clusters: Clusters, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The best placements, each object's place, and the worst error in tolerances."""
    scene, placements = clusters.scene, np.nan_to_num(clusters.locate(poses))
    for _ in range(3):
        layout = clusters.layout(placements)
        order = nearest_order(scene, poses, layout)
        error, fitted = errors(scene, poses, layout[order]), placements
        placements = clusters.refitted(fitted, order, error, np.ones(len(poses)))
    return fitted, order, float(sizes(error / tolerances(scene)).max())


def _cuts(scene: Scene, example: np.ndarray) -> Iterator[np.ndarray]:
    """Each object's cluster, for each of the LINKS."""
    kinds = zip(scene.types, example, strict=True)
    outlines = np.array([kind.footprint.outline(pose) for kind, pose in kinds])
    one, other = shapely.STRtree(outlines).query(outlines, "dwithin", LINKS[0])
    gaps = shapely.distance(outlines[one], outlines[other])
    for link in LINKS:
        held = gaps <= link
        graph = coo_array((held[held], (one[held], other[held])), shape=(len(example),) * 2)
        yield connected_components(graph)[1]


def _cut_out(scene: Scene, example: np.ndarray, cut: np.ndarray) -> tuple[Clusters, np.ndarray]:
    """The clusters of `example`; and for each place, the same one in the first like cluster."""
    offsets, slots = np.zeros_like(example), np.arange(len(example))
    shapes, periods = np.arange(cut.max() + 1), np.zeros(cut.max() + 1)
    types = np.array([kind.name for kind in scene.types])
    firsts: dict[tuple[str, ...], list[int]] = {}
    for cluster in range(len(shapes)):
        own = cut == cluster
        poses = np.where(own[:, None], example, np.nan)
        for first in firsts.setdefault(key := tuple(sorted(types[own])), []):
            rows = np.flatnonzero(cut == first)
            tried = tries(scene, rows, offsets[rows], poses)
            excess, nearest = misfit(scene, rows, tried, offsets[rows], poses)
            if excess[best := excess.max(axis=1).argmin()].max() <= ALIKE:
                offsets[nearest[best]], slots[nearest[best]] = offsets[rows], rows
                shapes[cluster], periods[cluster] = first, periods[first]
                break
        else:
            centre = [*example[own, :2].mean(axis=0), example[own][0, 2]]
            offsets[own] = relative(np.array(centre), example[own])
            periods[cluster] = _period(scene, own, offsets)
            firsts[key].append(cluster)
    return Clusters(scene, cut, offsets, shapes, periods), slots


def _period(scene: Scene, own: np.ndarray, offsets: np.ndarray) -> float:
    rows = np.flatnonzero(own)
    if len(rows) == 1 and not scene.types[rows[0]].symmetry:
        return 0.0
    alone = np.where(own[:, None], offsets, np.nan)

    def repeats(times: int) -> bool:
        turns = np.outer(np.arange(times) * 2 * np.pi / times, [0, 0, 1])
        return bool(misfit(scene, rows, turns, offsets[rows], alone)[0].max() <= ALIKE)

    return 2 * np.pi / next(filter(repeats, range(MOST_SYMMETRY, 0, -1)))


def _averaged(clusters: Clusters, slots: np.ndarray, examples: np.ndarray) -> Clusters:
    """Takes the noise of the one example out of the offsets."""
    total, counts = np.zeros_like(clusters.offsets), np.zeros(len(slots))
    for poses in examples:
        placements, order, excess = fit(clusters, poses)
        if excess <= ALIKE:
            seen = relative(placements[clusters.cluster_of[order]], poses)
            np.add.at(total, slots[order], errors(clusters.scene, seen, clusters.offsets[order]))
            np.add.at(counts, slots[order], 1)
    return replace(clusters, offsets=clusters.offsets + (total / counts.clip(1)[:, None])[slots])
