"""A room of imperfect bases and sensors. Nothing in it collides, so that a contact shows."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppd_ros.obstacles.scans import Scan
from ppd_ros.physics.drives import Drives
from ppd_ros.scene.scene import Response, Scene
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.simulation.faults import Fault
from ppd_ros.simulation.lidars import Box, Lidars
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.sensors import Sensors
from ppd_ros.simulation.walkers import Crowd, Walker

LONGEST_STEP = 0.035  # s; well under the motors' lag
PEOPLE_NOISE = 0.02  # m


class Sighting(NamedTuple):
    """What the room's sensors publish at one moment."""

    stamp: float  # s on the room's clock, when it was taken
    poses: dict[int, Rigid]  # by object; a silent one is missing
    people: np.ndarray  # (people, 2) [m]
    scans: dict[int, Scan]  # by object, for those whose turn it is


class SimulatedRoom:
    def __init__(
        self,
        scene: Scene,
        poses: np.ndarray,
        settings: RoomSettings | None = None,
        faults: Sequence[Fault] = (),
        walkers: Sequence[Walker] = (),
        boxes: Sequence[Box] = (),
    ) -> None:
        """Objects whose `poses` (objects, 3) are NaN are absent, and publish nothing."""
        self.settings = settings = settings or RoomSettings()
        self.time = 0.0  # s
        self.faults, self.boxes = list(faults), list(boxes)
        self.blind: set[int] = set()  # the objects whose scans have stopped
        self.linked = True  # otherwise commands and sightings are lost on the way
        self.crowd = Crowd(scene, walkers)
        self.commands = np.zeros((len(poses), 3))  # those that the bases are obeying
        self._rng = np.random.default_rng(settings.seed)
        gains = 1 + settings.gain_error * self._rng.uniform(-1, 1, poses.shape)
        responses = [Response(tuple(gain), lag=settings.motor_lag) for gain in gains.tolist()]
        self._drives, self._cars = Drives(scene.types, responses), scene.cars
        self._sensors = Sensors(len(poses), settings, self._rng)
        self._lidars = Lidars(scene, settings, self._rng) if settings.scan_rate else None
        self._in_flight: deque[tuple[float, int, tuple[float, float, float]]] = deque()
        self._heard = np.zeros(len(poses))
        self._next_sighting = 0.0
        self._sightings: deque[Sighting] = deque()
        self.place(poses)

    def place(self, poses: np.ndarray) -> None:
        """Puts the objects down at `poses`, at rest."""
        self.poses, self.velocities = poses.astype(float), np.zeros(poses.shape)

    def send(self, index: int, command: Sequence[float]) -> None:
        forward, left, turn = command
        if math.hypot(forward, left) < self.settings.least_speed:
            forward = left = 0.0
        if abs(turn) < self.settings.least_turn_rate and not self._cars[index]:
            turn = 0.0
        arrival = self.time + self.settings.command_delay
        if self.linked:
            self._in_flight.append((arrival, index, (forward, left, turn)))

    def advance(self, until: float) -> list[Sighting]:
        """Lets time pass, and returns what has become due for publishing."""
        while self.time < until:
            while self._in_flight and self._in_flight[0][0] <= self.time:
                _, index, self.commands[index] = self._in_flight.popleft()
                self._heard[index] = self.time
            if self._next_sighting <= self.time:
                self._sight()
            arrival = self._in_flight[0][0] if self._in_flight else math.inf
            self._move(min(until, arrival, self._next_sighting, self.time + LONGEST_STEP))
        due = []
        while self._sightings and self.arrival(self._sightings[0].stamp) <= until:
            due.append(self._sightings.popleft())
        return due if self.linked else []

    def arrival(self, stamp: float) -> float:
        """When [s] the poses that were taken at `stamp` are handed over."""
        due, burst = stamp + self.settings.pose_delay, self.settings.burst_period
        return math.ceil(due / burst) * burst if burst else due

    def _move(self, until: float) -> None:
        dt, timeout = until - self.time, self.settings.command_timeout
        if timeout:
            self.commands[self.time - self._heard > timeout] = 0.0
        if dt > 1e-6:
            held = [f.index for f in self.faults if f.kind == "held" and f.active(self.time)]
            poses, self.velocities = self._drives.advance(
                self.poses, self.velocities, self.commands, dt
            )
            if held:
                poses[held], self.velocities[held] = self.poses[held], 0.0
            self.poses = poses
            self.crowd.advance(until, dt, poses)
        self.time = until

    def _sight(self) -> None:
        self._next_sighting = self.time + 1 / self.settings.pose_rate
        poses = self._sensors.sense(self.time, self.poses, self.velocities, self.faults)
        for index in np.flatnonzero(np.isnan(self.poses[:, 0])).tolist():
            poses.pop(index, None)
        people = self.crowd.seen(self.poses)
        people = people + self._rng.normal(0.0, PEOPLE_NOISE, people.shape)
        scans = {}
        if self._lidars:  # and then nothing else tells of people
            people = people[:0]
            scans = self._lidars.scan(self.time, self.poses, self.boxes, self.crowd.positions)
            scans = {index: scans[index] for index in scans.keys() - self.blind}
        self._sightings.append(Sighting(self.time, poses, people, scans))
