"""`OccupancyGrid` messages to shapes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.scene.poses import transform
from ppd_ros.sensing.messages import frame_name
from ppd_ros.sensing.rigid import Rigid

GRID_TYPE = "nav_msgs/msg/OccupancyGrid"
MOST_CELLS = 16_000_000  # 200 m square at 5 cm
MOST_STRIPS = 5_000  # of occupied cells in a row; more take too long to join into shapes
OCCUPIED = 65  # as for map_server
LETHAL = 100  # in a costmap, lower values are only the inflation round an obstacle
SMOOTHING = 0.04  # m by which a staircase of cells may be filled in

Locate = Callable[[str, list[Rigid]], list[Rigid]]  # poses in a frame, to the scene's


class Grid(NamedTuple):
    origin: np.ndarray  # x, y, yaw of the first cell's corner, in the scene's frame
    resolution: float  # m
    cells: np.ndarray  # (cells, 2): the column and row of each that is occupied, row by row

    @property
    def centres(self) -> np.ndarray:
        return transform(self.origin, (self.cells + 0.5) * self.resolution)

    def same(self, other: Grid) -> bool:
        return np.array_equal(self.centres, other.centres) and self.resolution == other.resolution

    def shape(self) -> shapely.Geometry:
        if not len(cells := self.cells):
            return shapely.Polygon()
        breaks = np.flatnonzero((np.diff(cells, axis=0) != [1, 0]).any(axis=1))
        if len(breaks) >= MOST_STRIPS:
            raise PpdError(
                f"has {len(breaks) + 1:,} strips of occupied cells on the floor, and the limit is "
                f"{MOST_STRIPS:,}; use a coarser resolution"
            )
        low, high = cells[np.r_[0, breaks + 1]], cells[np.r_[breaks, -1]] + 1
        parts = shapely.get_parts(shapely.union_all(shapely.box(*low.T, *high.T)))
        smooth = shapely.simplify(parts, min(0.75, SMOOTHING / self.resolution))
        cut = np.minimum(shapely.hausdorff_distance(parts, smooth), 0.75)
        shape = shapely.union_all(shapely.buffer(smooth, cut, join_style="mitre"))
        return shapely.transform(shape, lambda xy: transform(self.origin, xy * self.resolution))


def read_grid(message: Any, topic: str, locate: Locate, bounds: np.ndarray) -> Grid:
    """The occupied cells that are near `bounds` (2, 2). Unknown ones are left to the scene."""
    info = message.info
    width, height, resolution = int(info.width), int(info.height), float(info.resolution)
    if width * height > MOST_CELLS:
        raise PpdError(f"has {width * height:,} cells; the limit is {MOST_CELLS:,}")
    if len(message.data) != width * height:
        raise PpdError(f"has {len(message.data):,} values for {width} by {height} cells")
    if not width * height:
        return Grid(np.zeros(3), 1.0, np.empty((0, 2), int))
    if not 1e-3 <= resolution <= 1e3:
        raise PpdError(f"has a resolution of {resolution:g}; it must be from 0.001 to 1000 m")
    if not (frame := frame_name(message.header.frame_id)):
        raise PpdError("has an empty frame_id")
    at, turn = info.origin.position, info.origin.orientation
    corner = Rigid(at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w)
    if flaw := corner.flaw():
        raise PpdError(f"has an origin that {flaw}")
    origin = np.array(locate(frame, [corner])[0].planar())
    (left, bottom), (right, top) = bounds - origin[:2]
    corners = np.array([[left, bottom], [left, top], [right, bottom], [right, top]])
    within = transform(np.array([0.0, 0.0, -origin[2]]), corners) / resolution
    low = [max(math.floor(each), 0) for each in within.min(axis=0)]
    high = [max(math.ceil(each), 0) for each in within.max(axis=0)]
    values = np.asarray(message.data, np.int8).reshape(height, width)
    least = LETHAL if topic.endswith("costmap") else OCCUPIED
    cells = np.argwhere(values[low[1] : high[1], low[0] : high[0]] >= least)[:, ::-1]
    return Grid(origin, resolution, cells + low)
