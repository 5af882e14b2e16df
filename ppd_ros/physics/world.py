"""What stays fixed in a batch of runs, laid out for Warp kernels.

A *body* is one object in one run. The bodies of all runs form one flat list, so runs may differ
in room and size. Coordinates are single precision, measured from the middle of each room.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
import torch
import warp as wp

from ppd_ros.physics.drives import Base, base_records
from ppd_ros.physics.launch import records
from ppd_ros.scene import footprint
from ppd_ros.scene.scene import ObjectType, Scene

ABSENT, DRIVEN, STILL, PERSON = range(4)  # what a body is doing
LAYER = 1000.0  # m between rooms, or runs, along z in the search trees; keeps them apart


@wp.struct
class Convex:
    """A convex piece of a footprint, or one wall, which has two vertices."""

    first: int  # vertex
    count: int
    radius: float
    low: float
    high: float
    center: wp.vec2
    bound: float  # the radius of a circle about `center` that holds the part
    inner: float  # and of one that the part holds


@wp.struct
class Body:
    first_part: int
    end_part: int
    room: int
    run: int
    first: int  # the range of the bodies in its run
    end: int
    kind: int  # equal for like objects in one room
    size: int  # equal for objects in one room that the same routes suit
    reach: float
    half_width: float  # of the narrowest lane that it can drive along
    long_axis: float  # the direction of that lane, in the body frame
    period: float  # rad between headings that look the same; 0 for any
    tolerance: float


@wp.struct
class Geometry:
    bases: wp.array[Base]
    bodies: wp.array[Body]
    roles: wp.array[int]
    parts: wp.array[Convex]  # the walls come first
    vertices: wp.array[wp.vec2]
    normals: wp.array[wp.vec2]  # outward, of the edge that leaves each vertex
    walls: wp.uint64  # a search tree over the walls


def walls_of(floor: shapely.Geometry) -> np.ndarray:
    """The edges (walls, 2, 2) of `floor`, each with the floor on its left."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(floor)))
    corners = [shapely.get_coordinates(shapely.remove_repeated_points(r, 1e-4)) for r in rings]
    return np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in corners])


def narrowest_lane(kind: ObjectType) -> tuple[float, float]:
    """The half width [m] and body-frame direction [rad] in which `kind` needs least room."""
    angles = np.linspace(0, np.pi, 24 if kind.drive == "omni" else 1, endpoint=False)
    across = np.stack([-np.sin(angles), np.cos(angles)])
    widths = np.max(
        [np.abs(p.vertices @ across).max(axis=0) + p.radius for p in kind.footprint.parts], axis=0
    )
    return float(widths.min()), float(angles[widths.argmin()])


