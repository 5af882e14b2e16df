"""The simulated room's pose sources: noise, drifting odometry, and faults."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ppd_ros.scene.poses import rotated
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.simulation.faults import Fault
from ppd_ros.simulation.room_settings import RoomSettings

CORRECTED_AT = (0.05, 0.10)  # m of drift at which the localiser steps in
HEADING_DRIFT = 0.3  # rad for each metre of drift


class Sensors:
    def __init__(self, count: int, settings: RoomSettings, rng: np.random.Generator) -> None:
        self._settings, self._rng = settings, rng
        self._noise = np.array([settings.position_noise] * 2 + [settings.yaw_noise])
        self._error = np.zeros((count, 3))
        self._heading, self._limit = self._draw_drift()
        # Each object's last sound pose: its time, the pose, and its rate of change.
        self._times = np.zeros(count)
        self._poses, self._rates = np.zeros((2, count, 3))

    def sense(
        self, time: float, poses: np.ndarray, velocities: np.ndarray, faults: Sequence[Fault]
    ) -> dict[int, Rigid]:
        if self._settings.drift:
            self._drift(np.hypot(velocities[:, 0], velocities[:, 1]) / self._settings.pose_rate)
        sensed = poses + self._error + self._noise * self._rng.normal(size=poses.shape)
        published = {index: Rigid.from_planar(*row) for index, row in enumerate(sensed.tolist())}
        sound = np.ones(len(poses), bool)
        active = [fault for fault in faults if fault.active(time)]
        for fault in active:
            if fault.kind not in ("held", "swapped") and sound[index := fault.index]:
                sound[index], last = False, self._poses[index]
                coasted = last + self._rates[index] * (time - self._times[index])
                if garbled := fault.garble(sensed[index], last, coasted):
                    published[index] = garbled
                else:
                    del published[index]
        rates = velocities.copy()
        rates[:, :2] = rotated(velocities[:, :2], poses[:, 2])
        self._times[sound], self._poses[sound] = time, sensed[sound]
        self._rates[sound] = rates[sound]
        for fault in active:
            if fault.kind == "swapped":
                names = {fault.index: fault.other, fault.other: fault.index}
                published = {names.get(index, index): pose for index, pose in published.items()}
        return published

    def _drift(self, travel: np.ndarray) -> None:
        self._error += self._settings.drift * travel[:, None] * self._heading
        corrected = np.hypot(self._error[:, 0], self._error[:, 1]) > self._limit
        if corrected.any():
            heading, limit = self._draw_drift()
            self._error[corrected] = 0.0
            self._heading[corrected], self._limit[corrected] = heading[corrected], limit[corrected]

    def _draw_drift(self) -> tuple[np.ndarray, np.ndarray]:
        count = len(self._error)
        angle = self._rng.uniform(-np.pi, np.pi, count)
        turn = self._rng.uniform(-HEADING_DRIFT, HEADING_DRIFT, count)
        heading = np.stack([np.cos(angle), np.sin(angle), turn], axis=1)
        return heading, self._rng.uniform(*CORRECTED_AT, count)
