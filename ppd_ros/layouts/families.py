"""Sorts examples into arrangements: families that differ only a little, or by a shift.

Within a family every example lists its places in one order, so that examples can be blended.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse.csgraph import connected_components

from ppd_ros.layouts.arrangements import (
    FEWEST_TO_BLEND,
    LINK_SPACINGS,
    WIDEST_LINK,
    Arrangement,
    errors,
    nearest_order,
    tolerances,
)
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import sizes
from ppd_ros.scene.scene import Layouts, Scene

ALIKE = 2.0  # tolerances by which the shapes of two examples in one family may differ
ROUGHEST, OUTLIER = 4.0, 4.5  # tolerances where all objects scatter; in standard deviations of that
FEWEST_FOR_NOISE = 8  # objects; with fewer, a rough hand cannot be told from an intended change
NOISE = 0.25  # tolerances; smaller variation is put down to the hand that placed the objects
ROUGH = 0.8  # tolerances
MOST_KEPT = 200  # examples of a family, spread evenly over it
MOST_COMPONENTS = 8  # in which a family may vary


def find_arrangements(scene: Scene, layouts: Layouts) -> list[Arrangement]:
    found = []
    for (label, kinds), examples in _by_places(scene, layouts).items():
        slots = scene.slots(kinds)
        for family in _shapes(slots, np.array(examples)):
            for part in _neighbourhoods(slots, family):
                found += _summarise(slots, label, part)
    return found


def _by_places(scene: Scene, layouts: Layouts) -> dict[tuple[str, tuple[str, ...]], list]:
    """The examples of each label and list of types, without the objects that they leave out."""
    found: dict[tuple[str, tuple[str, ...]], list[np.ndarray]] = {}
    kinds = np.array(scene.kinds, object)
    for label, example in zip(layouts.labels, layouts.poses, strict=True):
        example = example.copy()
        for members in scene.groups.values():  # which of like objects is left out does not matter
            order = np.isnan(example[members, 0]).argsort(kind="stable")
            example[members] = example[members[order]]
        rows = np.isfinite(example[:, 0])
        found.setdefault((label, tuple(kinds[rows])), []).append(example[rows])
    return found


def _shapes(scene: Scene, examples: np.ndarray) -> list[np.ndarray]:
    """Groups the examples that are shifted copies of each other, each in its leader's order."""
    scale = tolerances(scene)
    centred = examples - examples.mean(axis=1, keepdims=True) * [1, 1, 0]
    # Sorted coordinates differ by no more than matched ones, which rules most leaders out cheaply.
    signatures = np.concatenate(
        [np.sort(centred[:, members, :2], axis=1) for members in scene.groups.values()], axis=1
    )
    leaders: list[int] = []
    families: dict[int, list[np.ndarray]] = {}
    for k, example in enumerate(examples):
        unlike = np.abs(signatures[leaders] - signatures[k]).max(axis=(1, 2), initial=0)
        for leader in np.array(leaders, int)[unlike <= ROUGHEST * scale[:, 0].max()]:
            order = nearest_order(scene, centred[leader], centred[k])
            if _alike(errors(scene, centred[k, order], centred[leader]) / scale):
                first = examples[leader]
                families[leader].append(first + errors(scene, example[order], first))
                break
        else:
            leaders.append(k)
            families[k] = [example]
    return [np.array(family) for family in families.values()]


def _alike(differences: np.ndarray) -> bool:
    """Whether `differences` (objects, 3), in tolerances, are small, or just a rough hand's."""
    scatter = 1.48 * np.median(np.abs(differences - np.median(differences, axis=0)), axis=0)
    scatter *= len(differences) >= FEWEST_FOR_NOISE
    return bool((np.abs(differences) <= np.clip(OUTLIER * scatter, ALIKE, ROUGHEST)).all())


def _without_noise(deviations: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Deviations (examples, objects, 3) with their shifts, and what else stands out of the noise.

    The threshold on singular values is Gavish and Donoho's (2014), from their median.
    """
    if len(deviations) < 2 or len(scale) < FEWEST_FOR_NOISE:
        return deviations
    shifts = deviations.mean(axis=1, keepdims=True) * [1, 1, 0]
    rest = ((deviations - shifts) / scale).reshape(len(deviations), -1)
    left, values, right = np.linalg.svd(rest, full_matrices=False)
    ratio, ranked = min(rest.shape) / max(rest.shape), values[: len(rest) - 1]
    real = values > np.polyval([0.56, -0.95, 1.82, 1.43], ratio) * ranked[len(ranked) // 2]
    return shifts + (left[:, real] * values[real] @ right[real]).reshape(deviations.shape) * scale


def _neighbourhoods(scene: Scene, family: np.ndarray) -> list[np.ndarray]:
    """Splits a family where its examples leave a gap: the two ends of a room, say."""
    centres, same = family[..., :2].mean(axis=1), ALIKE * tolerances(scene)[:, 0].min()
    spacing = np.median(KDTree(centres).query(centres, k=2)[0][:, 1])
    wide = _linked(centres, np.clip(LINK_SPACINGS * spacing, same, max(same, WIDEST_LINK)))
    parts = np.where(np.bincount(wide)[wide] >= FEWEST_TO_BLEND, wide, -1 - _linked(centres, same))
    return [family[parts == part] for part in dict.fromkeys(parts)]


def _linked(points: np.ndarray, distance: float) -> np.ndarray:
    """A number for each point, shared by those that hops of `distance` join."""
    cells, cell_of = np.unique((points / distance * 5).round(), axis=0, return_inverse=True)
    tree = KDTree(cells)  # cells, since thousands of examples may stand on one spot
    links = tree.sparse_distance_matrix(tree, 5.0, output_type="coo_matrix")
    return connected_components(links)[1][cell_of.ravel()]


def _summarise(scene: Scene, label: str, family: np.ndarray) -> list[Arrangement]:
    """The family's arrangement, then any example that is too far from its tidied-up self."""
    mean, scale = family.mean(axis=0), tolerances(scene)
    scaled = (_without_noise(family - mean, scale) / scale).reshape(len(family), -1) / np.sqrt(
        len(family)
    )
    codes, spreads, directions = np.linalg.svd(scaled, full_matrices=False)
    components = spreads[:, None] * directions
    real = np.flatnonzero(np.abs(components).max(axis=1) > NOISE)[:MOST_COMPONENTS]
    codes = codes[:, real] * np.sqrt(len(family))
    components = components[real].reshape(len(real), *mean.shape) * scale
    q = np.repeat([[0.0], [1.0]], len(real), axis=1)
    whole = Arrangement(label, len(family), scene.kinds, mean, components, _thinned(codes), q)
    rough = sizes((family - whole.layout(codes)) / scale).max(axis=(1, 2)) > ROUGH
    return [whole, *(Arrangement.of(label, 0, scene.kinds, e) for e in family[rough][:MOST_KEPT])]


def _thinned(codes: np.ndarray) -> np.ndarray:
    """The outermost codes, which mark what is tidy, and an even sample of the rest."""
    if len(codes) <= MOST_KEPT:
        return codes
    directions = np.random.default_rng(0).normal(size=(codes.shape[1], MOST_KEPT // 4))
    outermost = (codes @ directions).argmax(axis=0)
    even = np.linspace(0, len(codes) - 1, MOST_KEPT - len(outermost)).astype(int)
    return codes[np.union1d(outermost, even)]
