"""The memory of returns that nothing known explains: one mark for each cell that has been hit."""

from __future__ import annotations

import numpy as np

from ppd_ros.obstacles.rays import SAME_HEIGHT

CELL = 0.05  # m
CONFIRMED, SUREST = 2, 3  # hits less misses; one lone return may be dust
WIDE = 3  # returns in a row that confirm each other
UNCONFIRMED_FOR = 0.5  # s
LEAST_ERROR = 0.01  # m
AVERAGED = 10.0  # returns of the least error, over which a mark's position is averaged
# The columns of a mark. The first four are a point, as the kernels take it.
XY, POINT = slice(0, 2), slice(0, 4)
ERROR, WIDTH, HEIGHT, WEIGHT, SCORE, BORN = range(2, 8)
NONE = np.empty((0, BORN + 1))


def new_marks(points: np.ndarray, heights: np.ndarray, runs: np.ndarray, now: float) -> np.ndarray:
    weights = (LEAST_ERROR / np.maximum(points[:, ERROR], LEAST_ERROR)) ** 2
    scores = np.where(runs >= WIDE, CONFIRMED, 1)
    return merged(np.column_stack([points, heights, weights, scores, np.full(len(runs), now)]))[0]


def merged(marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One mark for each cell and height; and for each of `marks`, which of those it went into."""
    if not len(marks):
        return marks, np.empty(0, int)
    cells = np.floor(marks[:, [0, 1, HEIGHT]] / [CELL, CELL, SAME_HEIGHT]).astype(np.int64)
    keys = cells @ np.array([1 << 40, 1 << 16, 1])
    order = keys.argsort()
    rows, opens = marks[order], np.diff(keys[order], prepend=keys[order[0]] - 1) != 0
    starts, into = np.flatnonzero(opens), np.empty(len(marks), int)
    into[order] = opens.cumsum() - 1
    weights = np.add.reduceat(rows[:, WEIGHT], starts)
    result = np.add.reduceat(rows * rows[:, WEIGHT, None], starts) / weights[:, None]
    result[:, WEIGHT] = np.minimum(weights, AVERAGED)
    result[:, WIDTH] = np.maximum.reduceat(rows[:, WIDTH], starts)
    result[:, SCORE] = np.minimum(np.add.reduceat(rows[:, SCORE], starts), SUREST)
    result[:, BORN] = np.minimum.reduceat(rows[:, BORN], starts)
    return result, into


class Marks:
    def __init__(self) -> None:
        self.table = NONE

    @property
    def confirmed(self) -> np.ndarray:
        return self.table[self.table[:, SCORE] >= CONFIRMED]

    def update(self, hits: np.ndarray, missed: np.ndarray, now: float) -> None:
        """`missed` says which of the marks so far rays have passed through."""
        table, into = merged(np.concatenate([self.table, hits]))
        passed = np.zeros(len(table), bool)
        passed[into[: len(missed)][missed]], passed[into[len(missed) :]] = True, False
        table[passed, SCORE] -= 1
        young = now < table[:, BORN] + UNCONFIRMED_FOR
        self.table = table[table[:, SCORE] >= np.where(young, 1, CONFIRMED)]

    def forget(self, which: np.ndarray) -> None:
        self.table = self.table[~which]
