"""The floor that is left for driving, which always has a way out for what stands on it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely

from ppd_ros.navigation.access import Obstacle
from ppd_ros.scene.scene import Scene

RIM = 0.002  # m that is left along the bounds, since the kernels measure from their middle
LOOSE = 0.005  # m round an object that an outline, being only an estimate, must leave
LANE = 0.2  # m beside an object on its way out of a zone


def free_floor(
    scene: Scene, obstacles: Sequence[Obstacle], poses: np.ndarray
) -> tuple[shapely.Geometry, bool]:
    """The floor less `obstacles`; and whether it was cut to suit `poses`, and so will not last."""
    if not obstacles:
        return scene.floor, False
    things, zones = (
        shapely.union_all([each.shape for each in obstacles if each.solid == solid])
        for solid in (True, False)
    )
    closed, cut = things.union(zones), False
    spots = shapely.points(np.nan_to_num(poses[:, :2]))
    near = shapely.dwithin(closed, spots, scene.reach + LOOSE) & np.isfinite(poses[:, 0])
    open_floor = scene.floor.difference(closed) if near.any() else scene.floor
    for index in np.flatnonzero(near):
        outline = scene.types[index].footprint.outline(poses[index])
        if things.dwithin(outline, LOOSE):
            hollow = outline.buffer(2 * LOOSE, join_style="mitre").simplify(LOOSE)
            things, cut = things.difference(hollow), True
        if zones.dwithin(outline, LOOSE):
            lane = _way_out(scene, open_floor, things, spots[index], scene.reach[index] + LANE)
            zones, cut = zones.difference(lane), True
    low, high = scene.bounds
    closed = shapely.intersection(things.union(zones), shapely.box(*low + RIM, *high - RIM))
    return scene.floor.difference(closed), cut


def _way_out(
    scene: Scene,
    open_floor: shapely.Geometry,
    things: shapely.Geometry,
    spot: shapely.Point,
    radius: float,
) -> shapely.Geometry:
    """A straight lane to the nearest open floor, past walls and things as widely as may be."""
    rim = open_floor.buffer(-radius, quad_segs=2).boundary
    if rim is None or rim.is_empty:
        return spot.buffer(radius, quad_segs=2)
    ends = shapely.points(shapely.get_coordinates(rim.segmentize(radius / 2)))
    lines = shapely.shortest_line(spot, ends)
    lengths = shapely.length(lines)
    clear = shapely.distance(scene.floor.difference(things).boundary, lines)
    passable = clear >= min(radius - LANE / 2, 0.95 * clear.max())
    return lines[np.where(passable, lengths, np.inf).argmin()].buffer(radius, quad_segs=2)
