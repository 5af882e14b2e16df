"""What plainly keeps objects from places: something covers the place, or cuts the way to it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely

from ppd_ros.scene.footprint import Part
from ppd_ros.scene.poses import transform
from ppd_ros.scene.scene import ObjectType, Scene

FIXED = "a wall or an obstacle of the scene"


class Obstacle(NamedTuple):
    """Something on the floor that the scene does not have."""

    shape: shapely.Geometry
    solid: bool = True  # if not, it is a keep-out zone, in which an object may be standing
    name: str = ""

    def __str__(self) -> str:
        what = self.name or ("an obstacle" if self.solid else "a keep-out zone")
        return "{} at ({:.1f}, {:.1f})".format(what, *self.shape.centroid.coords[0])


class Access:
    """The room's walls, with its pinned objects at `poses`, and `obstacles`."""

    def __init__(
        self, scene: Scene, poses: np.ndarray, pinned: np.ndarray, obstacles: Sequence[Obstacle]
    ) -> None:
        self._scene, self._poses, self._obstacles = scene, poses, obstacles
        self._pinned = np.flatnonzero(pinned)
        self._floors: dict[ObjectType, shapely.Geometry] = {}

    def covers(self, places: np.ndarray, had: np.ndarray) -> list[str]:
        """What covers each of `places`, or "". Being `had` shows that nothing solid does."""
        scene, causes = self._scene, np.full(len(places), "", object)
        shapely.prepare(scene.floor)
        for kind, members in scene.groups.items():
            members = members[np.isfinite(places[members, 0])]
            wanted = ~had[members]
            for part in kind.footprint.parts:
                cores = part.core(places[members])
                off = ~shapely.contains(scene.floor, cores)
                off |= shapely.dwithin(scene.floor.boundary, cores, part.radius)
                causes[members[off & wanted]] = FIXED
                for each in self._obstacles:
                    near = shapely.dwithin(each.shape, cores, part.radius + scene.clearance)
                    causes[members[near & (wanted | (not each.solid))]] = str(each)
                for name, shape in self._posts(part):
                    causes[members[shapely.dwithin(shape, cores, part.radius) & wanted]] = name
        return causes.tolist()

    def floor(self, kind: ObjectType) -> shapely.Geometry:
        """What is left of it for `kind`."""
        if kind not in self._floors:
            shapes, floor = [shape for _, shape in self._in_the_way(kind)], self._scene.floor
            self._floors[kind] = floor.difference(shapely.union_all(shapes)) if shapes else floor
        return self._floors[kind]

    def connects(self, kind: ObjectType, starts: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(starts, places): False where there is no way, even for a disc inside the footprint."""
        regions = _regions(self.floor(kind), self._radius(kind))
        if len(regions) < 2:
            return np.ones((len(starts), len(places)), bool)
        center = _inner_disc(kind)[1]
        here, there = (
            shapely.distance(shapely.points(transform(at, center))[:, None], regions)
            for at in (starts, places)
        )
        # What stands tighter than the clearance is in no region, and may lead to any nearby.
        leaves, enters = (each <= 4 * each.min(axis=1, keepdims=True) for each in (here, there))
        return leaves @ enters.T

    def cutters(self, kind: ObjectType) -> str:
        """What parts the floor for `kind`."""
        radius = self._radius(kind)
        regions = _regions(self.floor(kind), radius)
        names = [
            name
            for name, shape in self._in_the_way(kind)
            if (shapely.distance(shape, regions) < 1.5 * radius + 0.05).sum() > 1
        ]
        return " or ".join(dict.fromkeys(names)) or FIXED

    def _radius(self, kind: ObjectType) -> float:
        return _inner_disc(kind)[2] + 0.95 * self._scene.clearance

    def _in_the_way(self, kind: ObjectType) -> list[tuple[str, shapely.Geometry]]:
        obstacles = [(str(each), each.shape) for each in self._obstacles]
        return obstacles + self._posts(_inner_disc(kind)[0])

    def _posts(self, part: Part) -> list[tuple[str, shapely.Geometry]]:
        """The parts of pinned objects that share a height with `part`."""
        scene, poses = self._scene, self._poses
        return [
            (f"{scene.names[k]} (pinned)", shapely.buffer(other.core(poses[k]), other.radius))
            for k in self._pinned
            for other in scene.types[k].footprint.parts
            if part.meets(other)
        ]


@lru_cache(maxsize=64)
def _inner_disc(kind: ObjectType) -> tuple[Part, np.ndarray, float]:
    """The widest disc inside one part of a footprint: that part, its centre and its radius [m]."""

    def disc(part: Part) -> tuple[Part, np.ndarray, float]:
        center = part.vertices.mean(axis=0)
        rim = shapely.boundary(part.core(np.zeros(3)))
        return (
            part,
            center,
            part.radius + (0 if rim.is_empty else rim.distance(shapely.Point(center))),
        )

    return max(map(disc, kind.footprint.parts), key=lambda found: found[2])


@lru_cache(maxsize=16)
def _regions(floor: shapely.Geometry, radius: float) -> np.ndarray:
    return shapely.get_parts(floor.buffer(-radius, quad_segs=4))
