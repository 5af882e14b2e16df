"""An arrangement is a range of tidy layouts. Here too, objects are matched to places."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment, nnls
from scipy.spatial.distance import cdist

from ppd_ros.layouts.examples import rows_for
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import difference
from ppd_ros.scene.scene import Scene

WIDEST_LINK = 0.6  # m; nothing is blended across a wider gap between examples
LINK_SPACINGS = 6.0  # nor across one that is this many times their usual spacing
FEWEST_TO_BLEND = 4  # fewer examples do not show that what lies between them is tidy too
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
