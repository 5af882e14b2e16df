"""Joins examples that are like no other into a free arrangement, where they are made of one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial.distance import pdist

from ppd_ros.layouts.arrangements import ALIKE, FEWEST_TO_BLEND, ROUGH, Arrangement, linked
from ppd_ros.layouts.clusters import Clusters
from ppd_ros.layouts.free_arrangements import WIDEST_BLEND, FreeArrangement
from ppd_ros.scene.scene import Scene
from ppd_ros.training.clustering import find_clusters, fit
from ppd_ros.training.independence import FEWEST_EXAMPLES, independent

WIDEST_SPACING = 2.0  # m; a wider gap is not taken for a rule


def free_where_possible(
    scene: Scene, arrangements: Sequence[Arrangement]
) -> tuple[tuple[Arrangement, ...], tuple[FreeArrangement, ...]]:
    """The arrangements that remain, and the free ones that take the place of the rest."""
    kept, found = list(arrangements), []
    for label in dict.fromkeys(each.label for each in arrangements):
        lone = [each for each in kept if each.label == label and 0 < each.count < FEWEST_TO_BLEND]
        examples = np.array([each.mean for each in lone])
        if len(lone) < FEWEST_EXAMPLES or not (clusters := find_clusters(scene, examples)):
            continue
        codes, _, excess = map(np.array, zip(*(fit(clusters, e) for e in examples), strict=True))
        joined = [each for each, fits in zip(lone, excess <= ALIKE, strict=True) if fits]
        if len(joined) < FEWEST_EXAMPLES:
            continue
        kinds, codes = _kinds(clusters, codes[excess <= ALIKE])
        count, spacing = sum(each.count for each in joined), _spacing(clusters, kinds, codes)
        if independent(free := FreeArrangement(label, count, clusters, kinds, codes, spacing)):
            found.append(free)
            gone = set(map(id, joined))
            kept = [each for each in kept if id(each) not in gone]
            rough = zip(joined, excess[excess <= ALIKE] > ROUGH, strict=True)
            kept += [replace(each, count=0) for each, too_rough in rough if too_rough]
    return tuple(kept), tuple(found)


def _kinds(clusters: Clusters, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tells like clusters apart by their zones, and sorts `codes` by those.

    A zone is a patch of floor that always holds the same number of them; all else is one more.
    """
    zones, codes = np.zeros(len(clusters.shapes), int), codes.copy()
    for shape in np.unique(clusters.shapes):
        own = np.flatnonzero(clusters.shapes == shape)
        closest = min(pdist(code[own, :2]).min(initial=np.inf) for code in codes)
        patches = linked(codes[:, own, :2].reshape(-1, 2), min(closest / 2, WIDEST_BLEND))
        patches = patches.reshape(len(codes), -1)
        counts = np.array([np.bincount(row, minlength=patches.max() + 1) for row in patches])
        patches = np.where(np.ptp(counts, axis=0)[patches] == 0, patches, -1)
        codes[:, own] = np.take_along_axis(codes[:, own], patches.argsort(axis=1)[..., None], 1)
        zones[own] = np.sort(patches[0])
    pairs = np.column_stack([clusters.shapes, zones])
    return np.unique(pairs, axis=0, return_inverse=True)[1].ravel(), codes


def _spacing(clusters: Clusters, kinds: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The least gaps in the examples, between clusters of each two kinds and to the walls."""
    between, outlines = np.full((kinds.max() + 1,) * 2, WIDEST_SPACING), clusters.outlines(codes)
    for example in outlines:
        one, other = shapely.STRtree(example).query(example, "dwithin", WIDEST_SPACING)
        gaps = np.where(one == other, np.inf, shapely.distance(example[one], example[other]))
        np.minimum.at(between, (kinds[one], kinds[other]), gaps)
    to_walls, result = np.full(len(between), WIDEST_SPACING), between[np.ix_(kinds, kinds)]
    np.minimum.at(to_walls, kinds, shapely.distance(outlines, clusters.scene.floor.boundary).min(0))
    np.fill_diagonal(result, to_walls[kinds])
    return result
