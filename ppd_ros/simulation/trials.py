"""The supervisor and the simulated room, joined as the two nodes are but without ROS or waiting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.tables import Run
from ppd_ros.sensing.messages import StampedPose
from ppd_ros.simulation.room import Sighting, SimulatedRoom
from ppd_ros.supervisor.settings import WATCHDOG_REACTION
from ppd_ros.supervisor.state import RunState
from ppd_ros.supervisor.supervisor import Commands, Supervisor

READY_WITHIN = 10.0  # s; slow sources take this long to be trusted
LONGEST_RUN = 120.0  # s
LONGEST_COAST = 5.0  # s for bases to come to rest after a run
AT_REST = 1e-4  # m/s and rad/s


@dataclass(frozen=True)
class Trial:
    run: Run  # the true poses, from the start to rest
    state: RunState  # what the supervisor said at the end
    people: np.ndarray  # (samples, walkers, 2) [m]; NaN while someone is not about


class Stall(NamedTuple):
    """A time in which the node's process does not run."""

    start: float  # s on the room's clock
    duration: float  # s


class Loop:
    """One supervisor may serve room after room, as a node serves run after run."""

    def __init__(
        self, supervisor: Supervisor, room: SimulatedRoom, stalls: Sequence[Stall] = ()
    ) -> None:
        self.supervisor, self.room = supervisor, room
        self.stalls = list(stalls)
        self.commands: Commands = {}  # of the last step
        self._unheard: list[Sighting] = []
        self._stepped_at = room.time

    def tick(self) -> None:
        """One control period."""
        supervisor, room = self.supervisor, self.room
        began, until = room.time, room.time + 1 / supervisor.settings.rate
        if any(0 <= until - start < duration for start, duration in self.stalls):
            self._stall(until)
            return
        for taken, poses, people, scans in self._unheard + room.advance(until):
            now, stamp = max(room.arrival(taken), began), taken + room.settings.stamp_error
            for index, pose in poses.items():
                sensed = StampedPose(stamp, supervisor.scene.frame, pose)
                supervisor.sources.accept(index, sensed, now)
            supervisor.observe_people(people, taken, now)
            for scan in scans.values():
                supervisor.obstacles.observe(f"{scan.frame}/scan", scan._replace(stamp=stamp), now)
        self._unheard, self._stepped_at = [], room.time
        self.commands = supervisor.step(room.time)
        for index, command in self.commands.items():
            room.send(index, command)

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Ticks for `seconds`, or `until` something holds. Says whether it does."""
        for _ in range(round(seconds * self.supervisor.settings.rate)):
            self.tick()
            if until():
                return True
        return False

    def _stall(self, until: float) -> None:
        """Messages pile up, and only the watchdog acts."""
        stops = self._stepped_at + self.supervisor.settings.watchdog_timeout + WATCHDOG_REACTION
        if stops < until:
            self._unheard += self.room.advance(stops)
            for index in self.supervisor.commanded:
                self.room.send(index, (0.0, 0.0, 0.0))
        self._unheard += self.room.advance(until)


def play(
    supervisor: Supervisor,
    room: SimulatedRoom,
    longest: float = LONGEST_RUN,
    stalls: Sequence[Stall] = (),
) -> Trial:
    """One run of what the supervisor was last asked for. A refused start ends as `waiting`."""
    loop, refusal = Loop(supervisor, room, stalls), ""
    times: list[float] = []
    poses, people = [], []

    def record() -> None:
        times.append(len(times) / supervisor.settings.rate)
        poses.append(room.poses)
        people.append(room.crowd.positions.copy())

    def started() -> bool:
        nonlocal refusal
        try:
            return bool(supervisor.start(room.time))
        except PpdError as error:
            refusal = str(error)
            return False

    def over() -> bool:
        record()
        return not supervisor.running

    def resting() -> bool:
        record()
        return not (np.abs(room.velocities) > AT_REST).any()

    loop.wait(1.0)  # for the sources' noise to be learned, and the last room to be forgotten
    accepted = loop.wait(READY_WITHIN, started)
    record()
    if accepted and not loop.wait(longest, over):
        supervisor.stop(room.time, f"after {longest:g} s, while {supervisor.state}")
    state = supervisor.state if accepted else RunState("waiting", refusal)
    loop.wait(LONGEST_COAST, resting)
    record()
    return Trial(Run(np.array(times), np.array(poses)), state, np.array(people))
