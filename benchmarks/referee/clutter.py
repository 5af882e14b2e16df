"""Things left on the floor that the scene does not know, and the lidars that see them."""

from __future__ import annotations

import numpy as np
import shapely
from rooms import PLACING_ATTEMPTS, START_CLEARANCE, Room

SIDES = (0.2, 0.5)  # m
BESIDE_PLACES = 0.15  # m
RAYS, RANGE, RANGE_NOISE = 180, (0.12, 6.0), 0.01  # m


def boxes(room: Room, start: np.ndarray, count: int, rng: np.random.Generator) -> shapely.Geometry:
    """Each stands clear of `start` and of every layout, and every object can pass all round it."""
    lane = 2 * max(body.reach for body in room.bodies) + START_CLEARANCE
    taken = [room.floor.boundary.buffer(lane)]
    for i, body in enumerate(room.bodies):
        taken.append(shapely.Point(start[i, :2]).buffer(body.reach + START_CLEARANCE))
        for pattern in room.patterns:
            shifts = [[x, y, 0] for x in pattern.shift[0] for y in pattern.shift[1]]
            swept = shapely.union_all(body.placed(pattern.poses[i] + shifts)).convex_hull
            taken.append(swept.buffer(body.radius + BESIDE_PLACES))
    placed: list[shapely.Geometry] = []
    for _ in range(PLACING_ATTEMPTS):
        if len(placed) == count:
            break
        middle, half = (
            rng.uniform(*np.reshape(room.floor.bounds, (2, 2))),
            rng.uniform(*SIDES, 2) / 2,
        )
        box = shapely.affinity.rotate(
            shapely.box(*middle - half, *middle + half), rng.uniform(0, 90)
        )
        if room.floor.contains(box) and not shapely.intersects(taken, box).any():
            placed.append(box)
            taken.append(box.buffer(lane))
    if count and not placed:
        raise SystemExit("found no free place for a box")
    return shapely.union_all(placed)


def _edges(shape: shapely.Geometry) -> np.ndarray:
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(shape)))
    return np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])


class Lidar:
    """At an object's origin. It sees the walls, the boxes and the other objects."""

    def __init__(self, room: Room, rng: np.random.Generator) -> None:
        self._rng, self._walls = rng, _edges(room.floor.simplify(0.002))
        at_origin = [
            body.placed(np.zeros((1, 3)))[0].buffer(body.radius, 4) for body in room.bodies
        ]
        outlines = list(map(_edges, at_origin))
        self._outlines = np.concatenate(outlines) @ [1, 1j]
        self._owners = np.repeat(np.arange(len(outlines)), list(map(len, outlines)))

    def ranges(self, poses: np.ndarray, index: int) -> np.ndarray:
        origins, turns = poses[:, :2] @ [1, 1j], np.exp(1j * poses[:, 2])
        others = self._outlines * turns[self._owners, None] + origins[self._owners, None]
        edges = np.concatenate([self._walls @ [1, 1j], others[self._owners != index]])
        rays = np.exp(1j * np.linspace(-np.pi, np.pi, RAYS, endpoint=False)) * turns[index]
        a, b = (edges - origins[index]).T[:, :, None] / rays  # each ray is now the real axis
        with np.errstate(all="ignore"):
            hits = a.real - a.imag * (b - a).real / (b - a).imag
        hits = np.where((a.imag * b.imag <= 0) & (hits > 0), hits, np.inf).min(axis=0)
        hits += self._rng.normal(0, RANGE_NOISE, RAYS)
        return np.where(hits > RANGE[1], np.inf, hits)
