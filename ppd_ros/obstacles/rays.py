"""What scans show: the returns that nothing known explains, and the points that rays pass through.

Coordinates are the kernels'. A point is x, y, how far it may be off, and the width of the thing
that it is part of [m].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import warp as wp

from ppd_ros.navigation.roadmap import room_at
from ppd_ros.physics.drives import planar
from ppd_ros.physics.frames import frame_of, turned_back
from ppd_ros.physics.gaps import FAR
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import Geometry, World
from ppd_ros.scene.scene import Scene

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

RANGE_ERROR = 0.01  # of the range, beyond a lidar's stated accuracy
SHARP = 0.06  # m; a return that is placed worse than this counts only if it is near
EDGE = 0.15  # m between the ranges of neighbouring rays that have hit different things
THIN = 0.025  # m; a ray that passes this near a point has passed through it
SAME_HEIGHT = 0.06  # m; a lidar higher or lower than that may look past a thing


class Fan(NamedTuple):
    """One scan, placed in the room. Its errors are a shift and a turn about the lidar."""

    x: float
    y: float
    first: float  # rad
    step: float  # rad
    farthest: float  # m
    height: float  # m
    shift: float  # m
    turn: float  # rad
    accuracy: float  # m, of a range
    near: float  # m within which every return counts, since the base could soon be there
    owner: float  # its object's index, if it has one


@wp.struct
class _Fan:
    origin: wp.vec2
    first: float
    step: float
    farthest: float
    height: float
    shift: float
    turn: float
    accuracy: float
    near: float
    owner: float
    start: float  # its rays' place among all
    count: float


@wp.func
def _fan(f: wp.array[float]) -> _Fan:
    """An array of structs would take Warp longer to wrap than the kernels take to run."""
    at = wp.vec2(f[0], f[1])
    return _Fan(at, f[2], f[3], f[4], f[5], f[6], f[7], f[8], f[9], f[10], f[11], f[12])  # type: ignore[call-arg]


@wp.func
def _gap(g: Geometry, i: int, pose: wp.vec3, point: wp.vec2, within: float) -> float:
    """From object i to `point`, negative inside it and with mitred corners; FAR if not `within`."""
    body, offset, least = g.bodies[i], point - planar(pose), float(FAR)
    if wp.length_sq(offset) < (body.reach + within) * (body.reach + within):  # false for NaN
        local = turned_back(frame_of(pose), offset)
        for index in range(body.first_part, body.end_part):
            part = g.parts[index]
            gap = wp.where(part.count == 1, wp.length(local - g.vertices[part.first]), -FAR)
            for v in range(part.first, part.first + part.count * int(part.count > 1)):
                gap = wp.max(gap, wp.dot(local - g.vertices[v], g.normals[v]))
            least = wp.min(least, gap - part.radius)
    return least


@wp.kernel
def _find_strays(
    g: Geometry,
    fans: wp.array2d[float],
    ranges: wp.array[float],
    poses_in: wp.array2d[wp.vec3],
    errors_in: wp.array2d[float],
    points_out: wp.array[wp.vec4],
    runs_out: wp.array[int],
) -> None:
    """`runs_out` has, for a return that nothing explains, how many in a row it is one of."""
    s = wp.tid()
    fan, run = _fan(fans[s]), int(0)
    start, count = int(fan.start), int(fan.count)
    for k in range(count + 1):
        ray = start + wp.min(k, count - 1)
        r, angle = ranges[ray], fan.first + float(k) * fan.step
        error, slack = fan.shift + r * fan.turn, fan.accuracy + RANGE_ERROR * r
        stray = k < count and r < fan.farthest and (r < fan.near or r * fan.turn < SHARP)
        point = fan.origin + wp.vec2(wp.cos(angle), wp.sin(angle)) * r
        for i in range(poses_in.shape[1] * int(stray)):
            within = slack + wp.where(i == int(fan.owner), 0.0, error + errors_in[s, i])
            if _gap(g, i, poses_in[s, i], point, within) < within:
                stray = False
                break
        if stray:
            stray = room_at(g, 0, point, slack + error) >= slack + error
        if run > 0 and (not stray or wp.abs(r - ranges[ray - 1]) > EDGE):
            last = start + k - 1
            before, own = ranges[wp.max(last - 1, start)], ranges[last]
            # A beam that is split by an edge gives a range between the two surfaces.
            veiled = run == 1 and wp.min(before, r) + EDGE < own and own < wp.max(before, r) - EDGE
            veiled = veiled and wp.max(before, r) < fan.farthest
            for member in range(last - run + 1, last + 1):
                runs_out[member] = wp.where(veiled, 0, run)
                points_out[member][3] = float(run - 1) * own * wp.abs(fan.step)
            run = 0
        if stray:
            points_out[ray] = wp.vec4(point[0], point[1], error, 0.0)
            run += 1


@wp.kernel
def _see_through(
    fans: wp.array2d[float],
    ranges: wp.array[float],
    points_in: wp.array[wp.vec4],
    heights_in: wp.array[float],
    free_out: wp.array[wp.bool],
) -> None:
    point = points_in[wp.tid()]
    for s in range(fans.shape[0]):
        fan = _fan(fans[s])
        offset = wp.vec2(point[0], point[1]) - fan.origin
        r, step = wp.length(offset), wp.abs(fan.step)
        if r > fan.farthest or wp.abs(fan.height - heights_in[wp.tid()]) > SAME_HEIGHT:
            continue
        turn = (wp.atan2(offset[1], offset[0]) - fan.first) * wp.sign(fan.step)
        place = (turn - wp.tau * wp.floor(turn / wp.tau)) / step
        # Rays that are closer together than a thing was wide cannot all have missed it.
        if r * step > point[3] and wp.abs(place - wp.round(place)) * r * step > THIN:
            continue
        error, whole = point[2] + fan.shift + r * fan.turn, int(wp.round(wp.tau / step))
        beyond = r + error + fan.accuracy
        aside = wp.min((error + THIN) / wp.max(r, THIN), 1.0) / step
        free = bool(True)
        for k in range(int(wp.floor(place - aside)), int(wp.ceil(place + aside)) + 1):
            ray, reached = (k + whole) % whole, float(wp.nan)
            if ray < int(fan.count):
                reached = ranges[int(fan.start) + ray]
            if reached < beyond or (wp.isnan(reached) and k == int(wp.round(place))):
                free = False
                break
        if free:
            free_out[wp.tid()] = True
            return


@wp.kernel
def _measure_gaps(
    g: Geometry,
    within: float,
    poses_in: wp.array2d[wp.vec3],
    points_in: wp.array[wp.vec4],
    gaps_out: wp.array[float],
) -> None:
    point, least = points_in[wp.tid()], float(FAR)
    for moment in range(poses_in.shape[0]):
        for i in range(poses_in.shape[1]):
            gap = _gap(g, i, poses_in[moment, i], wp.vec2(point[0], point[1]), within)
            least = wp.min(least, gap)
    gaps_out[wp.tid()] = least


def _single(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)


class Fans:
    """Several scans, laid out for the kernels."""

    def __init__(self, scans: Sequence[tuple[Fan, np.ndarray]]) -> None:
        fans, ranges = zip(*scans, strict=True)
        counts = np.array([len(each) for each in ranges])
        table = np.column_stack([fans, np.cumsum(counts) - counts, counts]).astype(np.float32)
        self.heights = np.repeat([fan.height for fan in fans], counts)
        self.arrays = torch.from_numpy(table), _single(np.concatenate(ranges))

    def see_through(self, points: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """Which of `points` (points, 4) some scan shows to be free, whatever the errors were."""
        free = np.zeros(len(points), bool)
        launch(_see_through, len(points), *self.arrays, _single(points), _single(heights), free)
        return free


class Known:
    """The walls and the objects. Poses are (moments, objects, 3), and NaN for absent objects."""

    def __init__(self, scene: Scene) -> None:
        self._world = World([scene])
        fans = Fans([(Fan(*np.ones(len(Fan._fields))), np.ones(1, np.float32))])
        nowhere = np.zeros((1, len(scene.names), 3))
        self.strays(fans, nowhere, nowhere[..., 0])  # compiles before anything moves

    def strays(
        self, fans: Fans, poses: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The returns that nothing explains: points, heights, and how many in a row each is of."""
        rays = len(fans.heights)
        points, runs = np.empty((rays, 4), np.float32), np.zeros(rays, np.int32)
        inputs = *fans.arrays, _single(poses), _single(errors)
        launch(_find_strays, len(poses), self._world.geometry, *inputs, points, runs)
        found = np.flatnonzero(runs)
        return points[found].astype(float), fans.heights[found], runs[found]

    def gaps(self, points: np.ndarray, poses: np.ndarray, within: float) -> np.ndarray:
        """From each of `points` to the nearest object at any moment [m], if that is `within`."""
        padded, gaps = np.zeros((len(points), 4)), np.empty(len(points), np.float32)
        padded[:, :2] = points[:, :2]
        arrays = _single(poses), _single(padded), torch.from_numpy(gaps)
        launch(_measure_gaps, len(points), self._world.geometry, within, *arrays)
        return gaps
