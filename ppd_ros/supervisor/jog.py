"""One base's slow move to check its wiring, behind the shield."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ppd_ros.control.bodies import Bodies
from ppd_ros.control.sensed import Sensed
from ppd_ros.errors import PpdError
from ppd_ros.obstacles.floor import free_floor
from ppd_ros.safety.shield import Allowance, Shield
from ppd_ros.scene.overlap import least_gap
from ppd_ros.supervisor.supervisor import Supervisor

# Under a wrong name or axis, any object may move any way. This leaves it 5 cm to stop in, twice.
ROOM_NEEDED = 0.15  # m


class Jog:
    """It goes by a supervisor's poses and people."""

    def __init__(self, supervisor: Supervisor, absent: np.ndarray) -> None:
        self._supervisor, self._absent = supervisor, absent
        scene, settings = supervisor.scene, supervisor.settings
        self._bodies = bodies = Bodies(scene, 1, settings.people_distance)
        allowance = Allowance(1 / settings.rate, settings.gain_error, settings.delay_error)
        self._shield = Shield(bodies.world, allowance)
        nowhere = np.zeros((len(absent), 3))
        bodies.begin(nowhere[None], absent, np.zeros_like(absent))
        self._shielded(nowhere)  # compiles before anything moves

    def check_room(self) -> None:
        """Before each move: the shield knows only where a base that is wired right would go."""
        scene, poses = self._supervisor.scene, self._poses()
        floor, _ = free_floor(scene, self._supervisor.obstacles.each, poses)
        self._bodies.world.set_floor(floor)
        gap = least_gap(replace(scene, floor=floor), poses[None])
        if gap < ROOM_NEEDED:
            raise PpdError(
                f"a nudge needs {ROOM_NEEDED} m round every object, and one has {gap:.2f} m; "
                "spread them out"
            )

    def commands(self, index: int, command: tuple[float, float, float]) -> np.ndarray:
        """For every object (objects, 3). A `PpdError` says why there must be none."""
        supervisor, tracker, poses = self._supervisor, self._supervisor.tracker, self._poses()
        scene, people = supervisor.scene, supervisor.people
        apart = np.linalg.norm(poses[:, None, :2] - people[:, :2], axis=-1) - people[:, 4]
        near = (apart < scene.reach[:, None] + supervisor.settings.people_distance).any(axis=1)
        if near.any():
            raise PpdError(f"someone is within people_distance of {scene.names[near.argmax()]}")
        sensed = Sensed(
            poses[None], tracker.velocities[None], tracker.uncertainty[None], people=people[None]
        )
        self._bodies.sense(sensed, np.ones(1, bool))
        wanted = np.zeros_like(poses)
        wanted[index] = command
        safe = self._shielded(wanted)
        if not np.allclose(safe, wanted, atol=1e-4):
            raise PpdError(f"the shield does not let {scene.names[index]} move; give it more room")
        return safe

    def _shielded(self, wanted: np.ndarray) -> np.ndarray:
        bodies = self._bodies
        commands = bodies.world.tensor(bodies.padded(wanted[None])[0])
        clearances = torch.full_like(bodies.uncertainty, bodies.scene.clearance)
        state = bodies.poses, bodies.velocities
        safe = self._shield(*state, commands, bodies.uncertainty, clearances)
        return bodies.by_run(safe)[0, : bodies.count].astype(float)

    def _poses(self) -> np.ndarray:
        return np.where(self._absent[:, None], np.nan, self._supervisor.poses)
