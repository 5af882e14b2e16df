"""Things that move, which show by returns from where rays passed freely a moment before."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ppd_ros.obstacles.marks import BORN, NONE, XY, Marks
from ppd_ros.scene.kd_tree import KDTree

REACH = 0.5  # m from a mover's middle within which returns are its own
FEWEST = 2  # cells that must have been free
APART = 0.1  # m from a thing that stands, within which a return is that thing's
SEEN_FOR = 0.11  # s of returns that give a mover's middle: a turn of every lidar
SETTLING = 0.6  # s; younger marks beside a mover are its own
LOST_AFTER = 0.5  # s
TRAVELLED = 0.6  # m; what has come so far is somebody, and not something that was put down
STANDS_AFTER = (0.5, 10.0)  # s without stirring: for what has not travelled, and for what has


@dataclass
class Mover:
    middle: np.ndarray
    origin: np.ndarray
    stirred: float  # s
    marks: np.ndarray  # its newest returns
    travelled: bool = False

    def take(self, marks: np.ndarray, now: float) -> None:
        self.marks = np.concatenate([self.marks[self.marks[:, BORN] > now - SEEN_FOR], marks])
        self.middle = (self.marks[:, XY].min(axis=0) + self.marks[:, XY].max(axis=0)) / 2
        self.travelled |= math.dist(self.middle, self.origin) > TRAVELLED


class Movers:
    def __init__(self, most: int) -> None:
        self._most = most  # any more are left to the marks, as things that stand
        self.each: list[Mover] = []

    def claim(self, hits: np.ndarray, appeared: np.ndarray, marks: Marks, now: float) -> np.ndarray:
        """Takes the movers' share of `hits`, and returns the rest: those of things that stand."""
        if not (self.each or appeared.sum() >= FEWEST):
            return hits
        standing = marks.table[marks.table[:, BORN] < now - SETTLING, XY]
        open_ = KDTree(standing).query(hits[:, XY], distance_upper_bound=APART)[0] > APART
        left = np.ones(len(hits), bool)

        def near(middle: np.ndarray) -> np.ndarray:
            return open_ & left & (np.linalg.norm(hits[:, XY] - middle, axis=1) < REACH)

        def give(mover: Mover, own: np.ndarray) -> None:
            mover.take(hits[own], now)
            left[own] = False
            mover.stirred = now if appeared[own].sum() >= FEWEST else mover.stirred
            beside = np.linalg.norm(marks.table[:, XY] - mover.middle, axis=1) < REACH
            marks.forget(beside & (marks.table[:, BORN] > now - SETTLING))

        for mover in self.each:
            if (own := near(mover.middle)).any():
                give(mover, own)
        for seed in np.flatnonzero(appeared & open_):
            if left[seed] and len(self.each) < self._most:
                stirring = near(hits[seed, XY]) & appeared
                if stirring.sum() >= FEWEST:
                    middle = hits[stirring, XY].mean(axis=0)
                    self.each.append(Mover(middle, middle, now, NONE))
                    give(self.each[-1], near(middle))
        return np.concatenate([hits[left], *self._retire(now)])

    def _retire(self, now: float) -> list[np.ndarray]:
        """The marks of those that have come to stand, or may have: out of sight is not gone."""
        still, going = [], []
        for mover in self.each:
            lost = now > mover.marks[:, BORN].max() + LOST_AFTER
            if not lost and now < mover.stirred + STANDS_AFTER[mover.travelled]:
                going.append(mover)
            elif not (lost and mover.travelled):
                still.append(mover.marks)
        self.each = going
        return still
