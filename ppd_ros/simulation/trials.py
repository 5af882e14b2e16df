"""The supervisor and the simulated room, joined as the two nodes are but without ROS or waiting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.tables import Run
from ppd_ros.sensing.messages import StampedPose
from ppd_ros.simulation.room import SimulatedRoom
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


class Loop:
    """One supervisor may serve room after room, as a node serves run after run."""

    def __init__(self, supervisor: Supervisor, room: SimulatedRoom) -> None:
        self.supervisor, self.room = supervisor, room
        self.commands: Commands = {}  # of the last step

    def tick(self) -> None:
        """One control period."""
        supervisor, room = self.supervisor, self.room
        for stamp, poses, people in room.advance(room.time + 1 / supervisor.settings.rate):
            now = stamp + room.settings.pose_delay
            for index, pose in poses.items():
                sensed = StampedPose(stamp, supervisor.scene.frame, pose)
                supervisor.sources.accept(index, sensed, now)
            supervisor.observe_people(people, stamp, now)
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


def play(supervisor: Supervisor, room: SimulatedRoom, longest: float = LONGEST_RUN) -> Trial:
    """One run of what the supervisor was last asked for. A refused start ends as `waiting`."""
    loop, refusal = Loop(supervisor, room), ""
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
