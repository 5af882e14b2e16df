"""The simulated room's lidars, one at each object's origin, and the clutter that they see."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
import torch
import warp as wp

from ppd_ros.obstacles.scans import Scan
from ppd_ros.physics.gaps import cross
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import walls_of
from ppd_ros.scene.poses import transform
from ppd_ros.scene.scene import Scene
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.walkers import RADIUS

wp.set_module_options({"enable_backward": False})

SCAN_RATE = 10.0  # Hz, as most lidars have
NEAREST, FARTHEST = 0.02, 6.0  # m
SIDES = (0.2, 0.5)  # m, of a box
ELBOW_ROOM = 0.15  # m between a box and the objects, where it is put down
TRIES = 200


@dataclass(frozen=True)
class Box:
    """Something on the floor that the scene does not have."""

    shape: shapely.Polygon
    start: float = 0.0  # s on the room's clock, when it is put down
    end: float = math.inf  # s, when it is taken away

    @cached_property
    def edges(self) -> np.ndarray:
        return walls_of(self.shape)


def draw_box(
    scene: Scene, taken: shapely.Geometry, rng: np.random.Generator
) -> shapely.Polygon | None:
    """Anywhere on the floor that is clear of `taken`, if there is room."""
    for _ in range(TRIES):
        middle, half = rng.uniform(*scene.bounds), rng.uniform(*SIDES, 2) / 2
        box = shapely.affinity.rotate(
            shapely.box(*middle - half, *middle + half), rng.uniform(0, 90)
        )
        if scene.floor.contains(box) and not taken.dwithin(box, ELBOW_ROOM):
            return box
    return None


def swept(scene: Scene, poses: np.ndarray) -> shapely.Geometry:
    """What objects at `poses` need to turn on the spot."""
    there = np.isfinite(poses[:, 0])
    return shapely.union_all(shapely.buffer(shapely.points(poses[there, :2]), scene.reach[there]))


def scatter(scene: Scene, poses: np.ndarray, count: int, rng: np.random.Generator) -> list[Box]:
    """Up to `count` boxes that are clear of objects at `poses`."""
    taken, boxes = swept(scene, poses), list[Box]()
    while len(boxes) < count and (box := draw_box(scene, taken, rng)):
        boxes.append(Box(box))
        taken = taken.union(box)
    return boxes


@wp.kernel
def _cast(
    pose: wp.vec3, edges: wp.array[wp.vec4], discs: wp.array[wp.vec3], ranges_out: wp.array[float]
) -> None:
    """Everything is measured from the lidar."""
    angle = pose[2] + wp.tau * float(wp.tid()) / float(ranges_out.shape[0]) - wp.pi
    ray, least = wp.vec2(wp.cos(angle), wp.sin(angle)), float(wp.inf)
    for k in range(edges.shape[0]):
        a, b = wp.vec2(edges[k][0], edges[k][1]), wp.vec2(edges[k][2], edges[k][3])
        if cross(ray, a) * cross(ray, b) <= 0.0:
            reach = cross(a, b) / cross(ray, b - a)
            least = wp.where(reach > 0.0 and reach < least, reach, least)
    for k in range(discs.shape[0]):
        center = wp.vec2(discs[k][0], discs[k][1])
        depth = discs[k][2] * discs[k][2] - cross(ray, center) * cross(ray, center)
        if depth > 0.0 and wp.dot(ray, center) > 0.0:
            least = wp.min(least, wp.dot(ray, center) - wp.sqrt(depth))
    ranges_out[wp.tid()] = least


class Lidars:
    """They see the whole outline of every other object, and take turns."""

    def __init__(self, scene: Scene, settings: RoomSettings, rng: np.random.Generator) -> None:
        self._names, self._settings, self._rng = scene.names, settings, rng
        self._walls = walls_of(scene.floor)
        self._due = np.arange(len(scene.names)) / len(scene.names) / settings.scan_rate
        edges, discs = [np.empty((0, 5))], [np.empty((0, 4))]
        for index, kind in enumerate(scene.types):
            for part in kind.footprint.parts:
                if len(part.vertices) == 1:
                    discs.append(np.array([[index, *part.vertices[0], part.radius]]))
                else:
                    rim = walls_of(shapely.Polygon(part.vertices).buffer(part.radius, 2)).reshape(
                        -1, 4
                    )
                    edges.append(np.insert(rim, 0, index, axis=1))
        self._edges, self._discs = np.concatenate(edges), np.concatenate(discs)

    def scan(
        self, time: float, poses: np.ndarray, boxes: Sequence[Box], people: np.ndarray
    ) -> dict[int, Scan]:
        """The scans that are due, by object."""
        due = np.flatnonzero(self._due <= time)
        self._due[due] += 1 / self._settings.scan_rate
        owners, centred = self._edges[:, 0].astype(int), self._discs[:, 0].astype(int)
        moving = transform(poses[owners, None], self._edges[:, 1:].reshape(-1, 2, 2))
        lying = [box.edges for box in boxes if box.start <= time < box.end]
        edges = np.concatenate([moving, self._walls, *lying]).reshape(-1, 4)
        discs = np.column_stack([transform(poses[centred], self._discs[:, 1:3]), self._discs[:, 3]])
        discs = np.vstack([discs, np.insert(people, 2, RADIUS, axis=1)])
        scans, rays = {}, self._settings.scan_rays
        for index in due[np.isfinite(poses[due, 0])].tolist():
            x, y, _ = pose = poses[index]
            seen = (
                np.delete(edges, np.flatnonzero(owners == index), axis=0) - [x, y, x, y],
                np.delete(discs, np.flatnonzero(centred == index), axis=0) - [x, y, 0],
            )
            ranges = np.empty(rays, np.float32)
            launch(_cast, rays, wp.vec3(*pose), *map(np.float32, seen), torch.from_numpy(ranges))
            ranges += self._rng.normal(0.0, self._settings.range_noise, rays)
            ranges = np.where(ranges < FARTHEST, np.maximum(ranges, NEAREST), np.inf)
            scans[index] = Scan(
                time, self._names[index], -math.pi, math.tau / rays, ranges, FARTHEST
            )
        return scans
