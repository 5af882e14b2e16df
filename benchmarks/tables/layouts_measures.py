"""What table 2 measures of a set of layouts, and how it shows that."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from benchmarks.arena import Room
from benchmarks.figures import NOTHING, mean, share
from benchmarks.likeness import Distances, covered

HEADER = [
    "Error [cm]",
    "Error [°]",
    "Valid",
    "Labels",
    "Precision",
    "Recall",
    "To the nearest example [cm]",
]


@dataclass(frozen=True)
class Measures:
    """One entry for each sample, but in `recalled`, which has one for each held-out layout."""

    distance: np.ndarray  # m from the worst object to its place in the nearest true layout
    heading: np.ndarray  # rad, likewise
    valid: np.ndarray  # tidy, and free of overlap
    labels: list[str]
    precise: np.ndarray
    recalled: np.ndarray
    novelty: np.ndarray  # m to the nearest training example

    def shown(self, labels: list[str]) -> list[str]:
        """The cells under HEADER. The last of `labels` has whatever share the others leave."""
        counts = Counter(self.labels)
        balance = [f"{label} {share(counts[label], len(self.labels))}" for label in labels[:-1]]
        return [
            mean(100 * self.distance, 2),
            mean(np.degrees(self.heading), 2),
            _share(self.valid),
            ", ".join(balance) or NOTHING,
            _share(self.precise),
            _share(self.recalled),
            mean(100 * self.novelty),
        ]


def measure(room: Room, samples: np.ndarray, held_out: np.ndarray) -> Measures:
    fits = [room.referee.fit(each) for each in samples]
    return Measures(
        np.array([fit.distance for fit in fits]),
        np.array([fit.heading for fit in fits]),
        _free(room, samples) & [fit.excess <= 1 for fit in fits],
        [fit.label for fit in fits],
        covered(room.scene, samples, held_out),
        covered(room.scene, held_out, samples),
        Distances(room.scene, samples, room.layouts.poses).nearest(),
    )


def _free(room: Room, samples: np.ndarray) -> np.ndarray:
    """Which samples have no overlap. The referee is far quicker with all at once."""
    if room.referee.clearance(samples) > 0:
        return np.ones(len(samples), bool)
    return np.array([room.referee.clearance(each[None]) > 0 for each in samples])


def _share(flags: np.ndarray) -> str:
    return share(flags.sum(), len(flags))
