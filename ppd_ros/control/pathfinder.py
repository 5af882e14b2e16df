"""Paths for one body at a time in one room: the Python side of the search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import warp as wp

from ppd_ros.control.hops import Query, measure_lane
from ppd_ros.control.search import HEADINGS, Scratch, search
from ppd_ros.navigation.heap import Heap
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import World
from ppd_ros.scene.poses import rotated
from ppd_ros.scene.scene import Scene

MOST_CELLS = 250_000  # of the lattice; a larger room gets larger cells
MOST_OPEN = 1_000_000  # nodes waiting to be looked at
MOST_NODES = 3000  # along one path
LANE_STEP = 0.04  # m between the poses that stand for a path


@dataclass(frozen=True)
class Path:
    body: int
    corners: np.ndarray  # (corners, 3); between two, the pose changes along a straight line
    lane: np.ndarray  # (samples, 3): poses close together along it
    legs: np.ndarray  # (samples,): the corner that each of those is heading for

    def up_to(self, sample: int, reach: float) -> Path:
        corners = self.corners[: max(1, self.legs[sample])]
        return path_through(self.body, np.vstack([corners, self.lane[sample]]), reach)


class Pathfinder:
    """Poses here are the kernels': measured from the middle of the room."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.world = scene, World([scene])
        self._roadmap = Roadmap(self.world)
        self._corners = self.world.walls[0].reshape(-1, 2)

    def look(self, roles: np.ndarray, uncertainty: np.ndarray) -> None:
        """For searches: what each body is doing, and how far [m] off its pose may be."""
        self.world.roles[:] = torch.from_numpy(roles)
        self._uncertainty = self.world.tensor(uncertainty)

    def warm_up(self) -> None:
        for kernel in (search, measure_lane):
            wp.load_module(kernel.module, device="cpu")

    def to_place(
        self, body: int, poses: np.ndarray, place: np.ndarray, tolls: np.ndarray, margin: float
    ) -> Path | None:
        """Searches backward from the place, since a room is easier to untidy than to tidy."""
        return self._search(body, poses, place, poses[body], (), tolls, margin)

    def aside(
        self, body: int, poses: np.ndarray, ways: Sequence[Path], tolls: np.ndarray, margin: float
    ) -> Path | None:
        """To the nearest pose that is off all of `ways`; with none, that leaves room to turn."""
        return self._search(body, poses, poses[body], None, ways, tolls, margin)

    def gaps(
        self, path: Path, poses: np.ndarray, roles: np.ndarray, uncertainty: np.ndarray
    ) -> np.ndarray:
        """The gap [m] from each pose of `path` to each body at `poses`: (samples, bodies).

        It does not depend on `look`, so it may be asked while another thread searches.
        """
        world = self.world
        result, lane = torch.empty(len(path.lane), world.size), world.tensor(path.lane)
        others = world.tensor(poses), world.tensor(roles, torch.int32), world.tensor(uncertainty)
        launch(measure_lane, result.shape, world.geometry, path.body, lane, *others, result)
        return result.numpy()

    def _search(
        self,
        body: int,
        poses: np.ndarray,
        root: np.ndarray,
        target: np.ndarray | None,
        ways: Sequence[Path],
        tolls: np.ndarray,
        margin: float,
    ) -> Path | None:
        world, reach = self.world, self.scene.types[body].footprint.reach
        extent = rotated(np.vstack([self._corners - root[:2], [0, 0]]), -root[2])
        cell = max(np.clip(1.6 * margin, 0.04, 0.1), np.sqrt(np.ptp(extent, 0).prod() / MOST_CELLS))
        low = np.floor(extent.min(axis=0) / cell).astype(int)
        size = np.ceil(extent.max(axis=0) / cell).astype(int) - low + 1
        lanes = [np.column_stack([w.lane[::2], np.full(len(w.lane[::2]), w.body)]) for w in ways]
        query: Any = Query()
        query.body, query.margin, query.cell = body, margin, cell
        query.has_target = query.backward = int(target is not None)
        end = root if target is None else target
        query.root, query.target = wp.vec3(*root), wp.vec3(*end)
        query.low, query.size = wp.vec2i(*low.tolist()), wp.vec2i(*size.tolist())
        query.poses = wp.from_torch(world.tensor(poses), wp.vec3)
        query.uncertainty = wp.from_torch(self._uncertainty)
        query.tolls = wp.from_torch(world.tensor(tolls))
        query.lanes = wp.array(np.vstack([np.empty((0, 4)), *lanes]), dtype=wp.vec4, device="cpu")
        if target is not None:
            (to_go,) = self._roadmap.to_go(world.tensor([target[:2]]), first=body)
            query.to_go = wp.from_torch(to_go, wp.vec2)
        nodes, corners = torch.empty(2, MOST_NODES, 3)
        count, scratch = torch.zeros(1, dtype=torch.int32), _scratch(int(size.prod()))
        launch(
            search, 1, world.geometry, self._roadmap.graph, query, scratch, nodes, corners, count
        )
        if not count:
            return None
        return path_through(body, corners[: int(count)].numpy().astype(float), reach)


def path_through(body: int, corners: np.ndarray, reach: float) -> Path:
    """Drops corners that go nowhere, and joins turns that follow each other."""
    drives = np.linalg.norm(np.diff(corners[:, :2], axis=0), axis=1) > 1e-3
    corners = corners[np.r_[True, drives[1:] | drives[:-1], True][: len(corners)]]
    steps = np.diff(corners, axis=0)
    spans = np.linalg.norm(steps[:, :2], axis=1) + reach * np.abs(steps[:, 2])
    along = np.r_[0, np.cumsum(spans)]
    samples = np.linspace(0, along[-1], 2 * int(along[-1] / LANE_STEP / 2) + 3)
    lane = np.column_stack([np.interp(samples, along, values) for values in corners.T])
    kept = np.r_[True, spans > 2e-3]
    return Path(body, corners[kept], lane, np.searchsorted(along[kept], samples - 1e-6))


def _scratch(cells: int) -> Any:
    scratch: Any = Scratch()
    heap: Any = Heap()
    heap.keys, heap.nodes = _zeros(MOST_OPEN, np.float32), _zeros(MOST_OPEN, np.int32)
    scratch.heap, scratch.estimates = heap, _zeros(cells, np.float32)
    scratch.marks, scratch.costs, scratch.parents = (
        _zeros(cells * HEADINGS, dtype) for dtype in (np.uint8, np.float32, np.int32)
    )
    return scratch


def _zeros(count: int, dtype: type) -> wp.array:
    """NumPy's, whose pages are mapped only when touched."""
    return wp.from_torch(torch.from_numpy(np.zeros(count, dtype)))
