"""Sorts examples into arrangements: families that differ only a little, or by a shift.

Within a family every example lists its places in one order, so that examples can be blended.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment, nnls
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from ppd_ros.layouts.examples import rows_for
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import difference, sizes
from ppd_ros.scene.scene import Layouts, Scene

ALIKE = 2.0  # tolerances by which the shapes of two examples in one family may differ
ROUGHEST, OUTLIER = 4.0, 4.5  # tolerances where all objects scatter; in standard deviations of that
FEWEST_FOR_NOISE = 8  # objects; with fewer, a rough hand cannot be told from an intended change
WIDEST_LINK = 0.6  # m; nothing is blended across a wider gap between examples
LINK_SPACINGS = 6.0  # nor across one that is this many times their usual spacing
FEWEST_TO_BLEND = 4  # fewer examples do not show that what lies between them is tidy too
NOISE = 0.25  # tolerances; smaller variation is put down to the hand that placed the objects
ROUGH = 0.8  # tolerances
MOST_KEPT = 200  # examples of a family, spread evenly over it
MOST_COMPONENTS = 8  # in which a family may vary
NOWHERE = 1e4  # m to a place that is NaN


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Its layouts are `mean + code @ components`, for blends of neighbouring rows of `codes`."""

    label: str
    count: int  # of examples; 0 for one that is tidy as it stands, but too rough to aim for
    kinds: tuple[str, ...]  # the type that each place is for
    mean: np.ndarray  # (places, 3); NaN in a row that only an absent object can have
    components: np.ndarray  # (components, places, 3); one unit of a code is one standard deviation
    codes: np.ndarray  # (examples kept, components)
    q: np.ndarray  # (2, components): the mean and the spread of the codes of messes

    @classmethod
    def of(cls, label: str, count: int, kinds: Sequence[str], layout: np.ndarray) -> Arrangement:
        """The arrangement that is just one layout."""
        nothing = np.empty((2, 0))
        return cls(label, count, tuple(kinds), layout, layout[None][:0], nothing[:1], nothing)

    def layout(self, code: np.ndarray) -> np.ndarray:
        return self.mean + np.tensordot(code, self.components, axes=1)

    @property
    def varies(self) -> bool:
        return bool(len(self.components))

    @cached_property
    def usual(self) -> np.ndarray:
        """Its layout that is nearest to the mean."""
        return self.layout(self.tidied(np.zeros(len(self.components))))

    def only(self, rows: np.ndarray) -> Arrangement:
        kinds = tuple(np.array(self.kinds)[rows].tolist())
        return replace(self, kinds=kinds, mean=self.mean[rows], components=self.components[:, rows])

    def with_places(self, kinds: Sequence[str], places: np.ndarray) -> Arrangement:
        """With more places, which do not vary."""
        components = np.pad(self.components, [(0, 0), (0, len(places)), (0, 0)])
        mean = np.vstack([self.mean, places])
        return replace(self, kinds=(*self.kinds, *kinds), mean=mean, components=components)

    def in_order(self, kinds: tuple[str, ...]) -> Arrangement:
        """With a row for each of `kinds`, which is NaN where the places have run out."""
        if kinds == self.kinds:
            return self
        padded = self.with_places([""], np.full((1, 3), np.nan))
        return replace(padded.only(rows_for(self.kinds, kinds)), kinds=kinds)

    def guesses(self, scene: Scene, poses: np.ndarray) -> np.ndarray:
        """The example with most places near objects, and the one with the nearest centre.

        Strays mislead the second. A grid misleads the first, as it fits itself one row along.
        """
        if not self.varies:
            return self.codes[:1]
        origin = scene.bounds[0]
        layouts = (self.layout(self.codes)[..., :2] - origin).astype(np.float32)
        points, misfit = poses[:, :2] - origin, np.zeros(len(layouts))
        for members in scene.groups.values():
            seen = points[members[np.isfinite(points[members, 0])]]
            x, y = np.moveaxis(seen[:: 1 + len(seen) // 32, None, None] - layouts[:, members], 3, 0)
            misfit += np.log(np.fmin.reduce(x * x + y * y, axis=2) + 0.01).sum(axis=0)
        off_centre = np.linalg.norm(np.nansum(points - layouts, axis=1), axis=1)
        return self.codes[np.unique([misfit.argmin(), off_centre.argmin()])]

    def refitted(
        self,
        scene: Scene,
        code: np.ndarray,
        order: np.ndarray,
        error: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        """The blend that best takes up each object's `error` from the place `order`."""
        codes = self._codes_near(code, np.average(error[:, :2], axis=0, weights=weights + 1e-12))
        roots = np.sqrt(weights / (weights.sum() + 1e-9))[:, None] / tolerances(scene)
        components = (self.components[:, order] * roots).reshape(len(self.components), -1)
        basis, triangle = np.linalg.qr(components.T)
        offsets = triangle @ (codes - code).T - (basis.T @ (error * roots).ravel())[:, None]
        return nearest_in_hull(offsets) @ codes

    def tidied(self, code: np.ndarray) -> np.ndarray:
        """The nearest blend of examples."""
        if not self.varies:
            return code
        codes = self._codes_near(code, np.zeros(2))
        return nearest_in_hull((codes - code).T) @ codes

    def _codes_near(self, code: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """The codes that may be blended for the layout `code`, moved by `shift` [m]."""
        apart = np.linalg.norm((self._outline - code) @ self._shifts - shift, axis=1)
        return self._outline[apart <= max(WIDEST_LINK, apart.min())]

    @cached_property
    def _shifts(self) -> np.ndarray:
        """How far [m] each component moves the layout as a whole: (components, 2)."""
        varying = self.components.any(axis=(0, 2))
        return self.components[..., :2].sum(axis=1) / max(varying.sum(), 1)

    @cached_property
    def _outline(self) -> np.ndarray:
        """The examples, and those corners of the range of their shifts that they come close to.

        Examples seldom fall right in a corner, and a room that does should be left alone too.
        """
        shifts = self.codes @ self._shifts
        tree, ends = KDTree(shifts), np.stack([shifts.min(axis=0), shifts.max(axis=0)], axis=1)
        corners = np.array(list(itertools.product(*ends)))
        apart, nearest = tree.query(corners)
        spacing = np.median(tree.query(shifts, k=2)[0][:, 1])
        added = self.codes[nearest] + (corners - shifts[nearest]) @ np.linalg.pinv(
            self._shifts, 0.1
        )
        near = apart < min(LINK_SPACINGS * spacing, 0.7 * WIDEST_LINK)
        return np.vstack([self.codes, added[near & (len(self.codes) >= FEWEST_TO_BLEND)]])


def nearest_in_hull(points: np.ndarray) -> np.ndarray:
    """The shares of `points` (dimensions, points) in the blend that is nearest to the origin."""
    target = np.append(np.zeros(len(points)), 1.0)
    shares = nnls(np.vstack([points, np.ones(points.shape[1])]), target, maxiter=10_000)[0]
    return shares / shares.sum()


def errors(
    scene: Scene, poses: np.ndarray, places: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """`poses - places` for the objects `rows`, with headings that look the same as equal."""
    symmetry = scene.each("symmetry")[rows]
    result = difference(poses, places, 2 * np.pi / np.maximum(symmetry, 1))
    result[..., 2] *= symmetry > 0
    return result


def tolerances(scene: Scene) -> np.ndarray:
    position = scene.each("position_tolerance")
    return np.stack([position, position, scene.each("yaw_tolerance")], axis=1)


def nearest_order(
    scene: Scene, poses: np.ndarray, places: np.ndarray, power: float = 2.0
) -> np.ndarray:
    """The place of each object, by least distance to the `power`. NaN poses get what is left.

    A power below 1 leaves objects on the places where they stand, however far the others are.
    """
    order = np.arange(len(poses))
    for members in scene.groups.values():
        if len(members) > 1:
            apart = np.nan_to_num(cdist(poses[members, :2], places[members, :2]), nan=NOWHERE)
            costs = apart**power * np.isfinite(poses[members, :1])
            order[members] = members[linear_sum_assignment(costs)[1]]
    return order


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
    wide = linked(centres, np.clip(LINK_SPACINGS * spacing, same, max(same, WIDEST_LINK)))
    parts = np.where(np.bincount(wide)[wide] >= FEWEST_TO_BLEND, wide, -1 - linked(centres, same))
    return [family[parts == part] for part in dict.fromkeys(parts)]


def linked(points: np.ndarray, distance: float) -> np.ndarray:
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
