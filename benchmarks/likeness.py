"""How like the true layouts a set of samples is: distances, precision and recall.

The distance is the root mean square over objects, with like objects matched at least cost and
headings counted as in `points`. Precision and recall are those of Kynkäänniemi et al. (2019).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.arena import Room
from benchmarks.store import timed
from ppd_ros.scene.scene import Scene

NEIGHBOURS = 3  # k, as in the paper
HAND_NOISE = np.array([0.005, 0.005, np.radians(0.5)])  # m, m and rad, as in the examples
TIDY_DISTANCE, TIDY_HEADING = 0.05, np.radians(5.0)  # m and rad, as for the referee
LEVER = TIDY_DISTANCE / TIDY_HEADING  # m/rad, which makes the two count alike
PRECISE_SHARE, LEAST_SPREAD = 0.9, 0.75  # see `are_precise`
SHORTEST, LONGER = 0.01, 1.3  # s, and the factor, of the trainings that are tried for that

Trained = TypeVar("Trained")


def points(scene: Scene, poses: np.ndarray) -> np.ndarray:
    """`poses` as points (..., objects, 4) [m], the same for headings that look the same."""
    symmetry = scene.each("symmetry")
    heading = LEVER / np.maximum(symmetry, 1) * np.exp(1j * symmetry * poses[..., 2])
    return np.stack([poses[..., 0], poses[..., 1], heading.real, heading.imag], axis=-1)


class Distances:
    """Between two sets of layouts. Matching is slow, so a lower bound rules most pairs out."""

    def __init__(self, scene: Scene, rows: np.ndarray, columns: np.ndarray) -> None:
        self._objects = len(scene.names)
        rows, columns = points(scene, rows), points(scene, columns)
        self._types = [(rows[:, members], columns[:, members]) for members in scene.groups.values()]
        # Sorting matches each coordinate on its own, which no matching of whole objects beats.
        squares = sum(
            cdist(*(np.sort(side, axis=1).reshape(len(side), -1) for side in both), "sqeuclidean")
            for both in self._types
        )
        self._bounds = np.sqrt(squares / self._objects)

    def between(self, row: int, column: int) -> float:
        tables = (cdist(rows[row], columns[column], "sqeuclidean") for rows, columns in self._types)
        squares = sum(table[linear_sum_assignment(table)].sum() for table in tables)
        return float(np.sqrt(squares / self._objects))

    def nearest(self, k: int = 1) -> np.ndarray:
        """The distance [m] from each row to its k-th nearest column."""
        result = []
        for row, bounds in enumerate(self._bounds):
            least = [np.inf] * k
            for column in bounds.argsort():
                if bounds[column] >= least[-1]:
                    break
                least = sorted([*least, self.between(row, column)])[:k]
            result.append(least[-1])
        return np.array(result)

    def within(self, radii: np.ndarray) -> np.ndarray:
        """Whether each row is within the radius of some column."""
        return np.array(
            [
                any(self.between(row, k) <= radii[k] for k in slack.argsort()[: (slack <= 0).sum()])
                for row, slack in enumerate(self._bounds - radii)
            ]
        )


def radii(scene: Scene, layouts: np.ndarray) -> np.ndarray:
    """The distance [m] from each layout to the k-th nearest of the others."""
    return Distances(scene, layouts, layouts).nearest(min(NEIGHBOURS + 1, len(layouts)))


def covered(scene: Scene, layouts: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Which `layouts` lie on the manifold of `by`.

    Precision is the share of samples covered by true layouts, and recall the reverse.
    """
    return Distances(scene, layouts, by).within(radii(scene, by))


def held_out(room: Room, count: int, seed: int) -> np.ndarray:
    """New layouts from the source of the examples, with their noise."""
    layouts = room.true_layouts(count, seed)
    return layouts + np.random.default_rng(seed).normal(size=layouts.shape) * HAND_NOISE


def are_precise(room: Room, samples: np.ndarray) -> bool:
    """Whether nine in ten `samples` have every object within 5 cm and 5° of a true layout.

    Their centres must also spread 3/4 as widely as the examples', or the mean example would pass.
    """
    fits = [room.referee.fit(each) for each in samples]
    within = [fit.distance <= TIDY_DISTANCE and fit.heading <= TIDY_HEADING for fit in fits]
    ours, theirs = (
        np.linalg.norm(each[..., :2].mean(axis=1).std(axis=0))
        for each in (samples, room.layouts.poses)
    )
    return bool(np.mean(within) >= PRECISE_SHARE and ours >= LEAST_SPREAD * theirs)


def shortest_training(
    room: Room, train: Callable[[float], Trained], sample: Callable[[Trained], np.ndarray]
) -> float:
    """The CPU time [s] of the first of ever longer trainings whose samples `are_precise`, or NaN.

    `train` starts afresh, with the seconds that it may take. The checks are not counted.
    """
    length = SHORTEST
    while length <= room.seconds:
        trained, seconds = timed(partial(train, length))
        if are_precise(room, sample(trained)):
            return seconds
        length *= LONGER
    return np.nan
