"""`LaserScan` messages to ranges (REP 117), and where each lidar is."""

from __future__ import annotations

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.obstacles.settings import ScanSettings
from ppd_ros.sensing.clocks import SourceClock
from ppd_ros.sensing.feed import MISSED
from ppd_ros.sensing.frames import FrameError, FrameTree
from ppd_ros.sensing.messages import frame_name, read_stamp
from ppd_ros.sensing.rigid import Rigid

SCAN_TYPE = "sensor_msgs/msg/LaserScan"
MOST_RAYS = 10_000
LONGEST_SWEEP = 0.5  # s from the first ray to the last
LARGEST_TILT = math.radians(10)  # more, and a low lidar sees the floor within a metre or two
TIMEOUTS = (0.35, 1.0)  # s of silence that stop a base: the least, and for the slowest lidar
FIXED = -1  # in place of an object's index
BASE_FRAMES = ("{}/base_footprint", "{}/base_link", "base_footprint", "base_link", "{}")


class Scan(NamedTuple):
    stamp: float  # s on the publisher's clock, of the first ray; 0 if it gave none
    frame: str
    first: float  # rad
    step: float  # rad from one ray to the next
    ranges: np.ndarray  # m; inf where the way is free, NaN where nothing is known
    farthest: float  # m that a free ray vouches for
    sweep: float = 0.0  # s from the first ray to the last


class Mount(NamedTuple):
    """On the base or, for a fixed lidar, in the scene's frame."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0
    side: float = 1.0  # -1 for upside down
    height: float = 0.0  # m


def read_scan(message: Any) -> Scan:
    count, step = len(message.ranges), message.angle_increment
    nearest, farthest = message.range_min, message.range_max
    if not 0 < count <= MOST_RAYS:
        raise PpdError(f"has {count} rays; it must have from 1 to {MOST_RAYS:,}")
    if not (math.isfinite(message.angle_min) and 1e-5 < abs(step) < 1.1 * math.tau / count):
        raise PpdError(
            f"has {count} rays from {message.angle_min:g} in steps of {step:g}; "
            "angles are in radians, and span one turn at most"
        )
    if not 0 <= nearest < farthest:
        raise PpdError(f"has range_min {nearest:g} and range_max {farthest:g}; they must rise")
    given = np.asarray(message.ranges, np.float32)
    ranges = np.where((given >= nearest) & (given > 0) & (given < farthest), given, np.nan)
    ranges[(given == np.inf) | (given == farthest)] = np.inf
    ranges[given == -np.inf] = nearest  # too near to measure
    if np.isnan(ranges).all():
        raise PpdError("has no valid range")
    sweep = message.time_increment * (count - 1)
    frame = frame_name(message.header.frame_id)
    sweep = sweep if 0 < sweep <= LONGEST_SWEEP else 0.0
    return Scan(read_stamp(message), frame, message.angle_min, step, ranges, farthest, sweep)


def mount_of(pose: Rigid) -> Mount:
    tilt = pose.tilt()
    if LARGEST_TILT < tilt < math.pi - LARGEST_TILT:
        raise PpdError(f"is tilted by {math.degrees(tilt):.0f}°; it must be level, or upside down")
    return Mount(*pose.planar(), math.copysign(1.0, math.cos(tilt)), pose.z)


class Lidar:
    """One topic of scans. `home` is its object's name or, for a `FIXED` one, the scene's frame."""

    def __init__(self, settings: ScanSettings, owner: int, home: str) -> None:
        self.settings, self.owner, self._home = settings, owner, home
        self.tree = FrameTree()
        self.expected = settings.required  # whether its silence counts
        self.problem = ""  # with the newest message
        self.mount = Mount()
        self.waiting: deque[tuple[float, Scan]] = deque(maxlen=2)  # each with when it was taken
        self.newest: Scan | None = None
        self._clock = SourceClock()
        self._taken = -math.inf
        self._gaps: deque[float] = deque(maxlen=5)

    def hear(self, scan: Scan, now: float) -> None:
        self.expected = True
        self.mount, self.problem = self._find_mount(scan.frame), ""
        if (taken := self._clock.taken(scan.stamp, now)) is not None:
            self._gaps.append(taken - self._taken)
            self._taken, self.newest = taken, scan
            self.waiting.append((taken, scan))

    def silence(self, now: float) -> str:
        if not self.expected:
            return ""
        if not self._gaps:
            return f"no scan has come on {self.settings.topic}"
        usual = sorted(self._gaps)[len(self._gaps) // 2]
        timeout = min(max(MISSED * usual, TIMEOUTS[0]), TIMEOUTS[1])
        silent = now - self._clock.latency - self._taken > timeout
        return f"the scans on {self.settings.topic} have stopped" if silent else ""

    def _find_mount(self, frame: str) -> Mount:
        settings, tree = self.settings, self.tree
        if settings.mount or frame == self._home:
            x, y, yaw = settings.mount or (0.0, 0.0, 0.0)
            return Mount(x, y, yaw, -1.0 if settings.upside_down else 1.0)
        fix = "" if self.owner == FIXED else ", or set scan.mount"
        if not frame:
            raise PpdError(f"has an empty frame_id; fill it in{fix}")
        bases = [self._home] if self.owner == FIXED else [b.format(self._home) for b in BASE_FRAMES]
        for base in bases:
            try:
                # Through a moving link, one robot's base leads to every other's lidar too.
                if self.owner == FIXED or not tree.moving_link(base, frame):
                    return mount_of(tree.lookup(base, frame))
            except FrameError:
                continue
        raise PpdError(
            f"is in frame '{frame}', which no static transform joins to "
            f"{' or '.join(map(repr, bases))}; publish one{fix}"
        )
