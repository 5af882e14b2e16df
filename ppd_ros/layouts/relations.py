"""The narrow gaps and the angles that examples have between each two types, as histograms.

They check the set network's layouts by something that it has no say in.
"""

from __future__ import annotations

import numpy as np
import shapely
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor, nn

from ppd_ros.layouts.filling import outlines
from ppd_ros.scene.scene import Scene

GAPS, GAP = 50, 0.01  # bins, and the units in each
DEGREES = 360  # bins


class Relations(nn.Module):
    """The room counts as one more type, the last: its walls for gaps, and its x axis for angles."""

    def __init__(self, kinds: tuple[str, ...], unit: Tensor, examples: int) -> None:
        super().__init__()
        self._kinds = kinds
        self.bin = nn.Buffer(GAP * unit)  # m
        self._sparse = DEGREES // examples  # bins that may be empty by chance
        self.gaps = nn.Buffer(torch.zeros(len(kinds), len(kinds) + 1, GAPS, dtype=torch.bool))
        # The most neighbours that one object has within each gap. Without it, a chair of the next
        # table could stand as near as one of the same table does.
        self.crowds = nn.Buffer(torch.zeros_like(self.gaps, dtype=torch.int32))
        self.angles = nn.Buffer(torch.zeros(len(kinds), len(kinds) + 1, DEGREES, dtype=torch.bool))

    def add(self, slots: Scene, layout: np.ndarray) -> None:
        kinds, gaps = self._numbers(slots), self._gaps(slots, layout)
        np.logical_or.at(self.gaps.numpy(), kinds, gaps > 0)
        np.maximum.at(self.crowds.numpy(), kinds, gaps.cumsum(axis=2))
        one, other, angles, periods = self._angles(slots, layout)
        for turns in (-1, 0, 1):
            self.angles.numpy()[one, other, (angles + turns * periods) % DEGREES] = True

    def strange(self, slots: Scene, layout: np.ndarray, slack: int) -> int:
        """How many gaps and angles of `layout` are over `slack` bins from any of the examples."""
        kinds, gaps = self._numbers(slots), self._gaps(slots, layout)
        seen, most = (
            maximum_filter1d(each.numpy(), 1 + 2 * slack)[kinds]
            for each in (self.gaps, self.crowds)
        )
        angles = maximum_filter1d(
            self.angles.numpy(), 1 + 2 * max(slack, self._sparse), mode="wrap"
        )
        unseen = gaps[~seen | (gaps.cumsum(axis=2) > most)].sum()
        return int(unseen + (~angles[self._angles(slots, layout)[:3]]).sum())

    def _gaps(self, slots: Scene, layout: np.ndarray) -> np.ndarray:
        """(objects, types, bins): how many neighbours each has there. Of walls, the nearest."""
        shapes, size, kinds = outlines(slots, layout), float(self.bin), self._numbers(slots)
        one, other = shapely.STRtree(shapes).query(shapes, "dwithin", GAPS * size)
        walls = one == other
        gaps = shapely.distance(shapes[one], np.where(walls, slots.floor.boundary, shapes[other]))
        bins = (gaps / size).astype(int).clip(max=GAPS - 1)
        counts = np.zeros((len(layout), *self.gaps.shape[1:]), np.int32)
        np.add.at(counts, (one, np.where(walls, -1, kinds[other]), bins), 1)
        return counts

    def _angles(self, slots: Scene, layout: np.ndarray) -> tuple[np.ndarray, ...]:
        """The types and bins of each two things with a heading; and their periods."""
        kinds, yaws = np.append(self._numbers(slots), -1), np.degrees(np.append(layout[:, 2], 0))
        symmetry = np.append(slots.each("symmetry"), 1)
        repeats = np.lcm.outer(symmetry[:-1], symmetry)
        one, other = np.nonzero(repeats)
        periods = DEGREES // repeats[one, other]
        angles = (yaws[one] - yaws[other]).round().astype(int) % periods
        return kinds[one], kinds[other], angles, periods

    def _numbers(self, slots: Scene) -> np.ndarray:
        return np.array([self._kinds.index(kind) for kind in slots.kinds])
