"""Moves each base a few centimetres along each axis, and sees what the poses make of it."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.ros.checkup import Checkup
from ppd_ros.ros.findings import Finding, nudge_findings
from ppd_ros.ros.guard import Guard
from ppd_ros.ros.session import DISCOVERY, Session, ros_time
from ppd_ros.scene.poses import difference, rotated
from ppd_ros.scene.scene import Scene
from ppd_ros.supervisor.jog import Jog
from ppd_ros.supervisor.parameters import Parameters

SPEED = 0.06  # m/s of any point of any footprint, unless the dead band is wider
TRAVEL = 0.04  # m that a base is told to go, unless something is seen to go that far first
SHOWS = 0.015  # m; less counts as not having moved
STEERS = 0.3  # share of the turn that a car was asked for; less counts as not having steered
SETTLE, AVERAGE = 0.6, 0.4  # s to come to rest, and the last part of that to average poses over


class Nudger:
    """It has a run's shield, interlocks and watchdog. Close it when it is done."""

    def __init__(
        self, session: Session, scene: Scene, parameters: Parameters, checkup: Checkup
    ) -> None:
        if parameters.supervisor.dry_run:
            raise PpdError("dry_run is set, so nothing is nudged")
        self._session, self._scene, self._parameters = session, scene, parameters
        self._checkup, self._reach = checkup, scene.reach
        self._present = ~scene.mask(parameters.node.absent)
        self._jog = Jog(checkup.supervisor, ~self._present)
        self._guard = Guard(session.node, parameters.supervisor)

    def close(self) -> None:
        self._guard.close()

    def nudge(self, index: int) -> Iterator[Finding]:
        scene, kind = self._scene, self._scene.types[index]
        least = self._parameters.supervisor
        speed = min(max(SPEED, least.least_speed), kind.max_speed)
        turn_rate = min(max(SPEED / self._reach.max(), least.least_turn_rate), kind.max_turn_rate)
        commands = {"forward": (speed, 0.0, 0.0), "turn": (0.0, 0.0, turn_rate)}
        if kind.drive == "omni":
            commands["left"] = (0.0, speed, 0.0)
        if kind.drive == "car":  # it turns only while it rolls
            commands["turn"] = (
                speed,
                0.0,
                min(speed / kind.min_turning_radius, kind.max_turn_rate),
            )
        self._await_guard()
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
            shows = moved[index] > SHOWS
            if command[0] and command[2]:  # a car may roll, and yet not steer
                shows &= abs(step[2]) > STEERS * command[2] / command[0] * np.hypot(*step[:2])
            moves[axis], before = step if shows else step * np.nan, after
        heading = self._parameters.sources[index].marker_offset[2]
        return nudge_findings(scene.names[index], moves, mover, heading)

    def _await_guard(self) -> None:
        until, bases = time.monotonic() + 2 * DISCOVERY, self._checkup.bases
        while self._guard.problem(bases) and time.monotonic() < until:
            self._guard.beat(bases, False)
            self._checkup.step()

    def _drive(self, index: int, command: tuple[float, float, float], start: np.ndarray) -> None:
        checkup, bases = self._checkup, self._checkup.bases
        self._jog.check_room()
        self._allowed(index, command)  # a refusal must not even send zeros, which disturb a run
        speed = max(*command[:2], command[2] * self._reach.max())
        until = time.monotonic() + TRAVEL / speed + self._parameters.supervisor.motor_lag
        try:
            while time.monotonic() < until:
                commands = self._allowed(index, command)
                if self._moved(checkup.observer.latest(), start).max() > 1.5 * TRAVEL:
                    break
                self._guard.beat(bases, True)
                bases.send({index: commands[index].tolist()})
                checkup.supervisor.tracker.sent(commands)
                checkup.step()
        finally:
            bases.stop([index])
            self._guard.beat(bases, False)
            bases.stop_for_good([index])

    def _allowed(self, index: int, command: tuple[float, float, float]) -> np.ndarray:
        checkup = self._checkup
        if self._session.interrupted:
            raise KeyboardInterrupt
        checkup.supervisor.unguarded(self._guard.problem(checkup.bases))
        try:
            if checkup.remote.running:
                raise PpdError("a run is under way")
            forbidden = checkup.supervisor.forbidden(ros_time(self._session.node))
            if reason := forbidden or checkup.unseen(self._present):
                raise PpdError(reason)
            return self._jog.commands(index, command)
        except PpdError as error:
            raise PpdError(f"nothing more is nudged: {error}") from error

    def _resting_poses(self) -> np.ndarray:
        tracker = self._checkup.supervisor.tracker
        latency = np.array([feed.clock.latency for feed in tracker.feeds])
        self._checkup.watch(SETTLE + (latency + tracker.probation.delays)[self._present].max())
        now = time.monotonic()
        poses = self._checkup.observer.path(now - AVERAGE, now).poses.mean(axis=0)
        return np.where(self._present[:, None], poses, np.nan)

    def _moved(self, poses: np.ndarray, start: np.ndarray) -> np.ndarray:
        """How far [m] each object has gone. Turns count as they would for the largest object."""
        step = np.nan_to_num(difference(poses, start))
        return np.maximum(np.hypot(step[:, 0], step[:, 1]), np.abs(step[:, 2]) * self._reach.max())
