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
from ppd_ros.physics.drives import planar, rotated
from ppd_ros.physics.gaps import cross
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import walls_of
from ppd_ros.scene.poses import wrap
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


@wp.func
def _on(poses: wp.array[wp.vec3], owner: float, x: float, y: float) -> wp.vec2:
    """A point of an object, or of the room if `owner` is negative."""
    pose = wp.where(owner < 0.0, wp.vec3(), poses[wp.max(int(owner), 0)])
    return planar(pose) + rotated(wp.vec2(x, y), pose[2])


@wp.kernel
def _cast(
    due: wp.array[int],
    poses: wp.array[wp.vec3],
    shapes: wp.array2d[float],
    ranges_out: wp.array2d[float],
) -> None:
    """A shape is an owner, two ends and a radius: either an edge, or a disc about the first."""
    scan = wp.tid()
    pose, rays = poses[due[scan]], ranges_out.shape[1]
    origin, step = wp.vec2(pose[0], pose[1]), wp.tau / float(rays)
    for k in range(shapes.shape[0]):
        shape = shapes[k]
        a = _on(poses, shape[0], shape[1], shape[2]) - origin
        b = _on(poses, shape[0], shape[3], shape[4]) - origin
        if int(shape[0]) == due[scan] or wp.isnan(a[0]):
            continue
        bearing, radius = wp.atan2(a[1], a[0]) - pose[2] + wp.pi, shape[5]
        span = wp.atan2(cross(a, b), wp.dot(a, b))
        half = wp.asin(radius / wp.length(a))
        first, last = bearing + wp.min(span, -half), bearing + wp.max(span, half)
        for index in range(int(wp.ceil(first / step)), int(wp.floor(last / step)) + 1):
            angle = pose[2] + float(index) * step - wp.pi
            ray = wp.vec2(wp.cos(angle), wp.sin(angle))
            reach = cross(a, b) / cross(ray, b - a)
            if radius > 0.0:
                depth = radius * radius - cross(ray, a) * cross(ray, a)
                reach = wp.dot(ray, a) - wp.sqrt(wp.max(depth, 0.0))
            if reach > 0.0:
                wp.atomic_min(ranges_out, scan, (index % rays + rays) % rays, reach)


class Lidars:
    """They see the whole outline of every other object, and take turns."""

    def __init__(self, scene: Scene, settings: RoomSettings, rng: np.random.Generator) -> None:
        self._names, self._settings, self._rng = scene.names, settings, rng
        self._due = np.arange(len(scene.names)) / len(scene.names) / settings.scan_rate
        self._middle = np.append(scene.bounds.mean(axis=0), 0.0)  # for single precision
        shapes: list = [self._lying(walls_of(scene.floor))]
        for index, kind in enumerate(scene.types):
            for part in kind.footprint.parts:
                if len(part.vertices) == 1:
                    shapes.append([[index, *part.vertices[0], *part.vertices[0], part.radius]])
                else:
                    rim = walls_of(shapely.Polygon(part.vertices).buffer(part.radius, 2))
                    shapes.append([[index, *edge.ravel(), 0.0] for edge in rim])
        self._shapes = np.concatenate(shapes)

    def scan(
        self, time: float, poses: np.ndarray, boxes: Sequence[Box], people: np.ndarray
    ) -> dict[int, Scan]:
        """The scans that are due, by object."""
        due, settings = np.flatnonzero(self._due <= time), self._settings
        self._due[due] += 1 / settings.scan_rate
        due, rays = due[np.isfinite(poses[due, 0])], settings.scan_rays
        lying = [self._lying(box.edges) for box in boxes if box.start <= time < box.end]
        shapes = np.concatenate([self._shapes, self._lying(np.tile(people, 2), RADIUS), *lying])
        ranges = torch.full((len(due), rays), math.inf)
        local = np.column_stack([(poses - self._middle)[:, :2], wrap(poses[:, 2])])
        launch(_cast, len(due), np.int32(due), np.float32(local), np.float32(shapes), ranges)
        noisy = ranges.numpy() + np.float32(self._rng.normal(0, settings.range_noise, ranges.shape))
        noisy = np.where(noisy < FARTHEST, np.maximum(noisy, NEAREST), np.inf)
        return {
            index: Scan(time, self._names[index], -math.pi, math.tau / rays, own, FARTHEST)
            for index, own in zip(due.tolist(), noisy, strict=True)
        }

    def _lying(self, ends: np.ndarray, radius: float = 0.0) -> np.ndarray:
        """Shapes that no object carries."""
        shapes = np.full((len(ends), 6), [-1, 0, 0, 0, 0, radius], float)
        shapes[:, 1:5] = (ends.reshape(-1, 2, 2) - self._middle[:2]).reshape(-1, 4)
        return shapes
