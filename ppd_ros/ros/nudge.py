"""Moves each base a few centimetres along each axis, and sees what the poses make of it."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np
from std_msgs.msg import Bool

from ppd_ros.errors import PpdError
from ppd_ros.ros.checkup import Checkup
from ppd_ros.ros.findings import Finding, nudge_findings
from ppd_ros.ros.inputs import listen
from ppd_ros.ros.session import Session
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.poses import difference, rotated
from ppd_ros.scene.scene import Scene
from ppd_ros.supervisor.interlocks import Interlocks
from ppd_ros.supervisor.parameters import Parameters

SPEED = 0.06  # m/s of any point of any footprint, unless the dead band is wider
TRAVEL = 0.04  # m that a base is told to go, unless something is seen to go that far first
SHOWS = 0.015  # m; less counts as not having moved
# Under a wrong name or axis, any object may move any way. This leaves it 5 cm to stop in, twice.
ROOM_NEEDED = 0.15  # m
SETTLE, AVERAGE = 0.7, 0.4  # s to come to rest, and the last part of that to average poses over
PERIOD = 0.05  # s


class Nudger:
    def __init__(
        self, session: Session, scene: Scene, parameters: Parameters, checkup: Checkup
    ) -> None:
        self._session, self._scene, self._parameters = session, scene, parameters
        self._checkup, self._emergency = checkup, False
        self._reach = scene.reach
        self._present = ~scene.mask(parameters.node.absent)
        topic = parameters.node.emergency_stop_topic
        listen(session.node, Bool, topic, self._on_emergency_stop, once=True)
        self._interlocks = Interlocks(parameters.supervisor)
        listen(session.node, Bool, parameters.node.dead_man_topic, self._on_dead_man)

    def nudge(self, index: int) -> Iterator[Finding]:
        scene, kind = self._scene, self._scene.types[index]
        least = self._parameters.supervisor
        speed = min(max(SPEED, least.least_speed), kind.max_speed)
        turn_rate = min(max(SPEED / self._reach.max(), least.least_turn_rate), kind.max_turn_rate)
        commands = {"forward": (speed, 0.0, 0.0), "turn": (0.0, 0.0, turn_rate)}
        if kind.drive == "omni":
            commands["left"] = (0.0, speed, 0.0)
        moves, mover, before = {}, None, self._resting_poses()
        for axis, command in commands.items():
            self._drive(index, command, before)
            after = self._resting_poses()
            moved = self._moved(after, before)
            if moved.max() > SHOWS and moved.argmax() != index:
                mover = scene.names[moved.argmax()]
                break
            step = difference(after[index], before[index])
            step[:2] = rotated(step[:2], -before[index, 2])
            moves[axis], before = step if moved[index] > SHOWS else step * np.nan, after
        heading = self._parameters.sources[index].marker_offset[2]
        return nudge_findings(scene.names[index], moves, mover, heading)

    def _drive(self, index: int, command: tuple[float, float, float], start: np.ndarray) -> None:
        if (gap := least_gap(self._scene, start[None])) < ROOM_NEEDED:
            raise PpdError(
                f"a nudge needs {ROOM_NEEDED} m round every object, and one has {gap:.2f} m; "
                "spread them out"
            )
        self._check_safe()  # a refusal must not even send zeros, which would disturb a run
        bases = self._checkup.bases
        speed = max(*command[:2], command[2] * self._reach.max())
        until = time.monotonic() + TRAVEL / speed + self._parameters.supervisor.motor_lag
        try:
            while time.monotonic() < until:
                self._check_safe()
                if self._moved(self._checkup.observer.latest(), start).max() > 1.5 * TRAVEL:
                    break
                bases.send({index: command})
                self._checkup.watch(PERIOD)
        finally:
            bases.stop_for_good([index])

    def _check_safe(self) -> None:
        if self._session.interrupted:
            raise KeyboardInterrupt
        if self._emergency:
            raise PpdError("the emergency stop is engaged, so nothing more is nudged")
        if self._parameters.supervisor.dry_run:
            raise PpdError("dry_run is set, so nothing is nudged")
        if withheld := self._interlocks.dead_man(time.monotonic()):
            raise PpdError(f"{withheld}, so nothing more is nudged")
        if self._checkup.remote.running:
            raise PpdError("a run is under way, so nothing more is nudged")
        if unseen := self._checkup.unseen(self._present):
            raise PpdError(f"nothing more is nudged, because of {unseen}")

    def _resting_poses(self) -> np.ndarray:
        self._checkup.watch(SETTLE)
        now = time.monotonic()
        poses = self._checkup.observer.path(now - AVERAGE, now).poses.mean(axis=0)
        return np.where(self._present[:, None], poses, np.nan)

    def _moved(self, poses: np.ndarray, start: np.ndarray) -> np.ndarray:
        """How far [m] each object has gone. Turns count as they would for the largest object."""
        step = np.nan_to_num(difference(poses, start))
        return np.maximum(np.hypot(step[:, 0], step[:, 1]), np.abs(step[:, 2]) * self._reach.max())

    def _on_emergency_stop(self, message: Bool) -> None:
        self._emergency |= message.data

    def _on_dead_man(self, message: Bool) -> None:
        self._interlocks.held_at = time.monotonic() if message.data else -np.inf
