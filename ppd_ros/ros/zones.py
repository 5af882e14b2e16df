"""Named keep-out rectangles, which callers set and lift one at a time without undoing each other's.

They reach the obstacle layer as one grid on a topic, so they are recorded and replayed like any.
"""

from __future__ import annotations

import itertools
from array import array
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node

from ppd_ros.errors import PpdError
from ppd_ros.obstacles.grids import LETHAL
from ppd_ros.obstacles.settings import NAMED_ZONES
from ppd_ros.ros.requests import serve
from ppd_ros.ros.session import LATCHED
from ppd_ros.scene.text import quoted
from ppd_ros.supervisor.parameters import fields_of, read_settings

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor

MOST_ZONES, LONGEST_NAME = 32, 60
CELL, MOST_CELLS = 0.05, 200  # m at least, and along a side; a control step may follow at once


@dataclass(frozen=True)
class Zone:
    name: str = ""  # empty for a new one
    corners: tuple[float, ...] = ()  # x and y of two opposite corners; left out to lift it


class Zones:
    def __init__(self, node: Node, supervisor: Supervisor) -> None:
        self.each: dict[str, list[float]] = {}  # least x and y, and greatest
        self._supervisor = supervisor
        self._publisher = node.create_publisher(OccupancyGrid, NAMED_ZONES, LATCHED)
        serve(node, "tidy/zone", fields_of(Zone), self._change)

    def _change(self, values: dict[str, Any]) -> str:
        zone = read_settings(Zone(), values)
        unused = (name for k in itertools.count(1) if (name := f"zone {k}") not in self.each)
        name = zone.name or next(unused)
        if "corners" not in values:
            if self.each.pop(zone.name, None) is None:
                raise PpdError(f"there is no zone {quoted(zone.name)} to lift")
        elif len(self.each.keys() | {name}) > MOST_ZONES or len(name) > LONGEST_NAME:
            raise PpdError(f"there may be {MOST_ZONES} zones, with names of {LONGEST_NAME} letters")
        else:
            self.each[name] = self._within_room(zone.corners)
        self._publisher.publish(self._grid())
        return name

    def _within_room(self, corners: tuple[float, ...]) -> list[float]:
        if len(corners) != 4 or not np.isfinite(corners).all():
            raise PpdError(f"corners is {list(corners)}; it must be x and y of two corners")
        low, high = np.sort(np.reshape(corners, (2, 2)), axis=0).clip(
            *self._supervisor.scene.bounds
        )
        if (low == high).any():
            raise PpdError("the zone covers no part of the room")
        return [*low.tolist(), *high.tolist()]

    def _grid(self) -> OccupancyGrid:
        """Every cell that a zone touches is in it."""
        grid = OccupancyGrid()
        if not self.each:
            return grid
        boxes = np.reshape([*self.each.values()], (-1, 2, 2))
        origin = boxes[:, 0].min(axis=0)
        cell = max(CELL, float((boxes - origin).max()) / MOST_CELLS)
        lows = np.floor((boxes[:, 0] - origin) / cell).astype(int)
        highs = np.ceil((boxes[:, 1] - origin) / cell).astype(int)
        cells = np.zeros(highs.max(axis=0)[::-1], np.int8)
        for (left, bottom), (right, top) in zip(lows, highs, strict=True):
            cells[bottom:top, left:right] = LETHAL
        grid.header.frame_id, grid.data = self._supervisor.scene.frame, array("b", cells.tobytes())
        grid.info.resolution, (grid.info.height, grid.info.width) = cell, cells.shape
        grid.info.origin.position.x, grid.info.origin.position.y = origin.tolist()
        return grid
