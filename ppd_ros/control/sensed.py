"""What the controller is told at each step."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

MAX_PEOPLE = 32
PERSON_RADIUS = 0.3  # m; a larger radius is added to the distance that is kept


@dataclass(frozen=True)
class Sensed:
    """The state of each run, as predicted for the moment when the next command takes effect."""

    poses: np.ndarray  # (runs, objects, 3)
    velocities: np.ndarray  # (runs, objects, 3), in the body frame
    uncertainty: np.ndarray | None = None  # (runs, objects) [m], for any point of the footprint
    held: np.ndarray | None = None  # (runs, objects); these get no command and are waited for
    # Only for a single run, (1, people, 5): x, y, vx, vy, radius; NaN if unused.
    people: np.ndarray | None = None
    # (runs, objects, 2) [m/s, rad/s]: the most that a base may be asked for now; inf for no cap.
    caps: np.ndarray | None = None
