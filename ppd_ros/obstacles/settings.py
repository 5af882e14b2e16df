"""Where scans and grids come from."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ppd_ros.errors import PpdError
from ppd_ros.sensing.settings import check_settings, setting

USUAL_SCAN, USUAL_GRID, USUAL_KEEP_OUT = "{object}/scan", "tidy/grid", "tidy/keep_out"
NAMED_ZONES = "tidy/zones"  # the node's own grid of those that were set by tidy/zone
DRAWN, SOLID, ZONES = "tidy/obstacles", "obstacles", "keep_out"  # a topic, and its markers


@dataclass(frozen=True)
class ScanSettings:
    """One object's lidar. `{object}` stands for the object's name."""

    topic: str = setting(USUAL_SCAN, "The object's LaserScan, if it has one. Empty means none.")
    required: bool = setting(False, "Do not move without a scan. Setting the topic turns this on.")
    mount: tuple[float, ...] = setting(
        (), "Where the lidar is on the base: forward [m], left [m], heading [rad]. Empty asks TF."
    )
    upside_down: bool = setting(False, "The lidar at scan.mount hangs upside down.")
    accuracy: float = setting(
        0.05, "How far [m] a return may be from the wall or object that gave it.", (0.01, 0.5)
    )

    def __post_init__(self) -> None:
        check_settings(self)
        if len(self.mount) not in (0, 3) or not all(map(math.isfinite, self.mount)):
            raise PpdError(
                f"mount is {list(self.mount)}; it must be three numbers: forward, left and heading"
            )


@dataclass(frozen=True)
class ObstacleSettings:
    """A topic that is named here, and is not the default, must speak before anything moves."""

    scan_topics: tuple[str, ...] = setting((), "LaserScans of lidars that are fixed in the room.")
    grid_topics: tuple[str, ...] = setting(
        (USUAL_GRID,), "OccupancyGrids of obstacles, such as Nav2's costmaps."
    )
    keep_out_topics: tuple[str, ...] = setting(
        (USUAL_KEEP_OUT,), "OccupancyGrids of keep-out zones. An empty grid lifts them."
    )


@dataclass(frozen=True)
class Senses:
    room: ObstacleSettings = ObstacleSettings()
    scans: tuple[ScanSettings, ...] = ()  # for each object; none means the defaults