class World:
    """One run for each entry of `scenes`. Runs of the same scene share its geometry."""

    def __init__(self, scenes: Sequence[Scene], device: torch.device | str = "cpu") -> None:
        self.scenes, self.device = list(scenes), torch.device(device)
        self.rooms = list(dict.fromkeys(scenes))
        self.kinds = [(room, kind) for room in self.rooms for kind in room.groups]
        self.types = [kind for scene in scenes for kind in scene.types]
        self.size = len(self.types)
        counts = [len(scene.names) for scene in scenes]
        self.offsets = np.concatenate([[0], np.cumsum(counts)])
        self.run_of = self.tensor(np.repeat(np.arange(len(scenes)), counts), torch.int64)
        self.roles = torch.full((self.size,), DRIVEN, dtype=torch.int32, device=self.device)
        middles = {room: room.bounds.mean(axis=0) for room in self.rooms}
        self._origins = np.repeat([[*middles[scene], 0.0] for scene in scenes], counts, axis=0)
        self.walls = [walls_of(room.floor) - middles[room] for room in self.rooms]

        self.omni = self.tensor([kind.drive == "omni" for kind in self.types], torch.bool)
        self.cars = self.tensor(np.concatenate([scene.cars for scene in scenes]), torch.bool)
        self.reach = self.tensor(np.concatenate([scene.reach for scene in self.scenes]))
        self.top_speeds = self.tensor(np.concatenate([scene.top_speeds for scene in self.scenes]))

        self.geometry: Any = Geometry()
        responses = [response for scene in scenes for response in scene.responses]
        self.geometry.bases = base_records(self.types, responses, self.device)
        self.geometry.roles = wp.from_torch(self.roles)
        self._lay_out_parts()
        self._lay_out_bodies(counts)
        self._index_walls()

    def set_floor(self, floor: shapely.Geometry) -> None:
        """Replaces the walls of a world that has one room."""
        (room,) = self.rooms
        before, self.walls = len(self.walls[0]), [walls_of(floor) - room.bounds.mean(axis=0)]
        self._lay_out_parts()
        bodies = self.geometry.bodies.numpy().copy()
        for field in ("first_part", "end_part"):
            bodies[field] += len(self.walls[0]) - before
        self.geometry.bodies = wp.array(bodies, dtype=Body, device=str(self.device))
        self._index_walls()

    def tensor(self, values: Any, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.tensor(np.asarray(values), dtype=dtype, device=self.device)

    def empty(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """A tensor with one row for each body, for a kernel to fill."""
        return torch.empty(self.size, *shape, dtype=dtype, device=self.device)

    def span(self, run: int) -> slice:
        return slice(self.offsets[run], self.offsets[run + 1])

    def local(self, poses: np.ndarray) -> torch.Tensor:
        """Poses in the scenes' frames, in body order, as kernels take them. NaN becomes 0."""
        return self.tensor(np.nan_to_num(poses.reshape(-1, 3) - self._origins))

    def in_frame(self, poses: torch.Tensor) -> np.ndarray:
        """The inverse of `local`."""
        return poses.detach().cpu().numpy() + self._origins

    def most(self, values: torch.Tensor) -> torch.Tensor:
        """The greatest of the bodies' `values` in each run."""
        result = values.new_zeros(len(self.scenes))
        return result.scatter_reduce_(0, self.run_of, values, "amax", include_self=False)

    def _lay_out_parts(self) -> None:
        walls = np.concatenate(self.walls)
        pieces = [part for _, kind in self.kinds for part in kind.footprint.parts]
        outlines = [*walls, *(part.vertices for part in pieces)]
        counts = np.array([len(outline) for outline in outlines])
        first = np.cumsum(counts) - counts
        vertices = np.concatenate(outlines)
        following = np.arange(len(vertices)) + 1
        following[first + counts - 1] = first
        edges = vertices[following] - vertices
        lengths = np.linalg.norm(edges, axis=1, keepdims=True)
        centers = np.add.reduceat(vertices, first) / counts[:, None]
        spokes = vertices - np.repeat(centers, counts, axis=0)
        radii = np.array([0.0] * len(walls) + [part.radius for part in pieces])
        heights = np.array([footprint.FULL_HEIGHT] * len(walls) + [p.heights for p in pieces])
        normals = edges[:, ::-1] * [1, -1] / np.maximum(lengths, 1e-12)
        self.geometry.parts = records(
            Convex,
            self.device,
            first=first,
            count=counts,
            radius=radii,
            low=heights[:, 0],
            high=heights[:, 1],
            center=centers,
            bound=np.maximum.reduceat(np.linalg.norm(spokes, axis=1), first) + radii,
            inner=np.minimum.reduceat((spokes * normals).sum(axis=1), first) + radii,
        )
        self.geometry.vertices = self._array(vertices, wp.vec2)
        self.geometry.normals = self._array(normals, wp.vec2)

    def _lay_out_bodies(self, counts: list[int]) -> None:
        index = {pair: i for i, pair in enumerate(self.kinds)}
        kind_of = np.array([index[scene, kind] for scene in self.scenes for kind in scene.types])
        kinds = [kind for _, kind in self.kinds]
        parts = np.array([len(kind.footprint.parts) for kind in kinds])
        ends = sum(map(len, self.walls)) + np.cumsum(parts)
        lanes = np.array([narrowest_lane(kind) for kind in kinds])
        periods = np.array([2 * np.pi / k.symmetry if k.symmetry else 0.0 for k in kinds])
        self.kind_of, self.periods = kind_of, self.tensor(periods[kind_of])
        rooms = [self.rooms.index(room) for room, _ in self.kinds]
        sizes = np.column_stack([rooms, lanes[:, 0], [kind.footprint.reach for kind in kinds]])
        self.size_of = np.unique(sizes, axis=0, return_inverse=True)[1].ravel()[kind_of]
        self.geometry.bodies = records(
            Body,
            self.device,
            first_part=(ends - parts)[kind_of],
            end_part=ends[kind_of],
            room=np.array(rooms)[kind_of],
            run=self.run_of.cpu().numpy(),
            first=np.repeat(self.offsets[:-1], counts),
            end=np.repeat(self.offsets[1:], counts),
            kind=kind_of,
            size=self.size_of,
            reach=self.reach.cpu().numpy(),
            half_width=lanes[kind_of, 0],
            long_axis=lanes[kind_of, 1],
            period=periods[kind_of],
            tolerance=[kind.position_tolerance for kind in self.types],
        )

    def _index_walls(self) -> None:
        walls = np.concatenate(self.walls)
        z = LAYER * np.repeat(np.arange(len(self.rooms)), [len(w) for w in self.walls])
        corners = [np.column_stack([ends, z]) for ends in (walls.min(axis=1), walls.max(axis=1))]
        self._wall_tree = wp.Bvh(*(self._array(corner, wp.vec3) for corner in corners))
        self.geometry.walls = self._wall_tree.id

    def _array(self, values: np.ndarray, dtype: Any) -> wp.array:
        return wp.array(values.astype(np.float32), dtype=dtype, device=str(self.device))
