"""Generated rooms for pretraining: a floor, and two tidy layouts of the same objects."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ppd_ros.physics.world import narrowest_lane
from ppd_ros.scene.poses import transform
from ppd_ros.scene.scene import Response, Scene
from ppd_ros.training.furniture import Furnisher, Group, extent

PLACING_ATTEMPTS = 60
GAIN_ERROR = 0.1  # bases in training are off by up to this share
MOST_LAG = 0.12  # s


Q = Callable[[Scene, np.ndarray, int], np.ndarray]  # a mess for each of some layouts, from a seed


@dataclass(frozen=True)
class Room:
    scene: Scene
    layouts: np.ndarray  # (layouts, objects, 3)
    q: Q | None = None  # in place of the course's own, in a batch of rooms that are all alike


def generate(rng: np.random.Generator, *, divided: bool) -> Room:
    """A room of 1 to 200 objects. A `divided` one has doors or aisles."""
    while (room := _attempt(rng, divided)) is None:
        pass
    return room


def storeroom(rng: np.random.Generator) -> Room:
    """A block against three walls. If it has several types, its second layout mixes them anew."""
    block = Furnisher(rng, 0.4).block()
    left, low, right, high = np.add(block.hull().bounds, np.array([-1, -1, 1, 1]) * 0.08)
    floor = shapely.box(left - rng.uniform(1.5, 2.5) * (right - left + 0.6), low, right, high)
    floor |= shapely.box(floor.bounds[0], low, left, high + rng.uniform(0.0, 2.0))
    count = len(block.types)
    scene = Scene(
        "map", floor, tuple(map(str, range(count))), tuple(block.types), (Response(),) * count
    )
    second = rng.permutation(block.poses) if len(scene.groups) > 1 else block.poses
    return Room(scene, np.array([block.poses, second]))


def car_park(rng: np.random.Generator) -> Room:
    """Cars in bays along one wall, and in a line across the open floor."""
    car, count = Furnisher(rng, 0).car(), int(rng.integers(2, 7))
    (length, width), radius, steps = extent(car), car.min_turning_radius, np.arange(count)
    size = np.array([count * 1.4 * length + 4 * radius, rng.uniform(5, 7) * radius + length])
    bays = [[2 * radius + k * width * 1.8, 0.7 * length, np.pi / 2] for k in steps]
    line = [[2 * radius + k * length * 1.4, size[1] - 2 * radius, 0] for k in steps]
    names, floor = tuple(map(str, steps)), shapely.box(0, 0, *size)
    scene = Scene("map", floor, names, (car,) * count, (Response(),) * count)
    return Room(scene, np.array([bays, line]))


def _attempt(rng: np.random.Generator, divided: bool) -> Room | None:
    sizes = [(1, 4), (4, 12), (12, 32), (32, 100), (100, 201)]
    odds = [0.08, 0.77, 0.15, 0, 0] if divided else [0.04, 0.44, 0.44, 0.07, 0.01]
    wanted = int(rng.integers(*sizes[rng.choice(len(sizes), p=odds)]))
    furnisher = Furnisher(
        rng, rng.choice([0, 0.5, 1], p=[0.3, 0.1, 0.6] if divided else [0.65, 0.1, 0.25])
    )
    groups: list[Group] = []
    while (count := sum(len(group.types) for group in groups)) < wanted:
        groups.append(furnisher.group(wanted - count))
    types = tuple(kind for group in groups for kind in group.types)
    hulls = [group.hull() for group in groups]
    lane = 2 * max(narrowest_lane(kind)[0] for kind in set(types))
    turning = 2 * max([0.0] + [kind.footprint.reach for kind in types if kind.drive == "diff"])
    aisle = rng.uniform(0.3, 0.9) + turning
    area = sum(hull.buffer(aisle / 2 + 0.1).area for hull in hulls) * rng.uniform(1.3, 2.6) + 5
    floor, passages = _floor(rng, area * (2 if divided else 1), lane, divided)
    first = _arrange(rng, groups, hulls, floor.difference(passages), aisle)
    if first is None:
        return None
    tables = [
        shapely.Polygon(transform(at, polygon))
        for group, at in zip(groups, first, strict=True)
        for polygon in group.fixed
    ]
    second = None if tables else _arrange(rng, groups, hulls, floor.difference(passages), aisle)
    layouts = [_poses(groups, frames) for frames in (first, first if second is None else second)]
    floor = floor.difference(shapely.union_all(tables))
    scene = Scene(
        "map", floor, tuple(map(str, range(len(types)))), types, (Response(),) * len(types)
    )
    return Room(realistic_bases(scene, rng), np.array(layouts))


def realistic_bases(scene: Scene, rng: np.random.Generator) -> Scene:
    """`scene` with bases that are a little off from what it says of them.

    D has no delay, and tracking predicts over it; what is left of it counts as lag.
    """
    responses = tuple(
        Response(
            gain=tuple(known.gain * (1 + GAIN_ERROR * rng.uniform(-1, 1, 3))),
            lag=known.lag + rng.uniform(0, MOST_LAG + 0.5 * known.delay),
        )
        for known in scene.responses
    )
    return replace(scene, responses=responses)


def _floor(
    rng: np.random.Generator, area: float, lane: float, divided: bool
) -> tuple[shapely.Geometry, shapely.Geometry]:
    """A floor that objects `lane` [m] wide can cross, and the passages to be kept free on it."""
    width = np.sqrt(area / rng.uniform(1.0, 1.9))
    size = np.array([area / width, width])
    floor, passages = shapely.box(0, 0, *size), []
    if rng.random() < 0.3:
        floor -= shapely.box(*size * rng.uniform(0.5, 0.8, 2), *size)
    if divided:
        x, opening = size[0] * rng.uniform(0.35, 0.6), lane + rng.uniform(0.3, 1.0)
        if rng.random() < 0.75:
            thickness = rng.uniform(0.1, 0.3) if rng.random() < 0.85 else rng.uniform(0.5, 1.5)
            doors = rng.uniform(0.2, 0.7, rng.choice([1, 1, 1, 2])) * width
            for y in doors:
                passages.append(
                    shapely.box(x - 0.9, y - opening / 2, x + thickness + 0.9, y + opening / 2)
                )
            floor -= shapely.box(x, 0, x + thickness, width) - shapely.union_all(passages)
        else:
            for left in np.arange(opening + 0.3, x, opening + 0.8):
                floor -= shapely.box(
                    left, opening + 0.2, left + 0.5, max(width - opening - 0.2, opening + 0.7)
                )
    for _ in range(rng.integers(0, 4 + int(area / rng.choice([60, 60, 60, 5])))):
        center, radius = rng.uniform(0, size), rng.uniform(0.12, 0.35)
        pillar = shapely.Point(center).buffer(radius, quad_segs=rng.choice([1, 3]))
        cupboard = shapely.box(0, center[1], 2 * radius, center[1] + rng.uniform(0.6, 2.0))
        obstacle = pillar if rng.random() < 0.7 else cupboard
        alone = obstacle is cupboard or floor.boundary.distance(pillar) > lane + 0.3
        if alone and not obstacle.intersects(shapely.union_all(passages)):
            floor -= obstacle
    return floor, shapely.union_all(passages)


def _arrange(
    rng: np.random.Generator,
    groups: list[Group],
    hulls: list[shapely.Polygon],
    floor: shapely.Geometry,
    aisle: float,
) -> np.ndarray | None:
    """A frame for each group, so that all stand on `floor` with `aisle` [m] between them."""
    needs_room = any(kind.drive == "diff" for group in groups for kind in group.types)
    free = floor.buffer(-rng.uniform(0.3 if needs_room else 0.08, 0.6), join_style="mitre")
    frames = np.zeros((len(groups), 3))
    for index in np.argsort([-hull.area for hull in hulls]):
        if free.is_empty:
            return None
        corners = shapely.get_coordinates(hulls[index])
        tries = np.column_stack(
            [
                rng.uniform(free.bounds[:2], free.bounds[2:], (PLACING_ATTEMPTS, 2)),
                rng.integers(4, size=PLACING_ATTEMPTS) * np.pi / 2,
            ]
        )
        tries[:, :2] -= transform(tries * [0, 0, 1], corners.mean(axis=0))
        shapes = shapely.polygons(transform(tries[:, None], corners))
        fits = np.flatnonzero(shapely.contains(free, shapes))
        if not len(fits):
            return None
        frames[index] = tries[fits[0]]
        free -= shapes[fits[0]].buffer(aisle, quad_segs=2)
    return frames


def _poses(groups: list[Group], frames: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [
            np.column_stack([transform(at, group.poses[:, :2]), group.poses[:, 2] + at[2]])
            for group, at in zip(groups, frames, strict=True)
        ]
    )
