"""Whether the examples' clusters are placed independently, but for keeping apart.

Tables that are always parallel, or in a row, must not be recombined. So like clusters are swapped
between examples, wherever they fit, and the result must look as disorderly as the examples do.
"""

from __future__ import annotations

import itertools

import numpy as np
import shapely
from scipy.stats import differential_entropy

from ppd_ros.layouts.free_arrangements import FreeArrangement
from ppd_ros.scene.poses import relative, wrap

PLACEMENTS = 1500  # that are looked at, if there are examples enough
FEWEST_EXAMPLES = 30  # with fewer, order cannot be told from chance
ROUNDS = 20  # of swaps, for each cluster
MIXED = 0.5  # share of the placements that must have been swapped, for the test to mean anything
BLUR = 0.01  # m and rad; order finer than this is not looked for
ORDER, CHANCE = 0.2, 3.0  # nats that may differ: ORDER + CHANCE / sqrt(samples)


def independent(each: FreeArrangement) -> bool:
    if len(each.kinds) == 1:
        return True
    rng = np.random.default_rng(0)
    real = rng.permutation(each.codes)[: max(FEWEST_EXAMPLES, PLACEMENTS // len(each.kinds))]
    mixed = _recombined(each, real, rng)
    if (mixed != real).any(axis=-1).mean() < MIXED:
        return False
    for pair in itertools.product(np.unique(each.kinds), repeat=2):
        ones, others = (np.flatnonzero(each.kinds == kind) for kind in pair)
        if len(np.union1d(ones, others)) > 1:
            relations = np.array([_relations(each, codes, ones, others) for codes in (real, mixed)])
            before, after = differential_entropy(rng.normal(relations, BLUR), axis=-1)
            if np.abs(after - before).max() > ORDER + CHANCE / np.sqrt(relations.shape[-1]):
                return False
    return True


def _recombined(each: FreeArrangement, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pairs of examples swap a cluster for the nearest like one, if both then keep their gaps."""
    codes, outlines, count = codes.copy(), each.clusters.outlines(codes), len(each.kinds)
    half = len(codes) // 2
    for _ in range(ROUNDS * count):
        examples, one = rng.permutation(len(codes))[: 2 * half], rng.integers(count, size=half)
        apart = codes[examples[half:], :, :2] - codes[examples[:half], one, None, :2]
        alike = each.kinds == each.kinds[one, None]
        leaving = np.append(one, np.where(alike, np.square(apart).sum(axis=-1), np.inf).argmin(1))
        coming = np.roll(examples, half), np.roll(leaving, half)
        near = shapely.dwithin(outlines[coming][:, None], outlines[examples], each.spacing[leaving])
        fits = ~(near & (np.arange(count) != leaving[:, None])).any(axis=1)
        swaps = fits & np.roll(fits, half)
        for values in (codes, outlines):
            values[examples[swaps], leaving[swaps]] = values[coming][swaps]
    return codes


def _relations(
    each: FreeArrangement, codes: np.ndarray, ones: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """(ways, samples): how each of the clusters `ones` stands to the nearest of `others`."""
    apart = np.linalg.norm(codes[:, ones, None, :2] - codes[:, None, others, :2], axis=-1)
    nearest = others[np.where(ones[:, None] == others, np.inf, apart).argmin(axis=-1)]
    one, other = codes[:, ones], np.take_along_axis(codes, nearest[..., None], axis=1)
    own, theirs = each.clusters.periods[[ones[0], others[0]]]
    x, y, turn = relative(one, other).reshape(-1, 3).T
    # An angle is folded by the symmetry of its cluster, and says nothing if that has no heading.
    bearing = wrap(np.arctan2(y, x), own or 1e-9)
    turn = wrap(turn, min(own, theirs) or 1e-9)
    in_room = np.concatenate([other - one, other + one], axis=-1).reshape(-1, 6).T[[0, 1, 3, 4]]
    return np.vstack([np.hypot(x, y), bearing, turn, in_room])
