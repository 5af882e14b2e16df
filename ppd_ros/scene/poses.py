"""Planar poses: arrays whose last axis is x [m], y [m] and yaw [rad]."""

from __future__ import annotations

import numpy as np


def wrap(angle: np.ndarray | float, period: np.ndarray | float = 2 * np.pi) -> np.ndarray:
    """`angle` brought into [-period / 2, period / 2)."""
    return (np.asarray(angle) + period / 2) % period - period / 2


def difference(
    poses: np.ndarray, others: np.ndarray, period: np.ndarray | float = 2 * np.pi
) -> np.ndarray:
    """`poses - others`, turning the short way between headings that repeat every `period`."""
    result = poses - others
    result[..., 2] = wrap(result[..., 2], period)
    return result


def sizes(motions: np.ndarray) -> np.ndarray:
    """The distance and the turn (..., 2) in each of `motions` (..., 3)."""
    result = np.abs(motions[..., 1:])
    result[..., 0] = np.hypot(motions[..., 0], motions[..., 1])
    return result


def rotated(points: np.ndarray, angle: np.ndarray | float) -> np.ndarray:
    """`points` (..., 2) turned counter-clockwise about the origin by `angle` (...) [rad]."""
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = points[..., 0], points[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def transform(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`points` (..., 2), given in the frame of `pose` (..., 3), in the frame that `pose` is in."""
    return pose[..., :2] + rotated(points, pose[..., 2])


def compose(frame: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """`poses`, given in the frame of the pose `frame`, in the frame that `frame` is in."""
    return np.concatenate([transform(frame, poses), frame[..., 2:] + poses[..., 2:]], axis=-1)


def relative(frame: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The inverse of `compose`."""
    return compose(frame * [0, 0, -1], poses - frame * [1, 1, 0])
