"""Drives the paths of a recovery plan, corner by corner."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ppd_ros.control.pathfinder import Path
from ppd_ros.scene.poses import rotated, wrap
from ppd_ros.scene.scene import ObjectType, Scene

AT_CORNER = (0.012, 0.025)  # m and rad
PATIENCE = 2.0  # s without getting nearer a corner, after which the plan is dropped
KEEP_CLEAR = 0.3  # m from a path at which M's bodies stop
GIVE_WAY, LOOK_AHEAD = 0.1, 10  # m from an earlier path, and poses of its own, for a later one
SETTLING = 0.25  # s


class Follower:
    """Each path gives way to those before it in the plan, and M's bodies give way to all."""

    def __init__(self, scene: Scene, paths: Sequence[Path]) -> None:
        self._scene = scene
        self._reach = scene.reach
        self._drives = [_Drive(path) for path in paths if len(path.corners) > 1]
        self._idle = 0.0  # s

    @property
    def over(self) -> bool:
        return self._idle > PATIENCE or not self._drives

    def step(self, poses: np.ndarray, wanted: np.ndarray, dt: float) -> np.ndarray:
        """Commands (objects, 3), which are those that M `wanted` for bodies clear of all paths."""
        self._idle += dt
        claimed = np.empty((0, 3))  # discs (x, y, radius) that earlier paths have yet to cover
        commands = {}
        for drive in self._drives:
            body = drive.path.body
            ahead = drive.ahead(poses[body])[:, :2]
            if body not in commands:
                free = _room(ahead[:LOOK_AHEAD], claimed).min() > self._reach[body] + GIVE_WAY
                commands[body] = self._follow(drive, poses[body]) if free else np.zeros(3)
            discs = np.column_stack([ahead[::2], np.full(len(ahead[::2]), self._reach[body])])
            claimed = np.vstack([claimed, discs])
        self._drives = [drive for drive in self._drives if drive.corner < len(drive.path.corners)]
        result = wanted * (_room(poses[:, :2], claimed) > self._reach + KEEP_CLEAR)[:, None]
        for body, command in commands.items():
            result[body] = command
        return result

    def _follow(self, drive: _Drive, pose: np.ndarray) -> np.ndarray:
        kind = self._scene.types[drive.path.body]
        start, end = drive.path.corners[drive.corner - 1 : drive.corner + 1]
        follow = _slide if kind.drive == "omni" else _turn_or_drive
        command, distance, turn = follow(kind, pose, start, end)
        if distance + turn < drive.nearest - 0.005:
            drive.nearest, self._idle = distance + turn, 0.0
        # One that the shield stops just short of a corner goes on from there.
        lenience = 3.0 if self._idle > PATIENCE / 4 else 1.0
        if distance < lenience * AT_CORNER[0] and turn < lenience * AT_CORNER[1]:
            drive.corner, drive.nearest = drive.corner + 1, np.inf
        return command


@dataclass
class _Drive:
    path: Path
    corner: int = 1  # that it is heading for
    nearest: float = np.inf  # that it has been to that corner

    def ahead(self, pose: np.ndarray) -> np.ndarray:
        """The poses that it has yet to pass, from `pose` on."""
        lane, legs, corner = self.path.lane, self.path.legs, self.path.corners[self.corner, :2]
        nearer = np.linalg.norm(lane[:, :2] - corner, axis=1) <= np.linalg.norm(pose[:2] - corner)
        return np.vstack([pose, lane[(legs > self.corner) | ((legs == self.corner) & nearer)]])


def _room(points: np.ndarray, discs: np.ndarray) -> np.ndarray:
    """The distance [m] from each point to the nearest disc."""
    return (cdist(points, discs[:, :2]) - discs[:, 2]).min(axis=1, initial=np.inf)


def _seconds(left: float, top_speed: float, accel: float) -> float:
    """The time to allow for what is `left`, so as not to overshoot."""
    return max(left / top_speed, np.sqrt(left / accel), SETTLING)


def _turn_left(pose: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    """The turn to `end`'s heading, the way round that the plan has checked."""
    middle = (start[2] + end[2]) / 2
    return float(end[2] - middle - wrap(pose[2] - middle))


def _slide(
    kind: ObjectType, pose: np.ndarray, start: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, float, float]:
    left = np.array([*(end - pose)[:2], _turn_left(pose, start, end)])
    distance, turn = float(np.linalg.norm(left[:2])), abs(left[2])
    scale, line = np.array([1, 1, kind.footprint.reach]), end - start
    off_line = left - line * ((left * scale) @ (line * scale) / np.square(line * scale).sum())
    seconds = max(
        _seconds(distance, 0.9 * kind.max_speed, kind.max_accel),
        _seconds(turn, 0.9 * kind.max_turn_rate, kind.max_turn_accel),
    )
    velocity = (left - off_line) / seconds + off_line / (2 * SETTLING)
    return np.array([*rotated(velocity[:2], -pose[2]), velocity[2]]), distance, turn


def _turn_or_drive(
    kind: ObjectType, pose: np.ndarray, start: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, float, float]:
    turn = _turn_left(pose, start, end)
    if np.linalg.norm((end - start)[:2]) < AT_CORNER[0]:
        rate = turn / _seconds(abs(turn), kind.max_turn_rate, kind.max_turn_accel)
        return np.array([0, 0, rate]), 0.0, abs(turn)
    ahead, aside = rotated((end - pose)[:2], -end[2])
    way = np.sign(rotated((end - start)[:2], -end[2])[0])
    left = max(way * ahead, 0.0)
    turn += way * np.clip(3 * aside, -0.2, 0.2) * min(1, left / 0.15)
    top_speed = kind.max_speed if way > 0 else kind.max_reverse_speed
    speed = left / _seconds(left, top_speed, kind.max_accel) * max(0, 1 - (turn / 0.25) ** 2)
    return np.array([way * speed, 0, 3 * turn]), left, 0.0
