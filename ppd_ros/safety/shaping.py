"""Fits wanted commands to the people about and to real motors, before the shield sees them."""

from __future__ import annotations

import numpy as np

from ppd_ros.scene.poses import sizes

SLOW_ZONE = 1.0  # m beyond the distance that is kept from people, over which objects slow down
SLOWEST = 0.35  # share of their speed that is left at that distance
WAKING = 0.35  # share of a base's dead band above which a command is raised to it, not dropped
PARKED = 0.22  # tolerances within which it is never raised, since the base would dither


def caution(poses: np.ndarray, keep_off: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The share of its speed that each object may use, given `people` (people, 5).

    `keep_off` [m] is each object's reach plus the distance to be kept.
    """
    apart = np.linalg.norm(poses[:, None, :2] - people[:, :2], axis=-1) - people[:, 4]
    nearest = np.nan_to_num(apart, nan=np.inf).min(axis=1, initial=np.inf)
    return np.interp(nearest - keep_off, [0, SLOW_ZONE], [SLOWEST, 1])


def capped(commands: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """`commands`, slowed along the same paths until no speed or turn rate is over its cap."""
    return commands * (caps / (sizes(commands) + 1e-12)).min(axis=-1, initial=1.0)[..., None]


def out_of_dead_band(
    commands: np.ndarray,
    least: tuple[float, float],
    misplacement: np.ndarray,
    trim: np.ndarray,
    cars: np.ndarray,
) -> np.ndarray:
    """Raises or drops speeds and turn rates below the `least` at which a base moves.

    `trim` (objects, 2) is the most that the guide asks for an error of one tolerance. A parked
    object moves only for more than its own error explains, such as making way. A car keeps its
    arc, since its turn rate comes from its speed.
    """
    speeds = sizes(commands)
    parked = np.maximum(least, PARKED * trim) * np.greater(least, 0)
    floor = np.where(misplacement > PARKED, np.multiply(WAKING, least), parked)
    scale = (speeds >= floor) * np.maximum(1, least / (speeds + 1e-12))
    scale[..., cars, 1] = scale[..., cars, 0]
    return commands * scale[..., [0, 0, 1]]
