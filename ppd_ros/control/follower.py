"""Drives the paths of a recovery plan, corner by corner."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from ppd_ros.control.recovery import Plan
from ppd_ros.scene.poses import transform, wrap
from ppd_ros.scene.scene import ObjectType, Scene

AT_CORNER = (0.012, 0.025)  # m and rad
PATIENCE = 2.0  # s without getting nearer a corner, after which the plan is dropped
KEEP_CLEAR = 0.3  # m from a path at which other bodies stop
SETTLING = 0.25  # s


class Follower:
    def __init__(self, scene: Scene, plan: Plan) -> None:
        self._scene, self._plan = scene, plan
        self._corner = [0] * len(plan.paths)  # the one that each path is heading for
        self._nearest = [np.inf] * len(plan.paths)
        self._reach = np.array([kind.footprint.reach for kind in scene.types])
        self._idle = 0.0  # s

    @property
    def over(self) -> bool:
        return self._idle > PATIENCE or all(map(self._finished, range(len(self._corner))))

    def step(self, poses: np.ndarray, wanted: np.ndarray, dt: float) -> np.ndarray:
        """Commands (objects, 3). Bodies well clear of all paths do as M `wanted`; the rest wait."""
        commands = np.where(self._near_paths(poses)[:, None], 0.0, wanted)
        self._idle += dt
        for k, (path, waits) in enumerate(zip(self._plan.paths, self._plan.waits, strict=True)):
            waiting = (
                self._corner[n] <= at and not self._finished(n) for n, at in enumerate(waits)
            )
            if self._finished(k) or any(waiting):
                continue
            self._corner[k] = max(self._corner[k], 1)
            if self._finished(k):  # it was there already
                continue
            kind, pose = self._scene.types[path.body], poses[path.body]
            start, end = path.corners[self._corner[k] - 1 : self._corner[k] + 1]
            follow = _slide if kind.drive == "omni" else _turn_or_drive
            commands[path.body], distance, turn = follow(kind, pose, start, end)
            if distance + turn < self._nearest[k] - 0.005:
                self._nearest[k], self._idle = distance + turn, 0.0
            # One that the shield stops just short of a corner goes on from there.
            lenience = 3.0 if self._idle > PATIENCE / 4 else 1.0
            if distance < lenience * AT_CORNER[0] and turn < lenience * AT_CORNER[1]:
                self._corner[k], self._nearest[k] = self._corner[k] + 1, np.inf
        return commands

    def _near_paths(self, poses: np.ndarray) -> np.ndarray:
        near = np.zeros(len(poses), bool)
        for k, path in enumerate(self._plan.paths):
            if not self._finished(k):
                nearest = cdist(poses[:, :2], self._still_to_drive(k, poses)[:, :2]).min(axis=1)
                near |= nearest < self._reach + self._reach[path.body] + KEEP_CLEAR
        return near

    def _still_to_drive(self, k: int, poses: np.ndarray) -> np.ndarray:
        path, pose = self._plan.paths[k], poses[self._plan.paths[k].body]
        corner = path.corners[self._corner[k], :2]
        left = np.linalg.norm(path.lane[:, :2] - corner, axis=1) <= np.linalg.norm(
            pose[:2] - corner
        )
        on_leg, later = path.ahead == self._corner[k], path.ahead > self._corner[k]
        return np.vstack([pose, path.lane[later | (on_leg & left)]])

    def _finished(self, k: int) -> bool:
        return self._corner[k] >= len(self._plan.paths[k].corners)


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
    backward = transform(np.array([0, 0, -pose[2]]), left[:2])[0] < 0
    speed = min(kind.max_speed, max(kind.max_reverse_speed, 0.05)) if backward else kind.max_speed
    seconds = max(
        _seconds(distance, 0.9 * speed, kind.max_accel),
        _seconds(turn, 0.9 * kind.max_turn_rate, kind.max_turn_accel),
    )
    velocity = (left - off_line) / seconds + off_line / (2 * SETTLING)
    return (
        np.array([*transform(np.array([0, 0, -pose[2]]), velocity[:2]), velocity[2]]),
        distance,
        turn,
    )


def _turn_or_drive(
    kind: ObjectType, pose: np.ndarray, start: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, float, float]:
    turn = _turn_left(pose, start, end)
    if np.linalg.norm((end - start)[:2]) < AT_CORNER[0]:
        rate = turn / _seconds(abs(turn), kind.max_turn_rate, kind.max_turn_accel)
        return np.array([0, 0, rate]), 0.0, abs(turn)
    frame = np.array([0, 0, -end[2]])
    ahead, aside = transform(frame, (end - pose)[:2])
    way = np.sign(transform(frame, (end - start)[:2])[0])
    left = max(way * ahead, 0.0)
    turn += way * np.clip(3 * aside, -0.2, 0.2) * min(1, left / 0.15)
    top_speed = kind.max_speed if way > 0 else kind.max_reverse_speed
    speed = left / _seconds(left, top_speed, kind.max_accel) * max(0, 1 - (turn / 0.25) ** 2)
    return np.array([way * speed, 0, 3 * turn]), left, 0.0
