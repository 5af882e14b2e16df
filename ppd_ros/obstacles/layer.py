"""The obstacle layer. Subscribe to `subscriptions`, pass messages to `receive`, and `update`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.navigation.access import Obstacle
from ppd_ros.obstacles.grids import GRID_TYPE, Grid, read_grid
from ppd_ros.obstacles.scans import FIXED, SCAN_TYPE, Lidar, Scan, read_scan
from ppd_ros.obstacles.settings import NAMED_ZONES, USUAL_GRID, USUAL_KEEP_OUT, ScanSettings, Senses
from ppd_ros.obstacles.sight import MOST_MARKS, Sight
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.clocks import SteadyClock
from ppd_ros.sensing.frames import FrameError
from ppd_ros.sensing.sources import Sources, Subscription
from ppd_ros.sensing.tracking import Tracker

FIRST_LOOK = 0.3  # s of scans on sound poses before a run may start
GRID_ACCURACY = 0.08  # m beyond a cell by which a grid may misplace a wall or an object
GRID_AGES = np.arange(0.0, 2.0, 0.2)  # s; a costmap shows other robots where they were lately


@dataclass
class GridTopic:
    solid: bool  # obstacles, and not keep-out zones
    problem: str = ""
    waiting: Grid | None = None
    cells: Grid | None = None  # those that `shape` was made of
    shape: shapely.Geometry = field(default_factory=shapely.Polygon)


class ObstacleLayer:
    def __init__(
        self,
        scene: Scene,
        sources: Sources,
        tracker: Tracker,
        clock: SteadyClock,
        settings: Senses,
        most_movers: int,
    ) -> None:
        self._scene, self._tracker, self._clock = scene, tracker, clock
        self.sight = Sight(scene, tracker, most_movers)
        self.each: tuple[Obstacle, ...] = ()  # replaced whenever something changes
        self.lidars: dict[str, Lidar] = {}
        self.grids: dict[str, GridTopic] = {}
        self._trusted_since = math.inf
        room, scans = settings.room, settings.scans or [ScanSettings()] * len(scene.names)
        for index, (name, own) in enumerate(zip(scene.names, scans, strict=True)):
            if topic := own.topic.replace("{object}", name):
                self.lidars[self._claim(topic)] = Lidar(replace(own, topic=topic), index, name)
        for topic in room.scan_topics:
            own = ScanSettings(topic, required=True)
            self.lidars[self._claim(topic)] = Lidar(own, FIXED, scene.frame)
        for topics, solid in ((room.grid_topics, True), (room.keep_out_topics, False)):
            for topic in topics:
                awaited = "has not come" * (topic not in (USUAL_GRID, USUAL_KEEP_OUT))
                self.grids[self._claim(topic)] = GridTopic(solid, awaited)
        self.grids[self._claim(NAMED_ZONES)] = GridTopic(solid=False)
        self.take_frames(sources)

    @property
    def subscriptions(self) -> list[Subscription]:
        scans = [Subscription(topic, SCAN_TYPE) for topic in self.lidars]
        return scans + [Subscription(topic, GRID_TYPE, latched=True) for topic in self.grids]

    def inherit(self, earlier: ObstacleLayer) -> None:
        """A zone may have been published only once, and holds for a new scene in the same frame."""
        for topic, grid in earlier.grids.items():
            if topic in self.grids and not grid.solid and earlier._scene.frame == self._scene.frame:
                self.grids[topic] = GridTopic(False, grid.problem, grid.waiting or grid.cells)

    def take_frames(self, sources: Sources) -> None:
        """Says which sources hear the transforms."""
        self._sources = sources
        for lidar in self.lidars.values():
            lidar.tree = sources.each[max(lidar.owner, 0)].tree

    def receive(self, topic: str, message: Any, now: float) -> None:
        """A bad message is kept as that topic's problem until a good one comes."""
        if lidar := self.lidars.get(topic):
            try:
                self.observe(topic, read_scan(message), now)
            except PpdError as error:
                lidar.expected, lidar.problem = True, str(error)
            return
        grid, locate = self.grids[topic], partial(self._sources.locate, now=now)
        try:
            grid.waiting = read_grid(message, topic, locate, self._scene.bounds)
        except FrameError as error:
            grid.waiting, grid.problem = None, f"cannot be placed: {error}"
        except PpdError as error:
            grid.waiting, grid.problem = None, str(error)

    def observe(self, topic: str, scan: Scan, now: float) -> None:
        """A scan that is already out of its message."""
        now = self._clock(now)
        stamp = scan.stamp and scan.stamp + self._clock.shift
        self.lidars[topic].hear(scan._replace(stamp=stamp), now)

    def update(self, now: float, absent: np.ndarray) -> None:
        """After the tracker's. While an object is lost, its returns would pass for a thing's."""
        tracker, things = self._tracker, self.sight.things
        seen = tracker.sound
        trusted = bool((seen | absent).all())
        scans = [
            (lidar, *lidar.waiting.popleft())
            for lidar in self.lidars.values()
            for _ in range(len(lidar.waiting))
        ]
        scans = [each for each in scans if each[0].owner == FIXED or seen[each[0].owner]]
        if not trusted and self._trusted_since < math.inf and tracker.jumping.any():
            self.sight.distrust(now)
        self._trusted_since = min(self._trusted_since, now) if trusted else math.inf
        if trusted and scans:
            self.sight.look(scans, seen, now)
        grids = [
            each for each in self.grids.values() if each.waiting and (trusted or not each.solid)
        ]
        redrawn = [self._draw(each, seen, now) for each in grids]
        if any(redrawn) or things is not self.sight.things:
            found = [Obstacle(shape) for shape in self.sight.things]
            for each in self.grids.values():
                parts = shapely.get_parts(each.shape)
                found += [Obstacle(part, each.solid) for part in parts if not part.is_empty]
            known = {each: each for each in self.each}  # what has not changed stays itself
            self.each = tuple(known.get(each, each) for each in found)

    def fault(self, now: float, absent: np.ndarray) -> str:
        """Why nothing may move, or ""."""
        for topic, lidar in self.lidars.items():
            if lidar.problem and (lidar.owner == FIXED or not absent[lidar.owner]):
                return f"the scan on {topic} {lidar.problem}"
            if lidar.owner == FIXED and (silence := lidar.silence(now)):
                return silence
        for topic, grid in self.grids.items():
            if grid.problem:
                return f"the grid on {topic} {grid.problem}"
        if self.sight.overwhelmed:
            return f"the scans show over {MOST_MARKS:,} cells that the scene lacks; run ppd doctor"
        return ""

    def blind(self, now: float, among: np.ndarray) -> dict[int, str]:
        """The objects `among` some whose own scans are missing, and why."""
        found = {lidar.owner: lidar.silence(now) for lidar in self.lidars.values()}
        return {
            index: why for index, why in found.items() if why and index != FIXED and among[index]
        }

    def unready(self, now: float, driven: np.ndarray) -> str:
        """Why a run should not start yet."""
        for index, why in self.blind(now, driven).items():
            return f"{self._scene.names[index]}: {why}"
        used = any(each.expected for each in self.lidars.values())
        used |= any(each.waiting for each in self.grids.values())
        return "for a first look at the floor" * (used and now < self._trusted_since + FIRST_LOOK)

    def _claim(self, topic: str) -> str:
        if topic in self.lidars or topic in self.grids:
            raise PpdError(
                f"topic {topic} is set for two lidars or grids; each needs its own, which "
                "{object} in scan.topic gives"
            )
        return topic

    def _draw(self, topic: GridTopic, seen: np.ndarray, now: float) -> bool:
        """Turns a new grid into a shape, and says whether that has changed."""
        grid, last, topic.waiting = topic.waiting, topic.cells, None
        assert grid
        if topic.solid:
            grid = grid._replace(cells=grid.cells[self._unexplained(grid, topic.shape, seen, now)])
        if last and grid.same(last):
            topic.problem = ""
            return False
        try:
            topic.shape, topic.cells, topic.problem = grid.shape(), grid, ""
        except PpdError as error:
            topic.problem = str(error)
        return not topic.problem

    def _unexplained(
        self, grid: Grid, before: shapely.Geometry, seen: np.ndarray, now: float
    ) -> np.ndarray:
        """The cells that are neither walls nor objects. What an object only comes near, stays."""
        centres, sight, floor = grid.centres, self.sight, self._scene.floor
        slack = GRID_ACCURACY + min(grid.resolution, GRID_ACCURACY)
        slack += self._tracker.accuracy.max(initial=0.0, where=seen)
        poses = np.where(seen[:, None], self._tracker.at(now - GRID_AGES)[0] - sight.origin, np.nan)
        apart = sight.known.gaps(centres - sight.origin[:2], poses, slack) > slack
        shapely.prepare(before)
        kept = shapely.intersects_xy(floor, *centres.T) & (
            apart | shapely.intersects_xy(before, *centres.T)
        )
        shapely.prepare(walls := floor.boundary)
        kept[kept] = ~shapely.dwithin(walls, shapely.points(centres[kept]), slack)
        return kept
