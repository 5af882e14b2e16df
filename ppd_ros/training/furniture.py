"""Random types of object, and the groups in which they stand when tidy."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import shapely

from ppd_ros.scene.footprint import Footprint, Part, box, convex_pieces
from ppd_ros.scene.scene import ObjectType


@dataclass(frozen=True)
class Group:
    """Objects, and fixed things among them, in a frame of their own."""

    types: list[ObjectType]
    poses: np.ndarray  # (objects, 3)
    fixed: list[np.ndarray] = field(default_factory=list)  # polygons

    def hull(self) -> shapely.Polygon:
        shapes = [t.footprint.outline(pose) for t, pose in zip(self.types, self.poses, strict=True)]
        everything = [*shapes, *map(shapely.Polygon, self.fixed)]
        return shapely.GeometryCollection(everything).convex_hull.simplify(0.01)


def extent(kind: ObjectType) -> np.ndarray:
    """The length and width [m] of a box about the origin that holds `kind`."""
    return 2 * np.max([np.abs(p.vertices).max(axis=0) + p.radius for p in kind.footprint.parts], 0)


class Furnisher:
    """Draws groups. A share `diff_share` of the small types have differential drives."""

    def __init__(self, rng: np.random.Generator, diff_share: float) -> None:
        self._rng, self._diff_share = rng, diff_share
        self._small = [self._small_type() for _ in range(rng.choice([1, 1, 1, 2, 3]))]
        self._table = self._type((Part(box(rng.uniform(0.9, 2.0), rng.uniform(0.5, 1.0))),), 2)

    def group(self, most: int) -> Group:
        """A group of about `most` objects or fewer."""
        makers = [self._rows, self._ring, self._seated, self._desks, self._tucked, self._lone]
        weights = np.array([2, 0.6, 4 * (most > 2), 4 * (most > 1), 0.6 * (most > 2), 1.0])
        weights[2:5] *= 1 - 0.85 * self._diff_share
        return makers[self._rng.choice(len(makers), p=weights / weights.sum())](most)

    def block(self) -> Group:
        """A store's rows, side by side and nose to tail. Those that slide may be of a few types."""
        rng, kind = self._rng, self._any_small()
        types = [replace(kind) for _ in range(rng.integers(1, 4) if kind.drive == "omni" else 1)]
        cells = np.argwhere(np.ones(rng.integers(2, 6, 2)))
        poses = np.pad(cells * (extent(kind) + rng.uniform(0.08, 0.2)), [(0, 0), (0, 1)])
        return Group([types[k % len(types)] for k in range(len(cells))], poses)

    def car(self) -> ObjectType:
        """Its origin is the middle of its rear axle."""
        rng = self._rng
        length, speed = rng.uniform(0.4, 0.9), rng.uniform(0.4, 1.0)
        corners = box(length, length * rng.uniform(0.5, 0.65)) + [0.28 * length, 0]
        radius = length * rng.uniform(1.0, 1.6)
        limits = speed, speed / radius, rng.uniform(0.7, 1.5), rng.uniform(2.0, 4.5), speed
        return ObjectType(
            "", Footprint((Part(corners),)), "car", *limits, min_turning_radius=radius
        )

    def _type(self, parts: tuple[Part, ...], symmetry: int, diff: bool = False) -> ObjectType:
        rng, footprint = self._rng, Footprint(parts)
        speed = rng.uniform(0.25, 0.6) * (0.8 if footprint.reach > 0.6 else 1.0)
        rate = float(np.clip(rng.uniform(0.25, 0.55) / footprint.reach, 0.4, 2.2))
        reverse = 0.0 if diff and rng.random() < 0.15 else speed
        accels = rng.uniform(0.7, 1.5), rng.uniform(2.0, 4.5)
        drive: Literal["omni", "diff"] = "diff" if diff else "omni"
        return ObjectType("", footprint, drive, speed, rate, *accels, reverse, symmetry)

    def _small_type(self) -> ObjectType:
        rng = self._rng
        diff, size, shape = rng.random() < self._diff_share, rng.uniform(0.3, 0.6), rng.random()
        if shape < (0.4 if diff else 0.15):
            disc = Part(np.zeros((1, 2)), size * rng.uniform(0.45, 0.65))
            return self._type((disc,), int(rng.random() < 0.8), diff)
        corners = box(size * rng.uniform(1.0, 1.6 if diff or shape > 0.7 else 1.1), size)
        if rng.random() < 0.2:  # tapered, with the axle off the middle
            corners = corners * [[1, 0.7], [1, 1], [1, 1], [1, 0.7]] + [rng.uniform(0, 0.1), 0]
        return self._type((Part(corners),), 1, diff)

    def _any_small(self) -> ObjectType:
        return self._small[self._rng.integers(len(self._small))]

    def _gap(self) -> float:
        return (
            self._rng.uniform(0.06, 0.22)
            if self._rng.random() < 0.75
            else self._rng.uniform(0.2, 0.5)
        )

    def _rows(self, most: int) -> Group:
        rng, kind = self._rng, self._any_small()
        across = int(rng.integers(min(3, most), min(10, most) + 1))
        deep = max(1, most // across) if rng.random() < 0.6 else 1
        pitch = extent(kind) + [rng.uniform(0.3, 1.0), self._gap()]
        if kind.drive == "diff":  # it needs room to turn between rows, or where it stands
            pitch[0] = max(pitch[0], 2 * kind.footprint.reach + 0.15)
            if pitch[1] < kind.footprint.reach + extent(kind)[1] / 2 + 0.05:
                pitch[0] += extent(kind)[0] + 0.4
        poses = [[row * pitch[0], k * pitch[1], 0] for row in range(deep) for k in range(across)]
        return Group([kind] * len(poses), np.array(poses, float))

    def _ring(self, most: int) -> Group:
        kind, count = self._any_small(), min(most, int(self._rng.integers(5, 19)))
        radius = (2 * kind.footprint.reach + self._gap()) / (2 * np.sin(np.pi / max(count, 2)))
        angles = np.arange(count) * 2 * np.pi / count
        yaws = angles + self._rng.choice([0, np.pi])
        return Group([kind] * count, np.c_[radius * np.cos(angles), radius * np.sin(angles), yaws])

    def _seated(self, most: int) -> Group:
        rng, seat = self._rng, self._any_small()
        (length, width), (depth, breadth) = extent(self._table), extent(seat)
        gap, pitch = self._gap(), breadth + self._gap()
        count = max(1, int((length + 0.3) // pitch))
        x, y = (length + depth) / 2 + gap, (width + depth) / 2 + gap
        along = (np.arange(count) - (count - 1) / 2) * pitch
        seats = [[at, side * y, -side * np.pi / 2] for at in along for side in (1, -1)]
        seats = (seats + [[x, 0, np.pi], [-x, 0, 0]] * int(rng.random() < 0.5))[: most - 1]
        if rng.random() < 0.25:
            return Group([seat] * len(seats), np.array(seats), [box(length, width)])
        return Group([self._table] + [seat] * len(seats), np.array([[0, 0, 0], *seats]))

    def _desks(self, most: int) -> Group:
        """Desks with a seat each: in rows, or in a block with the seats outside."""
        rng, seat = self._rng, self._any_small()
        (length, width), gap = extent(self._table), self._gap()
        setback = (width + extent(seat)[0]) / 2 + self._gap()
        pitch = length + (gap if rng.random() < 0.5 else rng.uniform(0.5, 1.0))
        across, rows = min(most // 2, int(rng.integers(1, 5))), [(0.0, 1)]
        if most >= 4 * across:
            spacing = setback + width + rng.uniform(0.7, 1.4)
            in_rows = [(k * spacing, 1) for k in range(min(4, most // (2 * across)))]
            rows = in_rows if rng.random() < 0.4 else [(0.0, 1), (-width - gap, -1)]
        poses = [
            pose
            for k in range(across)
            for y, side in rows
            for pose in ([k * pitch, y, 0], [k * pitch, y + side * setback, -side * np.pi / 2])
        ]
        return Group([self._table, seat] * (len(poses) // 2), np.array(poses, float))

    def _tucked(self, most: int) -> Group:
        """Seats under a table top, between its legs."""
        rng = self._rng
        size, count = rng.uniform(0.36, 0.46), int(rng.integers(1, 3))
        pitch, width = size + rng.uniform(0.08, 0.2), rng.uniform(0.8, 1.0)
        length = count * pitch + 0.26
        legs = [Part(box(0.06, 0.06) + corner) for corner in box(length - 0.08, width - 0.08)]
        table = self._type((Part(box(length, width), heights=(0.7, 0.75)), *legs), 2)
        back = Part(box(0.05, size) - [size / 2 - 0.025, 0])
        seat = self._type((Part(box(size, size), heights=(0.0, 0.5)), back), 1)
        y = width / 2 + rng.uniform(-0.05, 0.1)
        along = (np.arange(count) - (count - 1) / 2) * pitch
        seats = [[at, side * y, -side * np.pi / 2] for at in along for side in (1, -1)][: most - 1]
        return Group([table] + [seat] * len(seats), np.array([[0, 0, 0], *seats]))

    def _lone(self, most: int) -> Group:
        rng = self._rng
        if rng.random() < 0.5:
            return Group([self._any_small()], np.zeros((1, 3)))
        (x, y), arm = rng.uniform([0.6, 0.5], [1.1, 0.8]), rng.uniform(0.45, 0.7)
        ell = [[-x, -y], [x, -y], [x, arm - y], [arm - x, arm - y], [arm - x, y], [-x, y]]
        outline = np.array(ell) if rng.random() < 0.6 else box(2 * x, arm)
        sofa = self._type(tuple(map(Part, convex_pieces(outline))), 1)
        return Group([sofa], np.zeros((1, 3)))
