"""Planar motions, one for each object."""

from __future__ import annotations

import numpy as np


def carried(poses: np.ndarray, then: np.ndarray, later: np.ndarray) -> np.ndarray:
    """`poses` after the motion that leads from the poses `then` to the poses `later`."""
    step = later[:, :3] - then[:, :3]
    turn = poses[:, 2] - then[:, 2]
    cos, sin = np.cos(turn), np.sin(turn)
    step[:, 0], step[:, 1] = (
        cos * step[:, 0] - sin * step[:, 1],
        sin * step[:, 0] + cos * step[:, 1],
    )
    return poses + step
